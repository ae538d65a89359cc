/* Who belongs to the cluster, and at which address: handshakes, and members that come, move and go. */
#include "net/memory.h"
#include "slots/agent/parts.h"

enum { HANDSHAKE_LEAST_MS = 1000, BAN_MS = 60000 };

struct member *member_on_link(const struct agent *agent, uint64_t link)
{
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member->contact.link == link) return member;
    return NULL;
}

static struct ban *find_ban(const struct agent *agent, const struct node_id *id)
{
    for (size_t i = 0; i < agent->ban_count; i++)
        if (node_id_equal(&agent->bans[i].id, id)) return &agent->bans[i];
    return NULL;
}

bool agent_has_banned(const struct agent *agent, const struct node_id *id) { return find_ban(agent, id); }

void membership_ban(struct agent *agent, const struct node_id *id, int64_t duration_ms)
{
    struct ban *ban = find_ban(agent, id);

    if (!ban) {
        agent->bans = mem_realloc(agent->bans, (agent->ban_count + 1) * sizeof *ban);
        ban = &agent->bans[agent->ban_count++];
    }
    *ban = (struct ban){*id, agent->now_ms + duration_ms};
}

static struct member *add_member(struct agent *agent, const struct node_id *id, const struct node_address *address,
                                 unsigned flags)
{
    if (agent->topology.count == MEMBERS_MAX) return NULL;

    struct member *member = topology_add(&agent->topology, id, flags);
    member->address = *address;
    member->contact.added_ms = agent->now_ms;
    return member;
}

void membership_remove(struct agent *agent, struct member *member)
{
    if (member_is_peer(member)) must_save_and_reroute(agent);
    if (agent->handover.successor == member) handover_end(agent);
    link_close(agent, member);
    in_sync_forget(agent, member);
    FOR_EACH_MEMBER(other, &agent->topology) failure_note_opinion(agent, other, member, false);
    topology_remove(&agent->topology, member);
}

void membership_hear_of(struct agent *agent, const struct gossip *gossip)
{
    unsigned role = gossip->flags & NODE_REPLICA ? NODE_REPLICA : NODE_PRIMARY;
    struct member *member =
        find_ban(agent, &gossip->id) ? NULL : add_member(agent, &gossip->id, &gossip->address, role);

    if (!member) return;
    must_save(agent);
    heartbeat_ping(agent, member);
}

void membership_move(struct agent *agent, struct member *member, const struct node_address *address)
{
    if (node_address_equal(&member->address, address)) return;
    agent_log(agent, LOG_NOTICE, "Node %s is now at %s:%u", member->id.text, address->ip, address->port);
    member->address = *address;
    member->flags &= ~NODE_NO_ADDRESS;
    link_close(agent, member);
    must_save_and_reroute(agent);
}

static struct member *start_handshake(struct agent *agent, const struct node_address *address, enum greeting greeting)
{
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member->flags & NODE_HANDSHAKE && node_address_equal(&member->address, address)) return member;

    struct node_id made_up = node_id_draw(&agent->random_state);
    struct member *member = add_member(agent, &made_up, address, NODE_HANDSHAKE);
    if (!member) return NULL;
    member->contact.greeting = greeting;
    heartbeat_ping(agent, member);
    return member;
}

void agent_meet(struct agent *agent, const struct node_address *address)
{
    start_handshake(agent, address, GREETING_PROBE);
}

void agent_forget(struct agent *agent, struct member *member)
{
    membership_ban(agent, &member->id, BAN_MS);
    membership_remove(agent, member);
}

/* Where the sender of a packet is to be found. */
static struct node_address address_of(const struct event *event)
{
    struct node_address address = event->packet->header.address;

    if (!address.ip[0]) ip_parse(bytes_of(event->peer_ip), address.ip);
    return address;
}

/* Meetings go one at a time, so that each new node sees what those before it own. The others probe again. */
static void take_probe_answer(struct agent *agent, struct member *called, const struct event *event)
{
    called->contact.ping_ms = 0;
    if (!merge_accepts(agent, event)) {
        membership_remove(agent, called);
        return;
    }
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member->contact.greeting == GREETING_MEET) return;
    called->contact.greeting = GREETING_MEET;
    heartbeat_ping(agent, called);
}

/* Returns false if the handshake has led to a node that is known already. */
static bool finish_handshake(struct agent *agent, struct member *called, const struct event *event)
{
    const struct packet_header *header = &event->packet->header;
    struct member *known = topology_find(&agent->topology, &header->sender);
    struct ban *ban = find_ban(agent, &header->sender);

    FOR_EACH_MEMBER(member, &agent->topology)
        if (member->contact.greeting == GREETING_PROBE && !member->contact.ping_ms) heartbeat_ping(agent, member);
    if (known) {
        membership_remove(agent, called);
        return false;
    }
    if (ban) ban->until_ms = 0;
    topology_rename(&agent->topology, called, &header->sender);
    called->flags = NODE_PRIMARY;
    called->address.port = header->address.port;
    called->address.other_port = header->address.other_port;
    called->contact.greeting = GREETING_PING;
    agent->topology.current_epoch = MAX(agent->topology.current_epoch, header->current_epoch);
    agent->must_introduce = true;
    must_save(agent);
    agent_log(agent, LOG_NOTICE, "Met node %s at %s:%u", called->id.text, called->address.ip, called->address.port);
    return true;
}

