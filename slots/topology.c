#include "slots/topology.h"

#include "net/memory.h"

static void free_member(struct member *member)
{
    mem_free(member->contact.suspicions);
    mem_free(member);
}

void topology_free(struct topology *topology)
{
    for (size_t i = 0; i < topology->count; i++) free_member(topology->members[i]);
    mem_free(topology->members);
    mem_free(topology->moves);
    *topology = (struct topology){.bus_has_tls = topology->bus_has_tls};
}

size_t topology_position(const struct topology *topology, const struct node_id *id)
{
    size_t low = 0, high = topology->count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (memcmp(topology->members[middle]->id.text, id->text, NODE_ID_SIZE) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct member *topology_find(const struct topology *topology, const struct node_id *id)
{
    size_t at = topology_position(topology, id);
    return at < topology->count && node_id_equal(&topology->members[at]->id, id) ? topology->members[at] : NULL;
}

static void insert(struct topology *topology, struct member *member)
{
    size_t at = topology_position(topology, &member->id);
    struct member **place = topology->members + at;

    memmove(place + 1, place, (topology->count++ - at) * sizeof *place);
    *place = member;
}

static void take_out(struct topology *topology, const struct member *member)
{
    size_t at = topology_position(topology, &member->id);
    struct member **place = topology->members + at;

    memmove(place, place + 1, (--topology->count - at) * sizeof *place);
}

struct member *topology_add(struct topology *topology, const struct node_id *id, unsigned flags)
{
    struct member *member = mem_zalloc(sizeof *member);

    member->id = member->shard_id = *id;
    member->flags = flags;
    topology->members = mem_realloc(topology->members, (topology->count + 1) * sizeof *topology->members);
    insert(topology, member);
    return member;
}

void topology_rename(struct topology *topology, struct member *member, const struct node_id *id)
{
    take_out(topology, member);
    member->id = *id;
    insert(topology, member);
}

void topology_remove(struct topology *topology, struct member *member)
{
    take_out(topology, member);
    FOR_EACH_MEMBER(other, topology)
        if (other->primary == member) other->primary = NULL;
    for (size_t i = topology->move_count; i--;)
        if (topology->moves[i].peer == member) topology->moves[i] = topology->moves[--topology->move_count];
    free_member(member);
}

struct member *topology_owner(const struct topology *topology, int slot)
{
    FOR_EACH_MEMBER(member, topology)
        if (member->slot_count && slot_set_has(&member->slots, slot)) return member;
    return NULL;
}

void topology_assign(struct topology *topology, const struct slot_set *slots, struct member *owner)
{
    struct slot_set moved = *slots; /* It may be a member's own. */

    FOR_EACH_MEMBER(member, topology) {
        if (member != owner && !(member->slot_count && slot_set_overlaps(&member->slots, &moved))) continue;
        (member == owner ? slot_set_unite : slot_set_subtract)(&member->slots, &moved);
        slot_set_subtract(&member->disowned, &moved);
        member->slot_count = slot_set_count(&member->slots);
    }
}

const struct slot_move *topology_move(const struct topology *topology, int slot)
{
    for (size_t i = 0; i < topology->move_count; i++)
        if (topology->moves[i].slot == slot) return &topology->moves[i];
    return NULL;
}

void topology_set_move(struct topology *topology, struct slot_move move)
{
    const struct slot_move *old = topology_move(topology, move.slot);

    if (old) topology->moves[old - topology->moves] = topology->moves[--topology->move_count];
    if (!move.peer) return;
    topology->moves = mem_realloc(topology->moves, (topology->move_count + 1) * sizeof move);
    topology->moves[topology->move_count++] = move;
}

size_t topology_voter_count(const struct topology *topology)
{
    size_t count = 0;

    FOR_EACH_MEMBER(member, topology) count += member_is_voter(member);
    return count;
}

size_t topology_replica_count(const struct topology *topology, const struct member *primary)
{
    size_t count = 0;

    FOR_EACH_MEMBER(member, topology) count += member->primary == primary;
    return count;
}

bool roll_admits(const struct roll *roll, const struct node_id *id)
{
    for (size_t i = 0; i < roll->count; i++)
        if (node_id_equal(&roll->ids[i], id)) return true;
    return !roll_is_binding(roll);
}
