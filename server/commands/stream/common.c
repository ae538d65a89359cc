#include "server/commands/stream/common.h"

bool stream_key_read(struct call *call, struct bytes key, const struct stream **stream)
{
    const struct entry *entry;

    if (!key_read_as(call, key, TYPE_STREAM, &entry)) return false;
    *stream = entry ? stream_view(entry_object(entry)) : NULL;
    return true;
}

bool stream_key_edit(struct call *call, struct bytes key, struct stream **stream)
{
    struct entry *entry;

    if (!key_edit_as(call, key, TYPE_STREAM, &entry)) return false;
    *stream = entry ? stream_open(entry_object(entry)) : NULL;
    return true;
}

struct stream *stream_key_create(struct call *call, struct bytes key)
{
    return stream_open(entry_object(key_create(call, key, NULL, TYPE_STREAM)));
}

struct group *arg_group(struct call *call, const struct stream *stream)
{
    struct group *group = stream ? group_find(stream, call->argv[2]) : NULL;

    if (!group)
        reply_errorf(call, "NOGROUP No such key '%.*s' or consumer group '%.*s'", BYTES_IN_FULL(call->argv[1]),
                     BYTES_IN_FULL(call->argv[2]));
    return group;
}

struct group *arg_subcommand_group(struct call *call, const struct stream *stream)
{
    struct group *group = group_find(stream, call->argv[3]);

    if (!group)
        reply_errorf(call, "NOGROUP No such consumer group '%.*s' for key name '%.*s'", BYTES_IN_FULL(call->argv[3]),
                     BYTES_IN_FULL(call->argv[2]));
    return group;
}

bool arg_id(struct call *call, int index, struct stream_id *id)
{
    return bytes_to_id(call->argv[index], 0, id) || reply_error(call, ERR_STREAM_ID);
}

bool args_are_ids(struct call *call, int first, int end)
{
    struct stream_id id;

    for (int i = first; i < end; i++)
        if (!arg_id(call, i, &id)) return false;
    return true;
}

struct stream_id checked_id(const struct call *call, int index)
{
    struct stream_id id;
    bool is_good = bytes_to_id(call->argv[index], 0, &id);

    ASSERT(is_good);
    return id;
}

bool arg_id_or_extreme(struct call *call, int index, uint64_t default_sequence, struct stream_id *id)
{
    if (arg_is(call, index, "-"))
        *id = STREAM_ID_MIN;
    else if (arg_is(call, index, "+"))
        *id = STREAM_ID_MAX;
    else if (!bytes_to_id(call->argv[index], default_sequence, id))
        return reply_error(call, ERR_STREAM_ID);
    return true;
}

static bool arg_bound(struct call *call, int index, uint64_t default_sequence, struct stream_id *id, bool *is_excluded)
{
    struct bytes text = call->argv[index];

    *is_excluded = text.size && text.data[0] == '(';
    if (!*is_excluded) return arg_id_or_extreme(call, index, default_sequence, id);
    return bytes_to_id(bytes_slice(text, 1, text.size), default_sequence, id) || reply_error(call, ERR_STREAM_ID);
}

bool arg_low_id(struct call *call, int index, struct stream_id *id)
{
    bool is_excluded;

    if (!arg_bound(call, index, 0, id, &is_excluded)) return false;
    return !is_excluded || id_increment(id) || reply_error(call, "ERR invalid start ID for the interval");
}

bool arg_high_id(struct call *call, int index, struct stream_id *id)
{
    bool is_excluded;

    if (!arg_bound(call, index, UINT64_MAX, id, &is_excluded)) return false;
    return !is_excluded || id_decrement(id) || reply_error(call, "ERR invalid end ID for the interval");
}

void reply_id(struct call *call, struct stream_id id)
{
    char text[STREAM_ID_TEXT_MAX];
    reply_bulk(call, id_to_bytes(text, id));
}

