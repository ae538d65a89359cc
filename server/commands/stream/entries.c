/* entries.c: adding, listing and removing the entries of a stream. */
#include "server/commands/stream/references.h"

#define ERR_ID_TOO_SMALL "ERR The ID specified in XADD is equal or smaller than the target stream top item"

/* The options of XADD and XTRIM. */
struct trim_options {
    struct stream_trim trim;
    enum reference_rule rule;
    bool has_threshold, has_limit;
};

#define NO_TRIMMING ((struct trim_options){.trim.max_length = SIZE_MAX})

static bool arg_size(struct call *call, int index, const char *error_if_negative, size_t *size)
{
    int64_t value;

    if (!arg_i64(call, index, &value)) return false;
    *size = (size_t)value;
    return value >= 0 || reply_error(call, error_if_negative);
}

static bool is_trim_option(const struct call *call, int index)
{
    return index + 1 < call->argc &&
           (arg_is(call, index, "maxlen") || arg_is(call, index, "minid") || arg_is(call, index, "limit"));
}

/* Leaves `*index` at the option's last word. */
static bool parse_trim_option(struct call *call, int *index, struct trim_options *options)
{
    int name = (*index)++;

    if (arg_is(call, name, "limit")) {
        options->has_limit = true;
        return arg_size(call, *index, "ERR The LIMIT argument must be >= 0.", &options->trim.limit);
    }
    if (options->has_threshold)
        return reply_error(call, "ERR syntax error, MAXLEN and MINID options at the same time are not compatible");

    options->has_threshold = true;
    if (*index + 1 < call->argc) {
        options->trim.whole_blocks = arg_is(call, *index, "~");
        if (options->trim.whole_blocks || arg_is(call, *index, "=")) ++*index;
    }
    if (arg_is(call, name, "minid")) return arg_id(call, *index, &options->trim.min_id);
    return arg_size(call, *index, "ERR The MAXLEN argument must be >= 0.", &options->trim.max_length);
}

/* About a hundred blocks, so that one approximate trim never takes long. */
static size_t default_trim_limit(const struct call *call)
{
    enum { BLOCKS = 100, USUAL_BLOCK_ENTRIES = 100, MOST_BLOCK_ENTRIES = 10000 };
    size_t entries = (size_t)call->settings->stream_node_max_entries;

    return BLOCKS * (entries ? MIN(entries, MOST_BLOCK_ENTRIES) : USUAL_BLOCK_ENTRIES);
}

static bool finish_trim_options(struct call *call, struct trim_options *options, bool needs_threshold)
{
    struct stream_trim *trim = &options->trim;

    if (!options->has_threshold && trim->limit)
        return reply_error(call, "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy");
    if (!options->has_threshold && needs_threshold)
        return reply_error(call, "ERR syntax error, XTRIM must be called with a trimming strategy");

    if (call->flags & CALL_REPLAYED)
        trim->limit = 0; /* A Redis primary makes the threshold exact, but leaves LIMIT in. */
    else if (options->has_limit && !trim->whole_blocks)
        return reply_error(call, "ERR syntax error, LIMIT cannot be used without the special ~ option");
    else if (!options->has_limit && trim->whole_blocks)
        trim->limit = default_trim_limit(call);
    return true;
}

struct addition {
    struct trim_options trimming;
    bool needs_stream;
    enum { ID_GIVEN, SEQUENCE_GENERATED, ID_GENERATED } id_source;
    struct new_entry entry;
};

static bool parse_new_id(struct call *call, int index, struct addition *addition)
{
    struct bytes text = call->argv[index];

    if (text.size > 2 && bytes_is(bytes_slice(text, text.size - 2, text.size), "-*")) {
        addition->id_source = SEQUENCE_GENERATED;
        text.size -= 2;
        if (memchr(text.data, '-', text.size)) return reply_error(call, ERR_STREAM_ID);
    }
    return bytes_to_id(text, 0, &addition->entry.id) || reply_error(call, ERR_STREAM_ID);
}

