#include "slots/nodes_text.h"

#include "net/number.h"
#include "net/words.h"

static const struct {
    unsigned flag;
    const char *name;
} flag_names[] = {
    {NODE_MYSELF, "myself"},     {NODE_PRIMARY, "master"},
    {NODE_REPLICA, "slave"},     {NODE_SUSPECTED, "fail?"},
    {NODE_FAILED, "fail"},       {NODE_HANDSHAKE, "handshake"},
    {NODE_NO_ADDRESS, "noaddr"}, {NODE_NO_FAILOVER, "nofailover"},
};

static void write_flags(unsigned flags, struct buffer *text)
{
    char separator = ' ';

    for (size_t i = 0; i < COUNT_OF(flag_names); i++) {
        if (!(flags & flag_names[i].flag)) continue;
        buffer_printf(text, "%c%s", separator, flag_names[i].name);
        separator = ',';
    }
    if (separator == ' ') buffer_printf(text, " noflags");
}

/* All that follows the address. */
static void write_state(const struct topology *topology, const struct member *member, struct buffer *text)
{
    const struct contact *contact = &member->contact;
    bool is_myself = member == topology->myself;

    write_flags(member->flags, text);
    buffer_printf(text, " %s %ld %ld %lu %s", member->primary ? member->primary->id.text : "-", contact->ping_ms,
                  contact->pong_ms, member_leader(member)->config_epoch,
                  is_myself || contact->is_connected ? "connected" : "disconnected");
    if (member->slot_count)
        FOR_EACH_RANGE(first, last, &member->slots) buffer_printf(text, first == last ? " %d" : " %d-%d", first, last);
    for (size_t i = 0; is_myself && i < topology->move_count; i++) {
        const struct slot_move *move = &topology->moves[i];
        buffer_printf(text, " [%d-%c-%s]", move->slot, move->is_import ? '<' : '>', move->peer->id.text);
    }
}

static void write_address(const struct member *member, const char *ip, uint16_t port, struct buffer *text)
{
    buffer_printf(text, "%s %s:%u@%u", member->id.text, ip, port, member->address.bus_port);
}

void nodes_text_describe(const struct topology *topology, const struct member *member, const char *ip, bool over_tls,
                         struct buffer *text)
{
    write_address(member, ip, member_port(topology, member, over_tls), text);
    if (member->hostname[0]) buffer_printf(text, ",%s", member->hostname);
    write_state(topology, member, text);
}

static void write_promises(const struct member *member, struct buffer *text)
{
    const struct roll *roll = &member->roll;

    if (roll->serial) {
        buffer_printf(text, "vars roll %s,%lu,%lu%s", member->id.text, roll->serial, roll->conceded_epoch,
                      roll->is_open ? ",any" : "");
        for (size_t i = 0; i < roll->count; i++) buffer_printf(text, ",%s", roll->ids[i].text);
        buffer_append_char(text, '\n');
    }
    if (member->pledge.epoch)
        buffer_printf(text, "vars pledge %s,%lu,%d\n", member->id.text, member->pledge.epoch, member->pledge.slot);
}

void nodes_text_save(const struct topology *topology, struct buffer *text)
{
    FOR_EACH_MEMBER(member, topology) {
        if (member->flags & NODE_HANDSHAKE) continue;
        write_address(member, member->address.ip, member_port(topology, member, false), text);
        buffer_printf(text, ",%s%s%s", member->hostname, member->name[0] ? ",nodename=" : "", member->name);
        if (topology->bus_has_tls || member->address.other_port)
            buffer_printf(text, ",tls-port=%u", member_port(topology, member, true));
        buffer_printf(text, ",shard-id=%s", member_leader(member)->shard_id.text);
        write_state(topology, member, text);
        buffer_append_char(text, '\n');
    }
    FOR_EACH_MEMBER(member, topology) write_promises(member, text);
    buffer_printf(text, "vars currentEpoch %lu lastVoteEpoch %lu\n", topology->current_epoch,
                  topology->last_vote_epoch);
}

