/* PING, PONG and MEET: when they are sent, and the gossip and extensions that they carry. */
#include "slots/agent/parts.h"

enum { GOSSIP_LEAST = 3, GOSSIP_SHARE = 10, BAN_MAX_S = 3600 };

static void add_gossip(struct agent *agent, const struct draft *draft, const struct member *member)
{
    struct gossip gossip = {member->id, member->address, member->flags, (uint32_t)(member->contact.ping_ms / 1000),
                            (uint32_t)(member->contact.pong_ms / 1000)};

    packet_add_gossip(&agent->agenda.bytes, draft->start, &gossip);
}

/* Tells of every failing member, and of a run of the others. */
static void add_all_gossip(struct agent *agent, const struct draft *draft, const struct member *to)
{
    const struct topology *topology = &agent->topology;
    size_t wanted = agent->must_introduce ? topology->count : MAX(GOSSIP_LEAST, topology->count / GOSSIP_SHARE);
    size_t at = agent_random(agent, topology->count);

    for (size_t left = topology->count; left--; at = at ? at - 1 : topology->count - 1) {
        const struct member *member = topology->members[at];

        if (member == to || !member_is_peer(member)) continue;
        if (!member_is_failing(member)) {
            if (!wanted || !member->contact.pong_ms) continue;
            wanted--;
        }
        add_gossip(agent, draft, member);
    }
}

static void add_name(struct agent *agent, const struct draft *draft, enum extension type, const char *name)
{
    if (name[0]) packet_add_extension(&agent->agenda.bytes, draft->start, type, (struct bytes){name, strlen(name) + 1});
}

static void add_extensions(struct agent *agent, const struct draft *draft)
{
    struct buffer *out = &agent->agenda.bytes, body = {0};

    add_name(agent, draft, EXTENSION_HOSTNAME, myself(agent)->hostname);
    add_name(agent, draft, EXTENSION_NAME, myself(agent)->name);
    packet_add_extension(out, draft->start, EXTENSION_SHARD_ID, node_id_bytes(&member_leader(myself(agent))->shard_id));
    for (size_t i = 0; i < agent->ban_count; i++) {
        int64_t left_s = (agent->bans[i].until_ms - agent->now_ms) / 1000;

        if (left_s <= 0) continue;
        body.size = 0;
        buffer_append(&body, node_id_bytes(&agent->bans[i].id));
        field_put(&body, (uint64_t)left_s, 8);
        packet_add_extension(out, draft->start, EXTENSION_FORGOTTEN, buffer_bytes(&body));
    }
    buffer_free(&body);
}

void heartbeat_send(struct agent *agent, const struct packet_header *header, const struct member *to, uint64_t link)
{
    struct draft draft = draft_with(agent, header);

    add_all_gossip(agent, &draft, to);
    if (to && to->contact.takes_extensions) add_extensions(agent, &draft);
    send_on(agent, &draft, link);
}

void heartbeat_tell(struct agent *agent, const struct member *to)
{
    struct packet_header header = own_header(agent, PACKET_PONG);

    if (to == agent->handover.successor && agent->handover.has_offset) header.marks |= MARK_PAUSED;
    if (to->contact.link) heartbeat_send(agent, &header, to, to->contact.link);
}

void heartbeat_ping(struct agent *agent, struct member *member)
{
    struct contact *contact = &member->contact;
    struct packet_header header = own_header(agent, contact->greeting == GREETING_MEET ? PACKET_MEET : PACKET_PING);

    if (!contact->ping_ms) contact->ping_ms = agent->now_ms;
    contact->must_confirm = false;
    if (member->flags & NODE_NO_ADDRESS) return;
    if (!contact->link) link_dial(agent, member);
    if (contact->greeting == GREETING_PROBE) merge_disguise(agent, NULL, &header);
    heartbeat_send(agent, &header, member, contact->link);
}