/* A replica may have named its primary before that was known here. */
static void ask_orphans_again(struct agent *agent)
{
    FOR_EACH_MEMBER(member, &agent->topology)
        member->contact.must_confirm |= member_is_replica(member) && !member->primary;
}

/* Takes the answer to a ping. Returns false unless it comes from the peer that was called. */
static bool take_answer(struct agent *agent, struct member *called, const struct event *event)
{
    const struct packet_header *header = &event->packet->header;

    if (called->contact.greeting == GREETING_PROBE) {
        take_probe_answer(agent, called, event);
        return false;
    }
    if (called->flags & NODE_HANDSHAKE && !finish_handshake(agent, called, event)) return false;
    if (!node_id_equal(&called->id, &header->sender)) {
        agent_log(agent, LOG_WARNING, "Another node has taken the address of %s", called->id.text);
        link_close(agent, called);
        called->address = (struct node_address){0};
        called->flags |= NODE_NO_ADDRESS;
        failure_suspect(agent, called);
        must_save_and_reroute(agent);
        return false;
    }
    if (!called->contact.pong_ms) ask_orphans_again(agent);
    called->contact.answered_offset = header->offset;
    quorum_settle_pledge(agent, called, header);
    failure_note_answer(agent, called);
    return true;
}

/* Only its peers can tell a node at which address they reach it. */
static void learn_own_ip(struct agent *agent, const struct event *event)
{
    char *ip = myself(agent)->address.ip;

    if (agent->options.address.ip[0] || strcmp(ip, event->local_ip) == 0) return;
    if ((!ip[0] || event->packet->header.type == PACKET_MEET) && ip_parse(bytes_of(event->local_ip), ip))
        must_save_and_reroute(agent);
}

static void answer_stranger(struct agent *agent, const struct event *event)
{
    const struct packet *packet = event->packet;

    if (!merge_accepts(agent, event)) {
        struct draft refusal = draft_addition(agent, ADDITION_REFUSAL);
        send_on(agent, &refusal, event->link);
        return;
    }
    if (packet->header.type == PACKET_MEET) {
        struct node_address address = address_of(event);
        struct member *member = start_handshake(agent, &address, GREETING_PING);

        if (member) member->contact.claims_all = slot_set_count(packet->header.slots) == SLOT_COUNT;
        learn_own_ip(agent, event);
    }
    struct packet_header pong = own_header(agent, PACKET_PONG);
    merge_disguise(agent, packet, &pong);
    heartbeat_send(agent, &pong, NULL, event->link);
}

/* Two links lead to each peer, so an older heartbeat can arrive after a newer one, and undo what that one told. */
static void take_heartbeat(struct agent *agent, struct member *sender, const struct event *event)
{
    bool had_news = agent->agenda.must_reroute;

    agent->agenda.must_reroute = false;
    claims_receive(agent, sender, event);
    heartbeat_absorb(agent, sender, event->packet);
    sender->contact.must_confirm |= agent->agenda.must_reroute;
    agent->agenda.must_reroute |= had_news;
}

void membership_receive(struct agent *agent, struct member *sender, const struct event *event)
{
    bool is_pong = event->packet->header.type == PACKET_PONG;

    if (is_pong && event->link % 2 == 0) {
        sender = sender && sender->contact.link == event->link ? sender : member_on_link(agent, event->link);
        if (!sender || !take_answer(agent, sender, event)) return;
    }
    if (!sender) {
        if (!is_pong) answer_stranger(agent, event);
        return;
    }
    if (event->link % 2) {
        struct node_address address = address_of(event);
        membership_move(agent, sender, &address);
        learn_own_ip(agent, event);
    }
    take_heartbeat(agent, sender, event);
    if (is_pong) return;

    struct packet_header pong = own_header(agent, PACKET_PONG);
    heartbeat_send(agent, &pong, sender, event->link);
}

void membership_tick(struct agent *agent)
{
    int64_t patience_ms = MAX(agent->options.node_timeout_ms, HANDSHAKE_LEAST_MS);

    FOR_EACH_MEMBER(member, &agent->topology) {
        if (!(member->flags & NODE_HANDSHAKE) || elapsed_ms(agent, member->contact.added_ms) <= patience_ms) continue;
        agent_log(agent, LOG_WARNING, "No node has answered on the bus at %s:%u", member->address.ip,
                  member->address.bus_port);
        membership_remove(agent, member);
    }
    for (size_t i = agent->ban_count; i--;)
        if (agent->bans[i].until_ms <= agent->now_ms) agent->bans[i] = agent->bans[--agent->ban_count];
}