static bool take_number(struct bytes *rest, char separator, uint64_t most, uint64_t *number)
{
    return bytes_to_u64(take_until(rest, separator), number) && *number <= most;
}

static struct member *member_named(const struct topology *topology, struct bytes text)
{
    struct node_id id;
    return node_id_parse(text, &id) ? topology_find(topology, &id) : NULL;
}

/* Where a TLS port is named, the one before the @ is for plain text. */
static bool read_tls_port(const struct topology *topology, struct node_address *address, struct bytes text)
{
    uint64_t port;

    if (!take_number(&text, ',', UINT16_MAX, &port)) return false;
    address->other_port = (uint16_t)port;
    if (topology->bus_has_tls) SWAP(address->port, address->other_port);
    return true;
}

/* ip:port@bus-port[,hostname[,name=value ...]] */
static bool read_address(const struct topology *topology, struct member *member, struct bytes text)
{
    struct bytes ports = take_until(&text, ',');
    const char *colon = memrchr(ports.data, ':', ports.size);
    uint64_t port, bus_port;

    if (!colon || !ip_parse(bytes_slice(ports, 0, (size_t)(colon - ports.data)), member->address.ip)) return false;
    ports = bytes_slice(ports, (size_t)(colon - ports.data) + 1, ports.size);
    if (!take_number(&ports, '@', UINT16_MAX, &port) || !take_number(&ports, '@', UINT16_MAX, &bus_port)) return false;
    member->address.port = (uint16_t)port;
    member->address.bus_port = (uint16_t)bus_port;
    if (!name_parse(take_until(&text, ','), member->hostname)) return false;
    while (text.size) {
        struct bytes value = take_until(&text, ','), name = take_until(&value, '=');
        if (bytes_is(name, "shard-id") && !node_id_parse(value, &member->shard_id)) return false;
        if (bytes_is(name, "tls-port") && !read_tls_port(topology, &member->address, value)) return false;
        if (bytes_is(name, "nodename")) name_parse(value, member->name);
    }
    return true;
}

static bool read_flags(struct member *member, struct bytes text)
{
    while (text.size) {
        struct bytes name = take_until(&text, ',');
        size_t i = 0;

        while (i < COUNT_OF(flag_names) && !bytes_is(name, flag_names[i].name)) i++;
        if (i < COUNT_OF(flag_names))
            member->flags |= flag_names[i].flag;
        else if (!bytes_is(name, "noflags"))
            return false;
    }
    return true;
}

/* [slot->-id] or [slot-<-id] */
static bool read_move(struct topology *topology, struct bytes text)
{
    struct bytes rest = bytes_slice(text, 1, text.size);
    uint64_t slot;

    if (!take_number(&rest, '-', SLOT_COUNT - 1, &slot)) return false;
    struct bytes arrow = take_until(&rest, '-');
    struct slot_move move = {(int)slot, bytes_is(arrow, "<"), member_named(topology, take_until(&rest, ']'))};
    topology_set_move(topology, move);
    return move.peer && (move.is_import || bytes_is(arrow, ">"));
}

static bool read_slots(struct topology *topology, struct member *member, struct bytes rest)
{
    struct slot_set slots = {0};

    while (rest.size) {
        struct bytes word = take_until(&rest, ' ');
        uint64_t first, last;

        if (word.size && word.data[0] == '[') {
            if (!read_move(topology, word)) return false;
            continue;
        }
        if (!take_number(&word, '-', SLOT_COUNT - 1, &first)) return false;
        last = first;
        if (word.size && (!take_number(&word, ' ', SLOT_COUNT - 1, &last) || last < first)) return false;
        slot_set_add_range(&slots, (int)first, (int)last);
    }
    if (slot_set_is_empty(&slots)) return true;
    topology_assign(topology, &slots, member);
    return !member_is_replica(member);
}