void heartbeat_tick(struct agent *agent)
{
    int64_t timeout_ms = agent->options.node_timeout_ms;

    FOR_EACH_MEMBER(member, &agent->topology) {
        const struct contact *contact = &member->contact;

        if (member == myself(agent)) continue;
        /* The fault may lie with the connection alone. */
        if (contact->ping_ms && elapsed_ms(agent, contact->ping_ms) > timeout_ms / 2 &&
            elapsed_ms(agent, contact->dialled_ms) > timeout_ms)
            link_close(agent, member);

        int64_t interval_ms = member_is_failing(member) || contact->must_confirm ? TICK_MS : timeout_ms * 2 / 5;
        bool is_due = contact->link ? !contact->ping_ms && elapsed_ms(agent, contact->pong_ms) >= interval_ms
                                    : elapsed_ms(agent, contact->dialled_ms) >= TICK_MS;
        if (is_due) heartbeat_ping(agent, member);
    }
}

/* News does not wait for the next ping. */
void heartbeat_review(struct agent *agent)
{
    bool concerns_all = agent->must_announce || agent->must_introduce;

    if (!concerns_all && !agent->must_accuse) return;
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member_is_peer(member) && (concerns_all || member_is_voter(member))) heartbeat_tell(agent, member);
    agent->must_announce = agent->must_introduce = agent->must_accuse = false;
}

static void take_name(struct agent *agent, char *name, struct bytes body)
{
    struct bytes text = {body.data, strnlen(body.data, body.size)};
    if (!bytes_equal(text, bytes_of(name)) && name_parse(text, name)) must_save_and_reroute(agent);
}

static void take_ban(struct agent *agent, const struct member *sender, struct field_reader body)
{
    struct node_id id = field_take_id(&body);
    uint64_t duration_s = field_take(&body, 8);
    struct member *member = topology_find(&agent->topology, &id);

    if (body.has_failed || !member || !member_is_peer(member) || member == sender || member == myself(agent)->primary)
        return;
    membership_ban(agent, &id, (int64_t)MIN(duration_s, BAN_MAX_S) * 1000);
    membership_remove(agent, member);
}

static void take_shard_id(struct agent *agent, struct member *sender, struct field_reader body)
{
    struct node_id id = field_take_id(&body);

    if (body.has_failed || member_is_replica(sender) || node_id_equal(&id, &sender->shard_id)) return;
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member_leader(member) == sender) member->shard_id = id;
    must_save(agent);
}

static void take_extensions(struct agent *agent, struct member *sender, const struct packet *packet)
{
    struct bytes rest = packet->extensions, body, hostname = BYTES(""), name = BYTES("");

    /* A peer sends none until it knows that this node takes them, and that does not mean that its names are gone. */
    if (!rest.size) return;
    for (unsigned type; packet_next_extension(&rest, &type, &body);) {
        if (type == EXTENSION_HOSTNAME) hostname = body;
        if (type == EXTENSION_NAME) name = body;
        if (type == EXTENSION_FORGOTTEN) take_ban(agent, sender, (struct field_reader){.rest = body});
        if (type == EXTENSION_SHARD_ID) take_shard_id(agent, sender, (struct field_reader){.rest = body});
    }
    take_name(agent, sender->hostname, hostname);
    take_name(agent, sender->name, name);
}

static void take_gossip(struct agent *agent, const struct member *sender, const struct gossip *gossip)
{
    struct member *member = topology_find(&agent->topology, &gossip->id);
    bool is_failing = gossip->flags & (NODE_SUSPECTED | NODE_FAILED);
    bool has_address = gossip->address.ip[0] && !(gossip->flags & (NODE_NO_ADDRESS | NODE_HANDSHAKE));

    if (!member) {
        if (has_address) membership_hear_of(agent, gossip);
    } else if (member_is_peer(member)) {
        failure_note_opinion(agent, member, sender, is_failing);
        /* The sender reaches it and this node does not, so the sender's address is the better one. */
        if (member_is_failing(member) && !is_failing && has_address) membership_move(agent, member, &gossip->address);
    }
}

void heartbeat_absorb(struct agent *agent, struct member *sender, const struct packet *packet)
{
    bool takes_extensions = packet->header.marks & MARK_TAKES_EXTENSIONS;
    struct gossip gossip;

    take_extensions(agent, sender, packet);
    for (size_t i = 0; i < packet->gossip_count; i++)
        if (packet_gossip(packet, i, &gossip)) take_gossip(agent, sender, &gossip);
    if (takes_extensions == sender->contact.takes_extensions) return;
    sender->contact.takes_extensions = takes_extensions;
    heartbeat_tell(agent, sender);
}
