/* read.c: XREAD and XREADGROUP, which follow several streams and can wait for them. */
#include "net/memory.h"
#include "server/commands/stream/common.h"
#include "server/shard/blocking.h"

#define ERR_MEANINGLESS_ID(id)                                                                                      \
    "ERR The " id " ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer " \
    "by specifying a proper ID, or use the > ID to get new messages. The " id                                       \
    " ID would just return an empty result set."

/* What ">" stands for. No entry follows this ID, so Redis lets it be spelled out too. */
#define UNDELIVERED STREAM_ID_MAX

struct read_options {
    bool in_group, blocks, no_ack;
    const struct bytes *group_name, *consumer_name;
    size_t limit;
    int64_t timeout_ms;
    int first_key, key_count; /* The IDs follow the keys. */
};

/* One of the streams to read. Without a group, the membership has only the key and the stream. */
struct source {
    struct membership member;
    struct stream_id after;
    bool is_from_now; /* The ID was "$". */
    char id_text[STREAM_ID_TEXT_MAX];
};

/* A group or consumer may be named "streams", so options are skipped together with their values. */
static struct key_range find_stream_keys(const struct bytes *argv, int argc)
{
    int index = 1;

    for (; index < argc; index++) {
        if (bytes_is(argv[index], "group"))
            index += 2;
        else if (bytes_is(argv[index], "count") || bytes_is(argv[index], "block"))
            index++;
        else if (!bytes_is(argv[index], "noack"))
            break;
    }
    int rest = argc - index - 1;
    bool has_keys = rest > 0 && bytes_is(argv[index], "streams");
    return has_keys ? (struct key_range){index + 1, index + rest / 2, 1} : (struct key_range){1, 0, 1};
}

static bool allow_group_option(struct call *call, const struct read_options *options, const char *name)
{
    return options->in_group ||
           reply_errorf(call, "ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", name);
}

static bool parse_streams(struct call *call, int first_key, struct read_options *options)
{
    int rest = call->argc - first_key;

    if (rest % 2)
        return reply_errorf(call, "ERR Unbalanced '%s' list of streams: for each stream key an ID%s must be specified.",
                            call->command->name, options->in_group ? " or '>'" : ", '+', or '$'");
    options->first_key = first_key;
    options->key_count = rest / 2;
    return !options->in_group || options->group_name || reply_error(call, "ERR Missing GROUP option for XREADGROUP");
}

static bool parse_options(struct call *call, struct read_options *options)
{
    for (int i = 1; i < call->argc; i++) {
        int rest = call->argc - i - 1;
        int64_t count;

        if (rest && arg_is(call, i, "streams")) return parse_streams(call, i + 1, options);
        if (rest && arg_is(call, i, "block")) {
            if (!arg_timeout_ms(call, ++i, &options->timeout_ms)) return false;
            options->blocks = true;
        } else if (rest && arg_is(call, i, "count")) {
            if (!arg_i64(call, ++i, &count)) return false;
            options->limit = count > 0 ? (size_t)count : SIZE_MAX;
        } else if (rest >= 2 && arg_is(call, i, "group")) {
            if (!allow_group_option(call, options, "GROUP")) return false;
            options->group_name = &call->argv[++i];
            options->consumer_name = &call->argv[++i];
        } else if (arg_is(call, i, "noack")) {
            if (!allow_group_option(call, options, "NOACK")) return false;
            options->no_ack = true;
        } else {
            break;
        }
    }
    return reply_error(call, ERR_SYNTAX);
}

static bool open_source(struct call *call, int id_index, struct source *source)
{
    const struct stream *stream;
    struct stream_entry last;

    if (!stream_key_read(call, source->member.key, &stream)) return false;
    source->member.stream = stream;

    if (arg_is(call, id_index, ">"))
        return reply_error(call, "ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> "
                                 "<consumer> option.");
    if (arg_is(call, id_index, "$")) {
        source->is_from_now = true;
        if (stream) source->after = stream->history.last_id;
    } else if (!arg_is(call, id_index, "+")) {
        return arg_id(call, id_index, &source->after);
    } else if (stream && stream_last(stream, &last)) {
        source->after = last.id;
        id_decrement(&source->after);
    }
    return true;
}

