#include "server/migration/transit.h"

#include "server/cluster/control.h"
#include "server/cluster/routes.h"
#include "server/migration/state.h"
#include "server/persist/notes.h"
#include "slots/agent/orders.h"

void transit_store(struct call *call, const struct transit *transit)
{
    struct buffer value = {0};

    if (transit->stage != TRANSFER_OVER) {
        field_put(&value, transit->stage, 1);
        buffer_append(&value, node_id_bytes(&transit->id));
        buffer_append(&value, node_id_bytes(&transit->peer));
        buffer_append(&value, slot_set_bytes(&transit->slots));
    }
    note_write(call, BYTES(TRANSIT_NOTE), buffer_bytes(&value));
    buffer_free(&value);
}

static struct transit read_note(const struct node *node)
{
    struct field_reader reader = {.rest = notes_find(node->cluster.notes, BYTES(TRANSIT_NOTE))};
    struct transit transit = {.stage = (enum transfer_stage)field_take(&reader, 1)};

    transit.id = field_take_id(&reader);
    transit.peer = field_take_id(&reader);
    if (reader.has_failed || !transfer_stores(transit.stage) || !slot_set_parse(reader.rest, &transit.slots))
        return (struct transit){.stage = TRANSFER_OVER};
    return transit;
}

struct member *transit_partner(const struct topology *topology, const struct node_id *peer)
{
    struct member *named = topology_find(topology, peer), *partner = NULL;

    if (!named) return NULL;
    FOR_EACH_MEMBER(member, topology) {
        if (member_is_replica(member) || !node_id_equal(&member->shard_id, &member_leader(named)->shard_id)) continue;
        if (!partner || member->config_epoch > partner->config_epoch) partner = member;
    }
    if (!partner) partner = named;
    return partner == topology->myself ? NULL : partner;
}

/* The bus may tell a replica later than its primary fails. It would then stand for election with the old slots. */
static void learn_outcome(struct agent *agent, const struct transit *old, const struct transit *new)
{
    struct member *primary = agent->topology.myself->primary, *partner = transit_partner(&agent->topology, &new->peer);

    if (!primary) return;
    if (old->stage == TRANSFER_DECIDED && new->stage == TRANSFER_OVER) agent_assign(agent, &old->slots, primary);
    if (new->stage == TRANSFER_RELEASED && partner && !member_is_replica(partner))
        agent_assign(agent, &new->slots, partner);
}

void transit_follow_note(const struct call *call)
{
    struct node *node = call->node;
    struct mover *mover = node->cluster.mover;
    struct transit transit = read_note(node);
    struct agent *agent = control_lock(node);

    agent->kept = transfer_is_import(transit.stage) ? transit.slots : no_slots;
    if (call->flags & CALL_REPLAYED && !node->is_loading) learn_outcome(agent, &mover->stored, &transit);
    control_unlock(node);
    control_wake(node->cluster.control);

    mover->stored = transit;
    mover->has_stored = transit.stage != TRANSFER_OVER;
    transit_review(node);
    if (mover->has_stored) mover_wake(mover);
}

static bool slots_are_all(const struct routes *routes, const struct slot_set *slots, enum slot_state state)
{
    FOR_EACH_SLOT(slot, slots)
        if (routes->states[slot] != state) return false;
    return true;
}

void transit_review(struct node *node)
{
    struct cluster *cluster = &node->cluster;
    const struct mover *mover = cluster->mover;
    const struct transit *stored = &mover->stored, *entered = &mover->entered;
    bool is_in_doubt = stored->stage == TRANSFER_RELEASED || (stored->stage == TRANSFER_SEALED && !mover->is_pausing);

    cluster->hidden = stored->slots;
    slot_set_subtract(&cluster->hidden, &cluster->routes->present);
    cluster->hides_keys = !slot_set_is_empty(&cluster->hidden);

    pthread_mutex_lock(&cluster->routes_lock);
    cluster->fenced = is_in_doubt ? stored->slots : no_slots;
    slot_set_intersect(&cluster->fenced, &cluster->routes->owned);
    pthread_mutex_unlock(&cluster->routes_lock);
    for (int i = 0; i < SLOT_WORDS; i++)
        if (cluster->fenced.words[i]) cluster->served[i] &= ~cluster->fenced.words[i];

    enum slot_state expected = transfer_is_import(entered->stage) ? SLOT_ELSEWHERE : SLOT_OWNED;
    if (entered->stage != TRANSFER_OVER && !slots_are_all(cluster->routes, &entered->slots, expected))
        transit_spoil(node, "a slot is being moved in another way, or has changed hands");
}

void transit_spoil(struct node *node, const char *reason)
{
    struct mover *mover = node->cluster.mover;

    if (!mover || transfer_binds(mover->entered.stage)) return;
    mover_spoil(mover, reason);
    mover->import.replay.has_failed = true;
}
