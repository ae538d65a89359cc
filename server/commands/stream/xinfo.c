/* xinfo.c: reports on a stream, its groups and their consumers, with the fields of Redis 7.4. */
#include "net/memory.h"
#include "server/commands/stream/common.h"

enum { FULL_DEFAULT_LIMIT = 10 };

static void field_size(struct call *call, const char *name, size_t value)
{
    reply_integer_field(call, name, (int64_t)value);
}

static void field_if_known(struct call *call, const char *name, bool is_known, int64_t value)
{
    reply_text(call, name);
    if (is_known)
        reply_integer(call, value);
    else
        reply_null(call);
}

static void field_id(struct call *call, const char *name, struct stream_id id)
{
    reply_text(call, name);
    reply_id(call, id);
}

static void field_entry(struct call *call, const char *name, const struct stream_entry *entry)
{
    reply_text(call, name);
    if (entry)
        reply_entry(call, *entry);
    else
        reply_null(call);
}

enum { STREAM_FIELDS = 7, POSITION_FIELDS = 3, PENDING_FIELDS = 2 };

/* Clients expect the two radix-tree fields. They count the blocks, and the nodes of the tree that indexes them. */
static void stream_fields(struct call *call, const struct stream *stream)
{
    field_size(call, "length", stream->length);
    field_size(call, "radix-tree-keys", stream->blocks.count);
    field_size(call, "radix-tree-nodes", stream->blocks.node_count);
    field_id(call, "last-generated-id", stream->history.last_id);
    field_id(call, "max-deleted-entry-id", stream->history.max_deleted_id);
    field_size(call, "entries-added", stream->history.entries_added);
    field_id(call, "recorded-first-entry-id", stream->first_id);
}

static void position_fields(struct call *call, const struct stream *stream, const struct group *group)
{
    int64_t entries_read = group->position.entries_read, lag;
    bool knows_lag = group_lag(stream, group, &lag);

    field_id(call, "last-delivered-id", group->position.last_delivered_id);
    field_if_known(call, "entries-read", entries_read != ENTRIES_READ_UNKNOWN, entries_read);
    field_if_known(call, "lag", knows_lag, lag);
}

/* What the report on each group or consumer needs to know. */
struct report {
    struct call *call;
    const struct stream *stream;
    const struct group *group;
    size_t limit;
};

static void reply_each(struct report report, const struct table *table,
                       void (*reply_one)(struct report, const void *item))
{
    void **items = sorted_by_name(table);

    reply_array(report.call, table_count(table));
    for (void **item = items; *item; item++) reply_one(report, *item);
    mem_free(items);
}

/* `pending` is the group's list, whose rows name their consumers, or a consumer's. */
static void pending_fields(struct report report, const struct id_tree *pending)
{
    struct call *call = report.call;
    struct id_cursor cursor = id_tree_walk(pending, STREAM_ID_MIN);
    bool names_consumers = pending == &report.group->pending;
    size_t count = MIN(pending->count, report.limit);

    field_size(call, "pel-count", pending->count);
    reply_text(call, "pending");
    reply_array(call, count);
    while (count--) {
        const struct stream_id *id = id_tree_next(&cursor);
        const struct delivery *delivery = group_delivery(report.group, *id);

        reply_array(call, names_consumers ? 4 : 3);
        reply_id(call, *id);
        if (names_consumers) reply_bulk(call, delivery->consumer->name);
        reply_integer(call, delivery->unix_ms);
        reply_integer(call, (int64_t)delivery->count);
    }
}

static void reply_consumer_in_full(struct report report, const void *item)
{
    const struct consumer *consumer = item;

    reply_map(report.call, 3 + PENDING_FIELDS);
    reply_bulk_field(report.call, "name", consumer->name);
    reply_integer_field(report.call, "seen-time", consumer->seen_unix_ms);
    reply_integer_field(report.call, "active-time", consumer->active_unix_ms);
    pending_fields(report, &consumer->pending);
}

static void reply_group_in_full(struct report report, const void *item)
{
    const struct group *group = report.group = item;

    reply_map(report.call, 2 + POSITION_FIELDS + PENDING_FIELDS);
    reply_bulk_field(report.call, "name", group->name);
    position_fields(report.call, report.stream, group);
    pending_fields(report, &group->pending);
    reply_text(report.call, "consumers");
    reply_each(report, &group->consumers, reply_consumer_in_full);
}