static bool read_member(struct topology *topology, struct member *member, struct bytes rest)
{
    if (!read_address(topology, member, take_until(&rest, ' ')) || !read_flags(member, take_until(&rest, ' ')))
        return false;
    if (member->flags & NODE_MYSELF) {
        if (topology->myself) return false;
        topology->myself = member;
    }
    struct bytes primary = take_until(&rest, ' ');
    member->primary = member_named(topology, primary);
    if (member->primary ? member->primary == member || !member_is_replica(member) : !bytes_is(primary, "-"))
        return false;

    uint64_t ping_ms, pong_ms, epoch;
    if (!take_number(&rest, ' ', UINT64_MAX, &ping_ms) || !take_number(&rest, ' ', UINT64_MAX, &pong_ms) ||
        !take_number(&rest, ' ', EPOCH_MAX, &epoch) || !take_until(&rest, ' ').size)
        return false;
    /* A replica's line has its primary's epoch. For this node that will do, being no lower than any it has had. */
    member->config_epoch = member_is_replica(member) && member != topology->myself ? 0 : epoch;
    topology->current_epoch = MAX(topology->current_epoch, epoch);
    return read_slots(topology, member, rest);
}

static bool read_roll(struct roll *roll, struct bytes rest)
{
    if (!take_number(&rest, ',', UINT64_MAX, &roll->serial) ||
        !take_number(&rest, ',', UINT64_MAX, &roll->conceded_epoch))
        return false;
    roll->is_open = bytes_is(rest, "any");
    while (rest.size && !roll->is_open)
        if (roll->count == ROLL_MAX || !node_id_parse(take_until(&rest, ','), &roll->ids[roll->count++])) return false;
    return true;
}

static bool read_variable(struct topology *topology, struct bytes name, struct bytes value)
{
    uint64_t number;

    if (bytes_is(name, "lastVoteEpoch")) return take_number(&value, ' ', UINT64_MAX, &topology->last_vote_epoch);
    if (bytes_is(name, "currentEpoch")) {
        if (!take_number(&value, ' ', EPOCH_MAX, &number)) return false;
        topology->current_epoch = MAX(topology->current_epoch, number);
        return true;
    }
    struct member *member = member_named(topology, take_until(&value, ','));
    if (bytes_is(name, "roll")) return member && read_roll(&member->roll, value);
    if (!bytes_is(name, "pledge")) return true;
    if (!member || !take_number(&value, ',', EPOCH_MAX, &member->pledge.epoch) ||
        !take_number(&value, ' ', SLOT_COUNT - 1, &number))
        return false;
    member->pledge.slot = (int)number;
    return true;
}

/* Lines name members that come later, so a first pass only adds them all. */
static bool declare_line(struct topology *topology, struct bytes first_word, UNUSED struct bytes rest)
{
    struct node_id id;

    if (bytes_is(first_word, "vars")) return true;
    return node_id_parse(first_word, &id) && !topology_find(topology, &id) && topology->count < MEMBERS_MAX &&
           topology_add(topology, &id, 0);
}

static bool read_line(struct topology *topology, struct bytes first_word, struct bytes rest)
{
    if (!bytes_is(first_word, "vars")) return read_member(topology, member_named(topology, first_word), rest);
    while (rest.size) {
        struct bytes name = take_until(&rest, ' ');
        if (!read_variable(topology, name, take_until(&rest, ' '))) return false;
    }
    return true;
}

/* Leaves `*number` at the line that failed, or after the last. */
static bool read_lines(struct topology *topology, struct bytes text, size_t *number,
                       bool (*read)(struct topology *topology, struct bytes first_word, struct bytes rest))
{
    for (*number = 1; text.size; ++*number) {
        struct bytes line = take_until(&text, '\n');
        if (!line.size) continue;

        struct bytes first_word = take_until(&line, ' ');
        if (!read(topology, first_word, line)) return false;
    }
    return true;
}

size_t nodes_text_load(struct topology *topology, struct bytes text)
{
    size_t line;

    if (read_lines(topology, text, &line, declare_line) && read_lines(topology, text, &line, read_line) &&
        topology->myself)
        return 0;
    topology_free(topology);
    return line;
}
