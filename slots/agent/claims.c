/* Roles and slots. Of two claims to a slot, the one with the higher config epoch wins. */
#include "slots/agent/parts.h"

void become_primary(struct agent *agent, struct member *member)
{
    if (!member_is_replica(member)) return;
    member->flags = (member->flags & ~NODE_REPLICA) | NODE_PRIMARY;
    member->primary = NULL;
    must_save_and_reroute(agent);
}

static void become_replica(struct agent *agent, struct member *member, struct member *primary)
{
    if (member_is_replica(member) && member->primary == primary) return;
    if (member->slot_count) topology_assign(&agent->topology, &member->slots, NULL);
    member->flags = (member->flags & ~NODE_PRIMARY) | NODE_REPLICA;
    member->primary = primary;
    if (primary) member->shard_id = primary->shard_id;
    must_save_and_reroute(agent);
}

void agent_replicate(struct agent *agent, struct member *primary)
{
    if (myself(agent)->primary == primary) return;
    agent_log(agent, LOG_VERBOSE, "Now a replica of %s at %s:%u", primary->id.text, primary->address.ip,
              primary->address.port);
    become_replica(agent, myself(agent), primary);
    agent->topology.move_count = 0;
    agent->lost = no_slots;
    agent->must_announce = true;
    election_abandon(agent);
    handover_end(agent);
    in_sync_begin(agent, TENURE_CONFIRMED);
}

void take_new_epoch(struct agent *agent)
{
    myself(agent)->config_epoch = topology_next_epoch(&agent->topology);
    agent->must_announce = true;
    must_save(agent);
}

/* The claimed slots that are not the claimant's yet, and to which nobody has as good a claim. */
static struct slot_set slots_won(const struct agent *agent, const struct member *claimant, const struct slot_set *claim)
{
    const struct topology *topology = &agent->topology;
    struct slot_set won = *claim;

    slot_set_subtract(&won, &claimant->slots);
    FOR_EACH_MEMBER(owner, topology) {
        if (!owner->slot_count || owner->config_epoch < claimant->config_epoch) continue;

        struct slot_set defended = owner->slots;
        slot_set_subtract(&defended, &owner->disowned);
        slot_set_subtract(&won, &defended);
    }
    struct slot_set kept = agent->kept;
    slot_set_intersect(&kept, &myself(agent)->slots);
    /* A successor of this node has the transfer too. */
    if (!node_id_equal(&claimant->shard_id, &myself(agent)->shard_id)) slot_set_subtract(&won, &kept);
    /* Whoever is importing a slot will say when that is over. */
    for (size_t i = 0; i < topology->move_count; i++)
        if (topology->moves[i].is_import && topology_owner(topology, topology->moves[i].slot))
            slot_set_remove(&won, topology->moves[i].slot);
    return won;
}

/* A node that was away may lose most of its slots to its successor, and then the last to a node that they have moved
 * to. */
static struct member *successor_of(const struct agent *agent, const struct member *leader, struct member *claimant)
{
    if (node_id_equal(&claimant->shard_id, &leader->shard_id)) return claimant;
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member->slot_count && member_is_peer(member) && node_id_equal(&member->shard_id, &leader->shard_id))
            return member;
    return NULL;
}

static void weigh_claim(struct agent *agent, struct member *claimant, uint64_t epoch, const struct slot_set *claim)
{
    struct member *me = myself(agent);
    const struct member *leader = member_leader(me);

    if (epoch < claimant->config_epoch) return;
    if (epoch > claimant->config_epoch) must_save(agent);
    claimant->config_epoch = epoch;
    agent->topology.current_epoch = MAX(agent->topology.current_epoch, epoch);
    if (slot_set_equal(claim, &claimant->slots)) {
        claimant->disowned = no_slots;
        return;
    }
    claimant->disowned = claimant->slots;
    slot_set_subtract(&claimant->disowned, claim);

    struct slot_set won = slots_won(agent, claimant, claim), lost = won;
    if (slot_set_is_empty(&won)) return;
    slot_set_intersect(&lost, &leader->slots);
    topology_assign(&agent->topology, &won, claimant);
    must_save_and_reroute(agent);
    if (slot_set_is_empty(&lost)) return;

    struct member *successor = successor_of(agent, leader, claimant);
    if (!leader->slot_count && (successor || agent->options.follows_when_emptied)) {
        agent_replicate(agent, successor ? successor : claimant);
    } else if (leader == me) {
        slot_set_unite(&agent->lost, &lost);
        FOR_EACH_SLOT(slot, &lost) topology_set_move(&agent->topology, (struct slot_move){.slot = slot});
    }
}

