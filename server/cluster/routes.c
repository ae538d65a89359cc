#include "server/cluster/routes.h"

#include <stdio.h>

#include "net/memory.h"

const char *member_endpoint(const struct member *member, const char *ip, const struct settings *settings)
{
    switch ((enum endpoint_type)settings->cluster_endpoint_type) {
    case ENDPOINT_HOSTNAME: return member->hostname[0] ? member->hostname : "?";
    case ENDPOINT_UNKNOWN: return "";
    default: return ip;
    }
}

static void add_member(struct routes *routes, const struct topology *topology, uint16_t index)
{
    const struct member *member = topology->members[index], *me = topology->myself;
    enum slot_state state = member == me ? SLOT_OWNED : member == me->primary ? SLOT_REPLICATED : SLOT_ELSEWHERE;

    if (!member->slot_count) return;
    FOR_EACH_RANGE(first, last, &member->slots) {
        memset(routes->states + first, state, (size_t)(last - first) + 1);
        for (int slot = first; slot <= last; slot++) routes->destination_of[slot] = index;
    }
}

static void add_move(struct routes *routes, const struct topology *topology, const struct slot_move *move)
{
    uint8_t *state = &routes->states[move->slot];

    if (move->is_import && *state == SLOT_ELSEWHERE) *state = SLOT_IMPORTING;
    if (move->is_import || *state != SLOT_OWNED) return;
    *state = SLOT_MIGRATING;
    slot_set_add(&routes->migrating, move->slot);
    routes->destination_of[move->slot] = (uint16_t)topology_position(topology, &move->peer->id);
}

struct routes *routes_build(const struct agent *agent, const struct settings *settings)
{
    const struct topology *topology = &agent->topology;
    struct routes *routes = mem_zalloc(sizeof *routes + topology->count * sizeof *routes->destinations);

    routes->is_up = agent->is_up;
    routes->is_stale = !agent_may_feed(agent);
    routes->owned = topology->myself->slots;
    routes->present = member_leader(topology->myself)->slots;
    for (size_t i = 0; i < topology->count; i++) {
        const struct member *member = topology->members[i];
        struct destination *destination = &routes->destinations[i];

        snprintf(destination->host, sizeof destination->host, "%s",
                 member_endpoint(member, member->address.ip, settings));
        destination->port = member_port(topology, member, false);
        destination->tls_port = member_port(topology, member, true);
        add_member(routes, topology, (uint16_t)i);
    }
    for (size_t i = 0; i < topology->move_count; i++) add_move(routes, topology, &topology->moves[i]);
    return routes;
}