static bool open_group_source(struct call *call, int id_index, struct bytes group_name, struct source *source)
{
    struct membership *member = &source->member;
    struct stream *stream;

    if (!stream_key_edit(call, member->key, &stream)) return false;
    key_count_read(call, member->key, stream);
    member->stream = stream;
    member->group = stream ? group_find(stream, group_name) : NULL;
    if (!member->group)
        return reply_errorf(call, "NOGROUP No such key '%.*s' or consumer group '%.*s' in XREADGROUP with GROUP option",
                            BYTES_IN_FULL(member->key), BYTES_IN_FULL(group_name));

    if (arg_is(call, id_index, "$")) return reply_error(call, ERR_MEANINGLESS_ID("$"));
    if (arg_is(call, id_index, "+")) return reply_error(call, ERR_MEANINGLESS_ID("+"));
    source->after = UNDELIVERED;
    return arg_is(call, id_index, ">") || arg_id(call, id_index, &source->after);
}

static bool open_sources(struct call *call, const struct read_options *options, struct source *sources)
{
    for (int i = 0; i < options->key_count; i++) {
        int key_index = options->first_key + i, id_index = key_index + options->key_count;

        sources[i] = (struct source){.member.key = call->argv[key_index]};
        if (!(options->in_group ? open_group_source(call, id_index, *options->group_name, &sources[i])
                                : open_source(call, id_index, &sources[i])))
            return false;
    }
    return true;
}

/* Returns whether any entry follows `id`, and if so a cursor before the first of them. */
static bool walk_after(const struct stream *stream, struct stream_id id, struct stream_cursor *cursor)
{
    struct stream_entry last;

    if (!stream || !id_less(id, stream->history.last_id) || !stream_last(stream, &last) || !id_less(id, last.id))
        return false;
    id_increment(&id);
    *cursor = stream_walk(stream, (struct id_range){id, STREAM_ID_MAX}, OLDEST_FIRST);
    return true;
}

/* The record of each delivery repeats the names, which may be long. */
static bool may_deliver_more(const struct call *call, size_t count, size_t limit)
{
    return count < limit && !(count && effects_unit_is_full(call));
}

static void deliver_new(struct call *call, const struct read_options *options, const struct membership *member,
                        struct stream_cursor cursor)
{
    struct group_position position = member->group->position;
    size_t mark = reply_open(call), count = 0;

    for (struct stream_entry entry; may_deliver_more(call, count, options->limit) && stream_next(&cursor, &entry);
         count++) {
        position = position_after(member->stream, position, entry.id);
        if (!options->no_ack) member_deliver(call, member, entry.id, call->now_unix_ms, 1);
        reply_entry(call, entry);
    }
    reply_close(call, mark, RESP_ARRAY, count);

    if (!options->no_ack) member_note_activity(call, member);
    member_move_group(call, member, position);
    call_made_progress(call);
}

/* The new times and counts are logged, but as in Redis a second delivery is not announced as a change. */
static void deliver_again(struct call *call, const struct membership *member, struct stream_id after, size_t limit)
{
    id_increment(&after);
    struct id_cursor cursor = id_tree_walk(&member->consumer->pending, after);
    size_t mark = reply_open(call), count = 0;

    for (const struct stream_id *id; may_deliver_more(call, count, limit) && (id = id_tree_next(&cursor)); count++) {
        struct stream_entry entry;
        if (stream_find(member->stream, *id, &entry)) {
            member_deliver(call, member, *id, call->now_unix_ms,
                           delivery_count_after(group_delivery(member->group, *id)->count));
            reply_entry(call, entry);
        } else {
            reply_array(call, 2);
            reply_id(call, *id);
            reply_null_array(call);
        }
    }
    reply_close(call, mark, RESP_ARRAY, count);
}