/* A Redis 8 primary has made sure that the entry is no duplicate. */
static int words_to_ignore(const struct call *call, int index)
{
    if (!(call->flags & CALL_REPLAYED)) return 0;
    return arg_is(call, index, "idmp") ? 3 : arg_is(call, index, "idmpauto") ? 2 : 0;
}

static bool parse_addition(struct call *call, struct addition *addition)
{
    int index = 2;

    for (; index < call->argc; index++) {
        if (arg_is(call, index, "*")) {
            addition->id_source = ID_GENERATED;
            break;
        }
        if (arg_is_rule(call, index, &addition->trimming.rule)) continue;
        if (is_trim_option(call, index)) {
            if (!parse_trim_option(call, &index, &addition->trimming)) return false;
        } else if (arg_is(call, index, "nomkstream")) {
            addition->needs_stream = true;
        } else if (words_to_ignore(call, index)) {
            index += words_to_ignore(call, index) - 1;
        } else {
            if (!parse_new_id(call, index, addition)) return false;
            break;
        }
    }
    if (!finish_trim_options(call, &addition->trimming, false)) return false;

    int word_count = call->argc - index - 1;
    if (word_count < 2 || word_count % 2) return reply_arity_error(call);
    addition->entry.words = call->argv + index + 1;
    addition->entry.field_count = (size_t)word_count / 2;

    if (addition->id_source == ID_GIVEN && id_is_zero(addition->entry.id))
        return reply_error(call, "ERR The ID specified in XADD must be greater than 0-0");
    return new_entry_size(&addition->entry) <= STREAM_ENTRY_MAX ||
           reply_error(call, "ERR Elements are too large to be stored");
}

static bool settle_new_id(struct call *call, struct addition *addition, struct stream_id last_id)
{
    struct stream_id *id = &addition->entry.id, next = last_id;

    if (!id_increment(&next))
        return reply_error(call, "ERR The stream has exhausted the last possible ID, unable to add more items");

    if (addition->id_source == ID_GENERATED)
        *id = (uint64_t)call->now_unix_ms > last_id.ms ? (struct stream_id){(uint64_t)call->now_unix_ms, 0} : next;
    else if (addition->id_source == SEQUENCE_GENERATED && id->ms == next.ms)
        *id = next;
    return id_less(last_id, *id) || reply_error(call, ERR_ID_TOO_SMALL);
}

/* Trimming is stated as the length that it left, since a replica's blocks may end elsewhere. */
static void state_addition(struct call *call, const struct new_entry *entry, struct bytes id, bool trimmed,
                           size_t length)
{
    effect_begin(call, (trimmed ? 6 : 3) + 2 * entry->field_count);
    effect_word(call, BYTES("XADD"));
    effect_word(call, call->argv[1]);
    if (trimmed) {
        effect_word(call, BYTES("MAXLEN"));
        effect_word(call, BYTES("="));
        effect_word(call, I64_BYTES((int64_t)length));
    }
    effect_word(call, id);
    for (size_t i = 0; i < 2 * entry->field_count; i++) effect_word(call, entry->words[i]);
}

static void cmd_xadd(struct call *call)
{
    struct bytes key = call->argv[1];
    struct addition addition = {.trimming = NO_TRIMMING};
    struct stream *stream;

    if (!parse_addition(call, &addition) || !stream_key_edit(call, key, &stream)) return;
    if (!stream && addition.needs_stream) {
        reply_null(call);
        return;
    }
    if (!settle_new_id(call, &addition, stream ? stream->history.last_id : STREAM_ID_MIN)) return;
    if (!stream) stream = stream_key_create(call, key);

    struct block_limits limits = {(size_t)call->settings->stream_node_max_entries,
                                  (size_t)call->settings->stream_node_max_bytes};
    stream_append(stream, &addition.entry, limits);
    bool heeds_groups = addition.trimming.rule > RULE_KEEPREF;
    bool trimmed = !heeds_groups && stream_trim(stream, &addition.trimming.trim) > 0;

    struct bytes id = ID_BYTES(addition.entry.id);
    if (effects_wanted(call)) state_addition(call, &addition.entry, id, trimmed, stream->length);
    if (heeds_groups) trimmed = trim_by_rule(call, stream, &addition.trimming.trim, addition.trimming.rule) > 0;
    call_changed(call, key, NOTIFY_STREAM, "xadd");
    if (trimmed) call_changed(call, key, NOTIFY_STREAM, "xtrim");
    reply_bulk(call, id);
}