void reply_entry(struct call *call, struct stream_entry entry)
{
    reply_array(call, 2);
    reply_id(call, entry.id);
    reply_array(call, 2 * entry.field_count);
    for (size_t i = 0; i < entry.field_count; i++) {
        struct bytes name, value;
        stream_entry_next_field(&entry, &name, &value);
        reply_bulk(call, name);
        reply_bulk(call, value);
    }
}

void reply_entries(struct call *call, struct stream_cursor cursor, size_t limit)
{
    size_t mark = reply_open(call), count = 0;

    for (struct stream_entry entry; count < limit && stream_next(&cursor, &entry); count++) reply_entry(call, entry);
    reply_close(call, mark, RESP_ARRAY, count);
}

void member_join(struct call *call, struct membership *member, struct bytes consumer_name)
{
    member->consumer = consumer_find(member->group, consumer_name);
    if (member->consumer) {
        consumer_set_times(member->consumer, call->now_unix_ms, member->consumer->active_unix_ms);
        return;
    }
    member->consumer = consumer_create(member->group, consumer_name, call->now_unix_ms);
    EFFECT(call, BYTES("XGROUP"), BYTES("CREATECONSUMER"), member->key, member->group->name, consumer_name);
    group_changed(call, member->key, "xgroup-createconsumer");
}

void member_note_activity(struct call *call, const struct membership *member)
{
    consumer_set_times(member->consumer, call->now_unix_ms, call->now_unix_ms);
}

void member_deliver(struct call *call, const struct membership *member, struct stream_id id, int64_t unix_ms,
                    uint64_t count)
{
    group_deliver(member->group, (struct delivery){id, member->consumer, unix_ms, count});
    if (!effects_wanted(call)) return;

    EFFECT(call, BYTES("XCLAIM"), member->key, member->group->name, member->consumer->name, BYTES("0"), ID_BYTES(id),
           BYTES("TIME"), I64_BYTES(unix_ms), BYTES("RETRYCOUNT"), I64_BYTES((int64_t)count), BYTES("FORCE"),
           BYTES("JUSTID"), BYTES("LASTID"), ID_BYTES(member->group->position.last_delivered_id));
}

static void state_entries_added(struct call *call, const struct membership *member, int64_t count)
{
    EFFECT(call, BYTES("XSETID"), member->key, ID_BYTES(member->stream->history.last_id), BYTES("ENTRIESADDED"),
           I64_BYTES(count));
}

/* A group that was given a false count can read past the stream's own, at which XGROUP SETID would stop. */
static bool has_overrun(const struct stream *stream, int64_t entries_read)
{
    const struct stream_history *history = &stream->history;
    bool suits_xsetid = history->entries_added >= stream->length && !id_less(history->last_id, history->max_deleted_id);

    return entries_read > 0 && (uint64_t)entries_read > history->entries_added && suits_xsetid;
}

void member_move_group(struct call *call, const struct membership *member, struct group_position position)
{
    group_set_position(member->group, position);
    if (!effects_wanted(call)) return;

    /* XSETID can push the count past 63 bits, and a negative one would be refused on replay. */
    int64_t entries_read = MAX(position.entries_read, ENTRIES_READ_UNKNOWN);
    bool must_make_room = has_overrun(member->stream, entries_read);

    if (must_make_room) state_entries_added(call, member, entries_read);
    EFFECT(call, BYTES("XGROUP"), BYTES("SETID"), member->key, member->group->name,
           ID_BYTES(position.last_delivered_id), BYTES("ENTRIESREAD"), I64_BYTES(entries_read));
    if (must_make_room) state_entries_added(call, member, (int64_t)member->stream->history.entries_added);
}

bool state_acknowledgement(struct call *call, struct group *group, struct stream_id id)
{
    if (!group_acknowledge(group, id)) return false;
    EFFECT(call, BYTES("XACK"), call->argv[1], group->name, ID_BYTES(id));
    return true;
}

void state_trimming(struct call *call, const struct stream *stream)
{
    EFFECT(call, BYTES("XTRIM"), call->argv[1], BYTES("MAXLEN"), BYTES("="), I64_BYTES((int64_t)stream->length));
}
