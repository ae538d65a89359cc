/* The steps of a transfer that need every shard in hand. None of them takes long. */
#include "net/clock.h"
#include "server/cluster/control.h"
#include "server/cluster/routes.h"
#include "server/front/pause.h"
#include "server/migration/state.h"
#include "server/persist/journal.h"
#include "server/shard/execute.h"
#include "server/shard/shard.h"
#include "slots/agent/orders.h"

struct step {
    struct mover *mover;
    enum transfer_stage stage;
    bool is_done;
};

static bool run_step(struct mover *mover, void (*run)(struct call *call, void *step), enum transfer_stage stage)
{
    struct step step = {mover, stage, false};

    errand_run_node_wide(mover->node, run, &step);
    return step.is_done;
}

static void reroute(const struct call *call)
{
    control_lock(call->node);
    reroute_now(call);
    control_unlock(call->node);
}

static void end_pause(const struct call *call, struct mover *mover)
{
    bool was_pausing = mover->is_pausing;

    mover->is_pausing = false;
    reroute(call);
    if (!was_pausing) return;
    pause_end(call->node, PAUSE_FOR_MIGRATION);
    mover->resumed_us = clock_steady_us();
}

/* Returns whether the keys are gone already. */
static bool sweep(const struct call *call, const struct slot_set *slots)
{
    struct node *node = call->node;
    struct slot_set foreign = *slots;
    bool is_clear = true;

    FOR_EACH_SLOT(slot, slots) {
        struct shard *shard = node_shard_of(node, slot);

        if (node->cluster.routes->states[slot] > SLOT_ELSEWHERE)
            slot_set_remove(&foreign, slot);
        else if (table_count(keyspace_table(&shard->databases->keyspace, slot)) ||
                 slot_set_has(&node->cluster.control->sweeps[shard->index].slots, slot))
            is_clear = false;
    }
    if (!is_clear) sweep_begin(call, &foreign);
    return is_clear;
}

static void give_slots_up(const struct call *call, const struct mover *mover)
{
    struct agent *agent = control_begin_orders(call);
    struct member *partner = transit_partner(&agent->topology, &mover->peer);
    struct slot_set slots = mover->entered.slots;

    slot_set_intersect(&slots, &agent->topology.myself->slots);
    if (partner && !member_is_replica(partner) && !slot_set_is_empty(&slots)) agent_finish_move(agent, &slots, partner);
    control_end_orders(call);
}

static void leave(const struct call *call, struct mover *mover)
{
    mover->entered.stage = TRANSFER_OVER;
    export_end(mover);
    end_pause(call, mover);
}

static bool may_enter(const struct mover *mover, enum transfer_stage stage)
{
    bool writes = transfer_stores(stage) || (stage == TRANSFER_OVER && mover->has_stored);
    bool begins_to_bind = transfer_binds(stage) && !transfer_binds(mover->stored.stage);

    /* A manual failover needs the offset to stand still. */
    return node_has_own_data(mover->node) && !(writes && mover->node->cluster.control->roles.is_pausing) &&
           !(begins_to_bind && mover->fault);
}

static void enter(struct call *call, void *context)
{
    struct step *step = context;
    struct mover *mover = step->mover;
    bool is_new = step->stage != mover->entered.stage;

    if (!(step->is_done = may_enter(mover, step->stage))) return;
    if (is_new && step->stage == TRANSFER_CLEARING) import_begin(mover);
    mover->entered = (struct transit){step->stage, mover->transfer.id, mover->peer, mover->current->slots};
    if (transfer_stores(step->stage) || (step->stage == TRANSFER_OVER && mover->has_stored)) {
        transit_store(call, &mover->entered);
        call_finish_unit(call);
    }
    switch (step->stage) {
    case TRANSFER_SENDING:
        transit_review(call->node);
        if (!mover->fault) export_begin(mover);
        break;
    case TRANSFER_PAUSING:
        mover->is_pausing = true;
        mover->paused_us = clock_steady_us();
        pause_begin_for_slots(call->node, &mover->entered.slots);
        break;
    case TRANSFER_RELEASED:
        /* The target has decided, so clients need not wait until this stage is safe. */
        give_slots_up(call, mover);
        export_end(mover);
        end_pause(call, mover);
        break;
    case TRANSFER_OVER:
        leave(call, mover);
        if (node_has_own_data(call->node)) sweep(call, &mover->entered.slots);
        break;
    default: break;
    }
}