static void cmd_xtrim(struct call *call)
{
    struct bytes key = call->argv[1];
    struct trim_options options = NO_TRIMMING;
    struct stream *stream;

    for (int i = 2; i < call->argc; i++) {
        if (arg_is_rule(call, i, &options.rule)) continue;
        if (!(is_trim_option(call, i) ? parse_trim_option(call, &i, &options) : reply_error(call, ERR_SYNTAX))) return;
    }
    if (!finish_trim_options(call, &options, true) || !stream_key_edit(call, key, &stream)) return;

    size_t removed = 0;
    if (stream && options.rule > RULE_KEEPREF)
        removed = trim_by_rule(call, stream, &options.trim, options.rule);
    else if (stream && (removed = stream_trim(stream, &options.trim)))
        state_trimming(call, stream);
    if (removed) call_changed(call, key, NOTIFY_STREAM, "xtrim");
    reply_integer(call, (int64_t)removed);
}

static void cmd_xdel(struct call *call)
{
    struct stream *stream;
    int64_t deleted = 0;

    if (!stream_key_edit(call, call->argv[1], &stream) || (stream && !args_are_ids(call, 2, call->argc))) return;
    for (int i = 2; stream && i < call->argc; i++) deleted += stream_delete(stream, checked_id(call, i));
    if (deleted) call_changed(call, call->argv[1], NOTIFY_STREAM, "xdel");
    reply_integer(call, deleted);
}

static void cmd_xlen(struct call *call)
{
    const struct stream *stream;
    if (stream_key_read(call, call->argv[1], &stream)) reply_integer(call, stream ? (int64_t)stream->length : 0);
}

static void list_range(struct call *call, int low_index, int high_index, enum walk_direction direction)
{
    struct id_range range;
    int64_t count = INT64_MAX;
    const struct stream *stream;

    if (!arg_low_id(call, low_index, &range.low) || !arg_high_id(call, high_index, &range.high)) return;
    for (int i = 4; i < call->argc; i += 2) {
        bool is_count = arg_is(call, i, "count") && i + 1 < call->argc;
        if (!(is_count ? arg_i64(call, i + 1, &count) : reply_error(call, ERR_SYNTAX))) return;
    }
    if (!stream_key_read(call, call->argv[1], &stream)) return;

    if (!stream)
        reply_array(call, 0);
    else if (count <= 0)
        reply_null_array(call);
    else
        reply_entries(call, stream_walk(stream, range, direction), (size_t)count);
}

static void cmd_xrange(struct call *call) { list_range(call, 2, 3, OLDEST_FIRST); }
static void cmd_xrevrange(struct call *call) { list_range(call, 3, 2, NEWEST_FIRST); }

/* What XSETID asks for. A negative count or a zero ID keeps the stream's own. */
struct history_request {
    struct stream_id last_id, max_deleted_id;
    int64_t entries_added;
};

