/* How the agent asks for things to be done. */
#include "net/random.h"
#include "slots/agent/parts.h"

void agenda_free(struct agenda *agenda)
{
    buffer_free(&agenda->actions);
    buffer_free(&agenda->bytes);
}

static void add_action(struct agent *agent, struct action action)
{
    buffer_append(&agent->agenda.actions, BYTES_OF_OBJECT(action));
}

void agent_log(struct agent *agent, enum log_level level, const char *format, ...)
{
    struct buffer *bytes = &agent->agenda.bytes;
    size_t start = bytes->size;
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(bytes, format, arguments);
    va_end(arguments);
    add_action(agent, (struct action){ACTION_LOG, level, .start = start, .size = bytes->size - start});
}

uint64_t agent_random(struct agent *agent, uint64_t limit) { return random_next(&agent->random_state) % limit; }

void link_dial(struct agent *agent, struct member *member)
{
    struct bytes address = BYTES_OF_OBJECT(member->address);

    member->contact.link = agent->last_link += 2;
    member->contact.dialled_ms = agent->now_ms;
    add_action(agent, (struct action){ACTION_DIAL, .link = agent->last_link, .start = agent->agenda.bytes.size,
                                      .size = address.size});
    buffer_append(&agent->agenda.bytes, address);
}

void link_close(struct agent *agent, struct member *member)
{
    struct contact *contact = &member->contact;

    if (contact->link) add_action(agent, (struct action){ACTION_CLOSE, .link = contact->link});
    contact->link = 0;
    contact->is_connected = false;
    /* It may come back having been reset. */
    contact->stored_serial = 0;
    contact->roll_sent_ms = 0;
}

/* A replica's is 0 exactly if it has no copy. */
uint64_t agent_offset(const struct agent *agent)
{
    if (!member_is_replica(myself(agent))) return agent->readings.offset;
    return has_copy(agent) ? MAX(agent->readings.offset, 1) : 0;
}

struct packet_header own_header(const struct agent *agent, enum packet_type type)
{
    const struct member *me = myself(agent), *leader = member_leader(me);

    return (struct packet_header){
        .type = type,
        .sender = me->id,
        .primary = me->primary ? me->primary->id : (struct node_id){""},
        .address = agent->options.address,
        .current_epoch = agent->topology.current_epoch,
        .config_epoch = leader->config_epoch,
        .offset = agent_offset(agent),
        .slots = &leader->slots,
        .flags = me->flags,
        .marks = MARK_TAKES_EXTENSIONS,
        .is_cluster_up = agent->is_up,
    };
}

struct draft draft_with(struct agent *agent, const struct packet_header *header)
{
    return (struct draft){.start = packet_begin(&agent->agenda.bytes, header)};
}

struct draft draft_packet(struct agent *agent, enum packet_type type)
{
    struct packet_header header = own_header(agent, type);
    return draft_with(agent, &header);
}

struct draft draft_addition(struct agent *agent, enum addition addition)
{
    struct draft draft = draft_packet(agent, PACKET_MODULE);

    packet_add_addition(&agent->agenda.bytes, addition);
    return draft;
}

void send_on(struct agent *agent, struct draft *draft, uint64_t link)
{
    if (!draft->size) {
        packet_end(&agent->agenda.bytes, draft->start);
        draft->size = agent->agenda.bytes.size - draft->start;
    }
    if (link) add_action(agent, (struct action){ACTION_SEND, .link = link, .start = draft->start, .size = draft->size});
}

void send_to_peers(struct agent *agent, struct draft *draft)
{
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member_is_peer(member)) send_on(agent, draft, member->contact.link);
}

void agent_publish(struct agent *agent, enum packet_type type, struct bytes channel, struct bytes message)
{
    struct draft draft = draft_packet(agent, type);

    packet_add_message(&agent->agenda.bytes, channel, message);
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member_is_peer(member) && (type == PACKET_PUBLISH || member_leader(member) == member_leader(myself(agent))))
            send_on(agent, &draft, member->contact.link);
    if (!draft.size) agent->agenda.bytes.size = draft.start;
}

void agent_send_addition(struct agent *agent, const struct member *to, enum addition addition, struct bytes payload)
{
    struct draft draft = draft_addition(agent, addition);

    buffer_append(&agent->agenda.bytes, payload);
    send_on(agent, &draft, to->contact.link);
}
