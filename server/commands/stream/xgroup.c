/* xgroup.c: creating, moving and removing consumer groups and their consumers. */
#include "server/commands/stream/common.h"

enum { KEY = 2, GROUP = 3, ID = 4, CONSUMER = 4, FIRST_OPTION = 5 };

/* `makes_stream` is NULL where MKSTREAM is not allowed. */
static bool parse_options(struct call *call, int64_t *entries_read, bool *makes_stream)
{
    *entries_read = ENTRIES_READ_UNKNOWN;
    for (int i = FIRST_OPTION; i < call->argc; i++) {
        if (makes_stream && arg_is(call, i, "mkstream")) {
            *makes_stream = true;
            continue;
        }
        if (!arg_is(call, i, "entriesread") || ++i == call->argc) return reply_subcommand_syntax_error(call);
        if (!arg_i64(call, i, entries_read)) return false;
        if (*entries_read < ENTRIES_READ_UNKNOWN)
            return reply_error(call, "ERR value for ENTRIESREAD must be positive or -1");
    }
    return true;
}

static bool open_stream(struct call *call, bool may_be_absent, struct stream **stream)
{
    if (!stream_key_edit(call, call->argv[KEY], stream)) return false;
    if (*stream || may_be_absent) return true;

    reply_error(call, "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use "
                      "the MKSTREAM option to create an empty stream automatically.");
    return false;
}

static struct group *open_group(struct call *call, struct stream **stream)
{
    return open_stream(call, false, stream) ? arg_subcommand_group(call, *stream) : NULL;
}

static bool allow_at_most(struct call *call, int argc)
{
    return call->argc <= argc || reply_subcommand_syntax_error(call);
}

/* Fills in "$", and keeps the count within what the stream has ever had. */
static void fit_position(const struct call *call, const struct stream *stream, struct group_position *position)
{
    if (arg_is(call, ID, "$")) position->last_delivered_id = stream->history.last_id;
    if (position->entries_read > 0)
        position->entries_read = (int64_t)MIN((uint64_t)position->entries_read, stream->history.entries_added);
}

static void cmd_create(struct call *call)
{
    struct bytes key = call->argv[KEY];
    struct group_position position;
    bool makes_stream = false;
    struct stream *stream;

    if (!parse_options(call, &position.entries_read, &makes_stream) || !open_stream(call, makes_stream, &stream))
        return;
    if (!allow_at_most(call, FIRST_OPTION + 3)) return;
    if (!arg_is(call, ID, "$") && !arg_id(call, ID, &position.last_delivered_id)) return;
    if (stream && group_find(stream, call->argv[GROUP])) {
        reply_error(call, "BUSYGROUP Consumer Group name already exists");
        return;
    }

    bool is_new_key = !stream;
    if (is_new_key) stream = stream_key_create(call, key);
    fit_position(call, stream, &position);
    group_create(stream, call->argv[GROUP], position);
    (is_new_key ? call_changed : call_changed_quietly)(call, key, NOTIFY_STREAM, "xgroup-create");
    reply_ok(call);
}

static void cmd_setid(struct call *call)
{
    struct group_position position;
    struct stream *stream;

    if (!parse_options(call, &position.entries_read, NULL)) return;

    struct group *group = open_group(call, &stream);
    if (!group || !allow_at_most(call, FIRST_OPTION + 2)) return;
    if (!arg_is(call, ID, "$") && !arg_id_or_extreme(call, ID, 0, &position.last_delivered_id)) return;

    fit_position(call, stream, &position);
    group_set_position(group, position);
    group_changed(call, call->argv[KEY], "xgroup-setid");
    reply_ok(call);
}

static void cmd_destroy(struct call *call)
{
    struct stream *stream;
    if (!open_stream(call, false, &stream)) return;

    struct group *group = group_find(stream, call->argv[GROUP]);
    reply_integer(call, group != NULL);
    if (!group) return;

    group_destroy(stream, group);
    group_changed(call, call->argv[KEY], "xgroup-destroy");
}

static void cmd_createconsumer(struct call *call)
{
    struct stream *stream;
    struct group *group = open_group(call, &stream);
    if (!group) return;

    bool is_new = !consumer_find(group, call->argv[CONSUMER]);
    if (is_new) {
        consumer_create(group, call->argv[CONSUMER], call->now_unix_ms);
        group_changed(call, call->argv[KEY], "xgroup-createconsumer");
    }
    reply_integer(call, is_new);
}

static void cmd_delconsumer(struct call *call)
{
    struct stream *stream;
    struct group *group = open_group(call, &stream);
    if (!group) return;

    struct consumer *consumer = consumer_find(group, call->argv[CONSUMER]);
    reply_integer(call, consumer ? (int64_t)consumer->pending.count : 0);
    if (!consumer) return;

    consumer_destroy(group, consumer);
    group_changed(call, call->argv[KEY], "xgroup-delconsumer");
}

// clang-format off
static struct command commands[] = {
    {
        .name = "xgroup", .run = NULL, .arity = -2,
        .docs = {.since = "5.0.0", .complexity = "Depends on the subcommand", .syntax = "",
                 .summary = "Manages the consumer groups of a stream."},
    },
    {
        .name = "xgroup|create", .run = cmd_create, .arity = -5,
        .keys = KEY_AT(KEY, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(1)",
                 .syntax = "key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read]",
                 .summary = "Creates a group that will read the entries after an ID."},
    },
    {
        .name = "xgroup|setid", .run = cmd_setid, .arity = -5,
        .keys = KEY_AT(KEY, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(1)", .syntax = "key group <id | $> [ENTRIESREAD entries-read]",
                 .summary = "Moves a group, so that it next reads the entries after an ID."},
    },
    {
        .name = "xgroup|destroy", .run = cmd_destroy, .arity = 4,
        .keys = KEY_AT(KEY, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(N) for N consumers and pending entries", .syntax = "key group",
                 .summary = "Removes a group with its consumers and its pending list."},
    },
    {
        .name = "xgroup|createconsumer", .run = cmd_createconsumer, .arity = 5,
        .keys = KEY_AT(KEY, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STREAM,
        .docs = {.since = "6.2.0", .complexity = "O(1)", .syntax = "key group consumer",
                 .summary = "Adds a consumer to a group."},
    },
    {
        .name = "xgroup|delconsumer", .run = cmd_delconsumer, .arity = 5,
        .keys = KEY_AT(KEY, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(log N) for each of its pending entries",
                 .syntax = "key group consumer",
                 .summary = "Removes a consumer and its pending entries, and returns how many it had."},
    },
    {
        .name = "xgroup|help", .run = cmd_help, .arity = 2,
        .flags = CMD_LOADING | CMD_STALE, .scope = SCOPE_ANYWHERE, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(1)", .syntax = "", .summary = "Lists the subcommands."},
    },
};
// clang-format on
COMMAND_FAMILY("stream", commands);