static bool parse_history(struct call *call, struct history_request *request)
{
    if (!arg_id(call, 2, &request->last_id)) return false;

    for (int i = 3; i < call->argc; i += 2) {
        bool has_value = i + 1 < call->argc;
        if (has_value && arg_is(call, i, "entriesadded")) {
            if (!arg_i64(call, i + 1, &request->entries_added)) return false;
            if (request->entries_added < 0) return reply_error(call, "ERR entries_added must be positive");
        } else if (has_value && arg_is(call, i, "maxdeletedid")) {
            if (!arg_id(call, i + 1, &request->max_deleted_id)) return false;
            if (id_less(request->last_id, request->max_deleted_id))
                return reply_error(call,
                                   "ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id");
        } else {
            return reply_error(call, ERR_SYNTAX);
        }
    }
    return true;
}

static bool check_history(struct call *call, const struct history_request *request, const struct stream *stream)
{
    struct stream_entry last;

    if (!stream) return reply_error(call, ERR_NO_SUCH_KEY);
    if (id_less(request->last_id, stream->history.max_deleted_id))
        return reply_error(call, "ERR The ID specified in XSETID is smaller than current max_deleted_entry_id");
    if (stream_last(stream, &last) && id_less(request->last_id, last.id))
        return reply_error(call, "ERR The ID specified in XSETID is smaller than the target stream top item");
    if (request->entries_added >= 0 && (size_t)request->entries_added < stream->length)
        return reply_error(call, "ERR The entries_added specified in XSETID is smaller than the target stream length");
    return true;
}

static void cmd_xsetid(struct call *call)
{
    struct history_request request = {.entries_added = -1};
    struct stream *stream;

    if (!parse_history(call, &request) || !stream_key_edit(call, call->argv[1], &stream)) return;
    if (!check_history(call, &request, stream)) return;

    struct stream_history history = stream->history;
    history.last_id = request.last_id;
    if (request.entries_added >= 0) history.entries_added = (uint64_t)request.entries_added;
    if (!id_is_zero(request.max_deleted_id)) history.max_deleted_id = request.max_deleted_id;
    stream_set_history(stream, history);
    call_changed_quietly(call, call->argv[1], NOTIFY_STREAM, "xsetid");
    reply_ok(call);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "xadd", .run = cmd_xadd, .arity = -5,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STREAM, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "5.0.0", .complexity = "O(1), and O(N) for the N entries trimmed",
                 .syntax = "key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [<MAXLEN | MINID> [= | ~] threshold [LIMIT count]] "
                           "<* | id> field value [field value ...]",
                 .summary = "Appends an entry to a stream, and trims the stream if asked to."},
    },
    {
        .name = "xtrim", .run = cmd_xtrim, .arity = -4,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_STREAM, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "5.0.0", .complexity = "O(N) for the N entries trimmed",
                 .syntax = "key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] [KEEPREF | DELREF | ACKED]",
                 .summary = "Removes the oldest entries of a stream; with ~, only whole blocks of them. "
                            "DELREF and ACKED are as in XDELEX."},
    },
    {
        .name = "xdel", .run = cmd_xdel, .arity = -3,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(log N) for each ID", .syntax = "key id [id ...]",
                 .summary = "Removes entries from a stream, and returns how many there were."},
    },
    {
        .name = "xlen", .run = cmd_xlen, .arity = 2,
        .keys = KEY_AT(1, KEY_RO),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(1)", .syntax = "key",
                 .summary = "Counts the entries of a stream."},
    },
    {
        .name = "xrange", .run = cmd_xrange, .arity = -4,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(log N + M) for M entries returned",
                 .syntax = "key start end [COUNT count]",
                 .summary = "Lists a stream's entries between two IDs, oldest first."},
    },
    {
        .name = "xrevrange", .run = cmd_xrevrange, .arity = -4,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(log N + M) for M entries returned",
                 .syntax = "key end start [COUNT count]",
                 .summary = "Lists a stream's entries between two IDs, newest first."},
    },
    {
        .name = "xsetid", .run = cmd_xsetid, .arity = -3,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(1)",
                 .syntax = "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
                 .summary = "Sets the last ID of a stream, and what it remembers of entries added and deleted."},
    },
};
// clang-format on
COMMAND_FAMILY("stream", commands);
