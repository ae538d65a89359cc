/* The orders that belong to no other part. */
#include "slots/agent/parts.h"

void agent_reset(struct agent *agent, const struct node_id *new_id)
{
    struct topology *topology = &agent->topology;
    struct member *me = myself(agent);

    handover_end(agent);
    become_primary(agent, me);
    FOR_EACH_MEMBER(member, topology)
        if (member != me) membership_remove(agent, member);
    agent_assign(agent, &me->slots, NULL);
    election_abandon(agent);
    agent->ban_count = 0;
    me->shard_id = node_id_draw(&agent->random_state);
    in_sync_begin(agent, TENURE_CONFIRMED);
    if (!new_id) return;
    topology_rename(topology, me, new_id);
    topology->current_epoch = topology->last_vote_epoch = me->config_epoch = 0;
}

void agent_assign(struct agent *agent, const struct slot_set *slots, struct member *owner)
{
    struct topology *topology = &agent->topology;
    const struct member *me = myself(agent);

    agent->must_announce |= owner == me || slot_set_overlaps(slots, &me->slots);
    for (size_t i = topology->move_count; i--;) {
        struct slot_move move = topology->moves[i];
        if (slot_set_has(slots, move.slot) && move.is_import == (owner == me))
            topology_set_move(topology, (struct slot_move){.slot = move.slot});
    }
    topology_assign(topology, slots, owner);
    must_save_and_reroute(agent);
}

void agent_set_move(struct agent *agent, struct slot_move move)
{
    topology_set_move(&agent->topology, move);
    must_save_and_reroute(agent);
}

void agent_finish_move(struct agent *agent, const struct slot_set *slots, struct member *owner)
{
    struct member *me = myself(agent);
    bool had_slots = me->slot_count;
    struct slot_set gained = *slots;

    slot_set_subtract(&gained, &owner->slots);
    agent_assign(agent, slots, owner);
    if (owner == me && !slot_set_is_empty(&gained)) agent_bump_epoch(agent);
    if (had_slots && !me->slot_count && agent->options.follows_when_emptied) agent_replicate(agent, owner);
}

void agent_set_epoch(struct agent *agent, uint64_t epoch)
{
    myself(agent)->config_epoch = epoch;
    agent->topology.current_epoch = MAX(agent->topology.current_epoch, epoch);
    must_save(agent);
}

bool agent_bump_epoch(struct agent *agent)
{
    const struct member *me = myself(agent);
    bool is_highest = me->config_epoch && me->config_epoch == agent->topology.current_epoch;

    FOR_EACH_MEMBER(member, &agent->topology) is_highest &= member == me || member->config_epoch < me->config_epoch;
    if (!is_highest) take_new_epoch(agent);
    return !is_highest;
}