/* Replies with the key and its entries, unless it has nothing to say. The first to speak opens the whole reply. */
static void serve_source(struct call *call, const struct read_options *options, struct source *source, size_t *mark,
                         size_t *served)
{
    struct membership *member = &source->member;
    bool is_history = member->group && !id_equal(source->after, UNDELIVERED);
    struct stream_id after = member->group ? member->group->position.last_delivered_id : source->after;
    struct stream_cursor cursor;

    if (member->group) member_join(call, member, *options->consumer_name);
    if (!is_history && !walk_after(member->stream, after, &cursor)) return;

    if (!(*served)++) *mark = reply_open(call);
    if (!reply_is_resp3(call)) reply_array(call, 2);
    reply_bulk(call, member->key);
    if (is_history)
        deliver_again(call, member, source->after, options->limit);
    else if (member->group)
        deliver_new(call, options, member, cursor);
    else
        reply_entries(call, cursor, options->limit);
}

/* The later runs must read from where the streams end now, so they get that ID in place of each "$". */
static void wait_for_entries(struct call *call, const struct read_options *options, struct source *sources)
{
    struct bytes *ids = call->argv + options->first_key + options->key_count;

    for (int i = 0; i < options->key_count; i++)
        if (sources[i].is_from_now) ids[i] = id_to_bytes(sources[i].id_text, sources[i].after);
    call_block(call, (struct block){
                         .keys = {options->first_key, options->first_key + options->key_count - 1, 1},
                         .type = TYPE_STREAM,
                         .wakes_on_loss = options->in_group,
                         .timeout_ms = options->timeout_ms,
                     });
    for (int i = 0; i < options->key_count; i++)
        if (sources[i].is_from_now) ids[i] = BYTES("$");
}

static void serve_sources(struct call *call, const struct read_options *options, struct source *sources)
{
    size_t mark = 0, served = 0;

    for (int i = 0; i < options->key_count && !resp_is_overfull(&call->reply); i++)
        serve_source(call, options, &sources[i], &mark, &served);
    if (served)
        reply_close(call, mark, reply_is_resp3(call) ? RESP_MAP : RESP_ARRAY, served);
    else if (options->blocks && call_may_block(call))
        wait_for_entries(call, options, sources);
    else
        reply_null_array(call);
}

static void read_streams(struct call *call, bool in_group)
{
    struct read_options options = {.in_group = in_group, .limit = SIZE_MAX};
    struct source few[8];

    if (!parse_options(call, &options)) return;

    size_t count = (size_t)options.key_count;
    struct source *sources = count <= COUNT_OF(few) ? few : mem_alloc(count * sizeof *sources);
    if (open_sources(call, &options, sources)) serve_sources(call, &options, sources);
    if (sources != few) mem_free(sources);
}

static void cmd_xread(struct call *call) { read_streams(call, false); }
static void cmd_xreadgroup(struct call *call) { read_streams(call, true); }

// clang-format off
static struct command commands[] = {
    {
        .name = "xread", .run = cmd_xread, .arity = -4,
        .keys = {.find = find_stream_keys, .keyword = "STREAMS", .first = 1, .last = -1, .step = 1,
                 .use = KEY_RO | KEY_ACCESS},
        .flags = CMD_READONLY | CMD_BLOCKING, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(log N + M) for each stream, with M entries returned",
                 .syntax = "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
                 .summary = "Returns the entries after an ID in each stream, and can wait for some. "
                            "$ is the stream's end, + its last entry."},
    },
    {
        .name = "xreadgroup", .run = cmd_xreadgroup, .arity = -7,
        .keys = {.find = find_stream_keys, .keyword = "STREAMS", .first = 4, .last = -1, .step = 1,
                 .use = KEY_RO | KEY_ACCESS},
        .flags = CMD_WRITE | CMD_BLOCKING, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(log N) for each entry returned",
                 .syntax = "GROUP group consumer [COUNT count] [BLOCK milliseconds] [NOACK] STREAMS key [key ...] "
                           "id [id ...]",
                 .summary = "Gives a consumer the entries that its group has not had (>), and can wait for some; "
                            "or repeats its pending ones after an ID."},
    },
};
// clang-format on
COMMAND_FAMILY("stream", commands);
