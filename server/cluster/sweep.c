#include "server/cluster/sweep.h"

#include "net/clock.h"
#include "net/memory.h"
#include "server/cluster/control.h"
#include "server/cluster/routes.h"
#include "server/shard/batch.h"
#include "server/shard/execute.h"
#include "server/shard/expiry.h"
#include "server/shard/shard.h"
#include "server/worker.h"

enum { SLICE_US = 500, KEYS_PER_CLOCK_READ = 32, WITHIN_UNIT = CALL_IN_TRANSACTION | CALL_IN_SCRIPT };

static struct sweep *sweep_of(const struct call *call)
{
    return &call->node->cluster.control->sweeps[call->shard->index];
}

/* Returns whether the call's slot is empty now. */
static bool sweep_slot(struct call *call, int64_t until_us)
{
    const struct table *table = keyspace_table(&call->database->keyspace, call->slot);

    for (unsigned count = 1; table_count(table); count++) {
        expiry_discard(call, table_random(table));
        if (!(call->flags & WITHIN_UNIT)) call_finish_unit(call);
        if (count % KEYS_PER_CLOCK_READ == 0 && clock_steady_us() > until_us) return false;
    }
    slot_set_remove(&sweep_of(call)->slots, call->slot);
    return clock_steady_us() <= until_us;
}

static void queue_slice(const struct call *call);

static void run_slice(UNUSED struct batch *batch, struct call *call)
{
    struct sweep *sweep = sweep_of(call);
    int64_t until_us = clock_steady_us() + SLICE_US;

    sweep->is_under_way = false;
    /* A manual failover needs the offset to stand still. New routes follow its end. */
    if (call->node->cluster.control->roles.is_pausing) return;
    FOR_EACH_SLOT(slot, &sweep->slots) {
        call_move_to_slot(call, slot);
        if (!sweep_slot(call, until_us)) break;
    }
    queue_slice(call);
}

static void free_slice(struct mail *mail) { mem_free(batch_of(mail)); }

/* The shard is in hand, and letting go of it sees to the next visit. */
static void queue_slice(const struct call *call)
{
    struct sweep *sweep = sweep_of(call);

    if (sweep->is_under_way || slot_set_is_empty(&sweep->slots)) return;
    sweep->is_under_way = true;

    struct batch *batch = mem_alloc(sizeof *batch);
    *batch = (struct batch){.mail = {.to = call->worker, .deliver = free_slice}, .run = run_slice};
    shard_hand_over(call->shard, &batch->mail);
}

void sweep_begin(const struct call *call, const struct slot_set *slots)
{
    struct call own = call_on_shard(call->shard, call->worker);

    FOR_EACH_SLOT(slot, slots) {
        call_move_to_slot(&own, slot);
        if (!table_count(keyspace_table(&own.database->keyspace, slot))) continue;
        slot_set_add(&sweep_of(&own)->slots, slot);
        queue_slice(&own);
    }
}

void sweep_follow_routes(const struct call *call, bool is_replica)
{
    struct call own = call_on_shard(call->shard, call->worker);

    own.flags = call->flags & WITHIN_UNIT;
    for (unsigned i = 0; i < call->node->map.shard_count; i++) {
        struct sweep *sweep = &call->node->cluster.control->sweeps[i];

        if (is_replica) sweep->slots = no_slots;
        FOR_EACH_SLOT(slot, &sweep->slots) {
            call_move_to_slot(&own, slot);
            if (call->node->cluster.routes->states[slot] > SLOT_ELSEWHERE) sweep_slot(&own, INT64_MAX);
        }
        call_move_to_slot(&own, (int)i);
        queue_slice(&own);
    }
}