static void reply_stream_in_full(struct report report)
{
    reply_map(report.call, STREAM_FIELDS + 2);
    stream_fields(report.call, report.stream);
    reply_text(report.call, "entries");
    reply_entries(report.call, stream_walk(report.stream, ALL_IDS, OLDEST_FIRST), report.limit);
    reply_text(report.call, "groups");
    reply_each(report, &report.stream->groups, reply_group_in_full);
}

static void reply_stream(struct call *call, const struct stream *stream)
{
    struct stream_entry entry;

    reply_map(call, STREAM_FIELDS + 3);
    stream_fields(call, stream);
    field_size(call, "groups", table_count(&stream->groups));
    field_entry(call, "first-entry", stream_first(stream, &entry) ? &entry : NULL);
    field_entry(call, "last-entry", stream_last(stream, &entry) ? &entry : NULL);
}

static void reply_group(struct report report, const void *item)
{
    const struct group *group = item;

    reply_map(report.call, 3 + POSITION_FIELDS);
    reply_bulk_field(report.call, "name", group->name);
    field_size(report.call, "consumers", table_count(&group->consumers));
    field_size(report.call, "pending", group->pending.count);
    position_fields(report.call, report.stream, group);
}

static void reply_consumer(struct report report, const void *item)
{
    const struct consumer *consumer = item;
    int64_t now = report.call->now_unix_ms, active = consumer->active_unix_ms;

    reply_map(report.call, 4);
    reply_bulk_field(report.call, "name", consumer->name);
    field_size(report.call, "pending", consumer->pending.count);
    reply_integer_field(report.call, "idle", MAX(now - consumer->seen_unix_ms, 0));
    reply_integer_field(report.call, "inactive", active == NEVER_ACTIVE ? NEVER_ACTIVE : MAX(now - active, 0));
}

static bool open_report(struct call *call, struct report *report)
{
    *report = (struct report){.call = call};
    if (!stream_key_read(call, call->argv[2], &report->stream)) return false;
    if (!report->stream) reply_error(call, ERR_NO_SUCH_KEY);
    return report->stream;
}

static bool parse_full(struct call *call, size_t *limit)
{
    bool has_count = call->argc == 6 && arg_is(call, 4, "count");
    int64_t count = FULL_DEFAULT_LIMIT;

    if (!arg_is(call, 3, "full") || (call->argc > 4 && !has_count)) return reply_subcommand_syntax_error(call);
    if (has_count && !arg_i64(call, 5, &count)) return false;
    *limit = count < 0 ? FULL_DEFAULT_LIMIT : count ? (size_t)count : SIZE_MAX;
    return true;
}

static void cmd_stream(struct call *call)
{
    struct report report;

    if (!open_report(call, &report)) return;
    if (call->argc == 3)
        reply_stream(call, report.stream);
    else if (parse_full(call, &report.limit))
        reply_stream_in_full(report);
}

static void cmd_groups(struct call *call)
{
    struct report report;
    if (open_report(call, &report)) reply_each(report, &report.stream->groups, reply_group);
}

static void cmd_consumers(struct call *call)
{
    struct report report;

    if (!open_report(call, &report)) return;
    report.group = arg_subcommand_group(call, report.stream);
    if (report.group) reply_each(report, &report.group->consumers, reply_consumer);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "xinfo", .run = NULL, .arity = -2,
        .docs = {.since = "5.0.0", .complexity = "Depends on the subcommand", .syntax = "",
                 .summary = "Reports on a stream, its groups and their consumers."},
    },
    {
        .name = "xinfo|stream", .run = cmd_stream, .arity = -3,
        .keys = KEY_AT(2, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(log N); with FULL, that for each item listed",
                 .syntax = "key [FULL [COUNT count]]",
                 .summary = "Describes a stream; with FULL, also its entries, groups, consumers and pending lists."},
    },
    {
        .name = "xinfo|groups", .run = cmd_groups, .arity = 3,
        .keys = KEY_AT(2, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(G log G) for G groups", .syntax = "key",
                 .summary = "Lists the groups of a stream, with how far each has read."},
    },
    {
        .name = "xinfo|consumers", .run = cmd_consumers, .arity = 4,
        .keys = KEY_AT(2, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_STREAM, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "5.0.0", .complexity = "O(C log C) for C consumers", .syntax = "key group",
                 .summary = "Lists the consumers of a group, with how long each has been idle."},
    },
    {
        .name = "xinfo|help", .run = cmd_help, .arity = 2,
        .flags = CMD_LOADING | CMD_STALE, .scope = SCOPE_ANYWHERE, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(1)", .syntax = "", .summary = "Lists the subcommands."},
    },
};
// clang-format on
COMMAND_FAMILY("stream", commands);