void stage_enter(struct mover *mover, enum transfer_stage stage)
{
    if (!run_step(mover, enter, stage)) return;
    mover->transfer.stage = stage;
    mover->has_moved |= stage == TRANSFER_RELEASED;
    desk_update(mover);
    /* A job that has effects returns once the in-sync replicas have them, or the node has been deposed. */
    mover->is_stage_safe =
        !transfer_stores(stage) || (journal_sync(mover->node->journal) && node_has_own_data(mover->node));
    mover->entered_us = clock_steady_us();
    mover->told_us = 0;
}

static void check_sweep(struct call *call, void *context)
{
    struct step *step = context;
    step->is_done = node_has_own_data(call->node) && sweep(call, &step->mover->entered.slots);
}

bool stage_sweep(struct mover *mover) { return run_step(mover, check_sweep, mover->transfer.stage); }

/* What is stored may be from an old backup, so only slots that nobody else has a right to are taken. */
static struct slot_set claimable_slots(const struct mover *mover, const struct topology *topology)
{
    const struct member *me = topology->myself, *partner = transit_partner(topology, &mover->peer);
    struct slot_set slots = mover->entered.slots;

    FOR_EACH_MEMBER(member, topology) {
        bool is_predecessor = member != me && node_id_equal(&member->shard_id, &me->shard_id);
        bool is_source = partner && node_id_equal(&member->shard_id, &partner->shard_id);
        struct slot_set defended = member->slots;

        if (is_predecessor || (is_source && transfer_has_consent(&mover->transfer))) continue;
        slot_set_subtract(&defended, &member->disowned);
        slot_set_subtract(&slots, &defended);
    }
    return slots;
}

static void claim(struct call *call, void *context)
{
    struct mover *mover = ((struct step *)context)->mover;
    struct agent *agent = control_begin_orders(call);
    struct member *me = agent->topology.myself;
    struct slot_set slots = claimable_slots(mover, &agent->topology);

    if (!member_is_replica(me) && !slot_set_is_empty(&slots)) agent_finish_move(agent, &slots, me);
    mover->has_moved |= slot_set_overlaps(&mover->entered.slots, &me->slots);
    control_end_orders(call);
}

void stage_claim(struct mover *mover) { run_step(mover, claim, TRANSFER_DECIDED); }

static void unpause(struct call *call, void *context) { end_pause(call, ((struct step *)context)->mover); }

void stage_end_pause(struct mover *mover)
{
    run_step(mover, unpause, mover->transfer.stage);
    desk_update(mover);
}

static void abandon(struct call *call, void *context)
{
    struct mover *mover = ((struct step *)context)->mover;
    const struct member *primary = control_lock(call->node)->topology.myself->primary;

    /* A source that loses its last slots follows the target. */
    mover->has_moved |= mover->entered.stage == TRANSFER_SEALED && primary && node_id_equal(&primary->id, &mover->peer);
    control_unlock(call->node);
    leave(call, mover);
}

void stage_abandon(struct mover *mover)
{
    run_step(mover, abandon, TRANSFER_OVER);
    mover->transfer.stage = TRANSFER_OVER;
    desk_update(mover);
}

static void recall(struct call *call, void *stored) { *(struct transit *)stored = call->node->cluster.mover->stored; }

struct transit stage_recall(struct mover *mover)
{
    struct transit stored;

    errand_run_node_wide(mover->node, recall, &stored);
    return stored;
}
