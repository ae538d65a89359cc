/* Keeps a meeting from costing data. An `auto` node starts with every slot, and by Redis's rules one of two owners
 * would lose its slots, and with them its keys. So, whichever side asks to meet, a founder (an `auto` node with slots
 * and no peer) that faces a rival owner gives its slots up if it has no keys, and refuses if it has.
 *
 * The node that asks sends a PING first, which binds nobody. In that exchange an empty founder hides its slots from
 * any rival, and shows them to the others; so if both are empty founders, the one that asked gives way. */
#include "slots/agent/parts.h"

enum { COMPLAINT_INTERVAL_MS = 1000 };

static bool is_founder(const struct agent *agent)
{
    if (!agent->options.is_auto || !myself(agent)->slot_count) return false;
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member_is_peer(member)) return false;
    return true;
}

/* A sender without slots speaks for its cluster, which has owners if it is up, and may have if there are others. */
static bool is_rival(const struct agent *agent, const struct packet *packet)
{
    const struct member *me = myself(agent);

    if (node_id_equal(&packet->header.sender, &me->id)) return false;
    return slot_set_overlaps(packet->header.slots, &me->slots) ||
           (me->slot_count == SLOT_COUNT && (packet->header.is_cluster_up || packet->gossip_count));
}

static bool has_agreed_to_meet(const struct agent *agent)
{
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member->flags & NODE_HANDSHAKE && member->contact.greeting != GREETING_PROBE) return true;
    return false;
}

/* Once this node has agreed to meet, the newcomer's pings tell of a cluster that is this node's own. */
static bool faces_rival(const struct agent *agent, const struct packet *packet)
{
    return is_founder(agent) && is_rival(agent, packet) &&
           !(packet->header.type == PACKET_PING && has_agreed_to_meet(agent));
}

bool agent_weighs_keys(const struct agent *agent, const struct packet *packet)
{
    return packet_is_heartbeat(packet->header.type) && packet->header.type != PACKET_PING && faces_rival(agent, packet);
}

/* Two founders may both have found this node without slots, and ask to meet it at once. */
static bool is_second_founder(const struct agent *agent, const struct packet_header *header)
{
    if (header->type != PACKET_MEET || header->primary.text[0] || slot_set_count(header->slots) < SLOT_COUNT)
        return false;
    FOR_EACH_MEMBER(member, &agent->topology) {
        bool is_same = member->flags & NODE_HANDSHAKE && member->address.bus_port == header->address.bus_port;
        if (member->slot_count || (member->flags & NODE_HANDSHAKE && member->contact.claims_all && !is_same))
            return !node_id_equal(&header->sender, &myself(agent)->id);
    }
    return false;
}

static bool refuse(struct agent *agent, const struct event *event, const char *reason)
{
    if (event->packet->header.type == PACKET_PING && elapsed_ms(agent, agent->refused_ms) < COMPLAINT_INTERVAL_MS)
        return false;
    agent->refused_ms = agent->now_ms;
    agent_log(agent, LOG_WARNING, "Refusing to meet the node at %s:%u: %s", event->peer_ip,
              event->packet->header.address.port, reason);
    return false;
}

bool merge_accepts(struct agent *agent, const struct event *event)
{
    const struct packet *packet = event->packet;

    if (faces_rival(agent, packet)) {
        if (agent->readings.holds_keys)
            return refuse(agent, event,
                          "this node holds keys, and that one's cluster owns the same slots. Only an empty node can "
                          "join a cluster");
        if (packet->header.type == PACKET_PING) return true;
        agent_log(agent, LOG_NOTICE, "Giving up all slots, which hold no keys, to join a cluster");
        agent_assign(agent, &myself(agent)->slots, NULL);
        agent->is_up = false;
    }
    return !is_second_founder(agent, &packet->header) ||
           refuse(agent, event, "it claims every slot, and this cluster has owners already");
}

/* For a probe, or for the answer to a `stranger`. */
void merge_disguise(const struct agent *agent, const struct packet *stranger, struct packet_header *header)
{
    if (agent->readings.holds_keys || !(stranger ? faces_rival(agent, stranger) : is_founder(agent))) return;
    header->slots = &no_slots;
    header->is_cluster_up = false;
}

void merge_take_refusal(struct agent *agent, uint64_t link)
{
    struct member *member = member_on_link(agent, link);

    if (!member || !(member->flags & NODE_HANDSHAKE)) return;
    agent_log(agent, LOG_WARNING,
              "The node at %s:%u refuses to meet: both sides own the same slots, so one would lose its keys. Only an "
              "empty node can join a cluster",
              member->address.ip, member->address.port);
    membership_remove(agent, member);
}