/* For a claim that is told by a third node, which may be behind. */
static void weigh_hearsay(struct agent *agent, struct member *owner, uint64_t epoch, const struct slot_set *claim)
{
    if (!owner || !member_is_peer(owner) || epoch <= owner->config_epoch) return;
    become_primary(agent, owner);
    weigh_claim(agent, owner, epoch, claim);
}

void claims_take_update(struct agent *agent, const struct packet *packet)
{
    weigh_hearsay(agent, topology_find(&agent->topology, &packet->subject), packet->subject_epoch,
                  packet->subject_slots);
}

bool claims_correct(struct agent *agent, const struct packet_header *header, uint64_t link)
{
    bool is_outdated = false;

    FOR_EACH_MEMBER(owner, &agent->topology) {
        if (!owner->slot_count || owner->config_epoch <= header->config_epoch) continue;

        struct slot_set claim = owner->slots;
        slot_set_subtract(&claim, &owner->disowned);
        if (!slot_set_overlaps(&claim, header->slots)) continue;

        struct draft update = draft_packet(agent, PACKET_UPDATE);
        field_put(&agent->agenda.bytes, owner->config_epoch, 8);
        buffer_append(&agent->agenda.bytes, node_id_bytes(&owner->id));
        buffer_append(&agent->agenda.bytes, BYTES_OF_OBJECT(claim));
        send_on(agent, &update, link);
        is_outdated = true;
    }
    return is_outdated;
}

/* Two links lead to each peer, so a packet from before a failover can arrive after one that told of it. */
static bool is_overtaken(const struct member *sender, const struct packet_header *header)
{
    const struct member *leader = member_leader(sender);
    return header->config_epoch < leader->config_epoch && slot_set_overlaps(header->slots, &leader->slots);
}

/* Of two primaries with one epoch, the one with the lower id takes a new one. That strengthens its claims with nobody's
 * consent, so an owner does it only if the other has slots too, and only while it is sure of its own. */
static void resolve_collision(struct agent *agent, const struct member *sender)
{
    const struct member *me = myself(agent);

    if (member_is_replica(me) || sender->config_epoch != me->config_epoch || strcmp(me->id.text, sender->id.text) > 0)
        return;
    if (!me->slot_count || (sender->slot_count && agent->tenure == TENURE_CONFIRMED)) take_new_epoch(agent);
}

static void take_replica_role(struct agent *agent, struct member *sender, const struct packet_header *header)
{
    struct member *primary = topology_find(&agent->topology, &header->primary);

    if (primary == sender) return;
    /* Its slots pass straight to its successor, and are never without an owner. */
    if (sender->slot_count && slot_set_overlaps(header->slots, &sender->slots))
        weigh_hearsay(agent, primary, header->config_epoch, header->slots);
    become_replica(agent, sender, primary);
    if (myself(agent)->primary == sender && primary && member_is_peer(primary) && !member_is_replica(primary))
        agent_replicate(agent, primary);
}

void claims_receive(struct agent *agent, struct member *sender, const struct event *event)
{
    const struct packet_header *header = &event->packet->header;

    sender->flags = (sender->flags & ~NODE_NO_FAILOVER) | (header->flags & NODE_NO_FAILOVER);
    if (is_overtaken(sender, header)) {
        claims_correct(agent, header, event->link);
        return;
    }
    if (header->primary.text[0]) {
        take_replica_role(agent, sender, header);
    } else {
        become_primary(agent, sender);
        weigh_claim(agent, sender, header->config_epoch, header->slots);
        resolve_collision(agent, sender);
    }
    if (!slot_set_equal(header->slots, &member_leader(sender)->slots)) claims_correct(agent, header, event->link);
}
