/* pops.c: takes elements from either end of a sorted set, at once or after waiting for them. */
#include "server/commands/arguments.h"
#include "server/commands/multi_pop.h"
#include "server/commands/zset/common.h"
#include "server/shard/blocking.h"
#include "server/shard/effects.h"

/* A sorted set that exists, and the end to take from: ascending takes the lowest scores. */
struct source {
    struct bytes key;
    struct entry *entry;
    enum zset_direction direction;
};

static size_t available(const struct source *source, size_t wanted)
{
    return MIN(wanted, zset_count(entry_object(source->entry)));
}

/* Replies with `count` elements, which must exist, and removes them. */
static void pop(struct call *call, const struct source *source, size_t count, enum element_form form)
{
    struct zset *zset = entry_object(source->entry);
    bool from_low_end = source->direction == ZSET_ASCENDING;
    size_t first = from_low_end ? 0 : zset_count(zset) - count;
    struct zset_iterator iterator = zset_iterate(zset, first, count, source->direction);

    reply_elements(call, &iterator, form);
    zset_remove_range(zset, first, count);
    zset_key_shrunk(call, source->key, source->entry, from_low_end ? "zpopmin" : "zpopmax");
}

static struct bytes plain_pop_name(const struct source *source)
{
    return source->direction == ZSET_ASCENDING ? BYTES("ZPOPMIN") : BYTES("ZPOPMAX");
}

static bool parse_count(struct call *call, int64_t *count)
{
    if (call->argc > 3) return reply_error(call, ERR_SYNTAX);
    return call->argc == 2 || arg_i64_between(call, 2, 0, INT64_MAX, ERR_NOT_POSITIVE, count);
}

static void pop_from_key(struct call *call, enum zset_direction direction)
{
    struct source source = {.key = call->argv[1], .direction = direction};
    int64_t wanted = 1;

    if (!parse_count(call, &wanted) || !key_edit_as(call, source.key, TYPE_ZSET, &source.entry)) return;
    if (!source.entry || !wanted) {
        reply_array(call, 0);
    } else if (call->argc == 2) {
        reply_array(call, 2);
        pop(call, &source, 1, ELEMENT_FLAT);
    } else {
        size_t count = available(&source, (size_t)wanted);
        pop(call, &source, count, reply_element_array(call, count, true));
    }
}

static void cmd_zpopmin(struct call *call) { pop_from_key(call, ZSET_ASCENDING); }
static void cmd_zpopmax(struct call *call) { pop_from_key(call, ZSET_DESCENDING); }

/* Finds the first of the keys that exists. A false result has sent the reply, or blocked the call. */
static bool find_source(struct call *call, struct key_range keys, int64_t timeout_ms, struct source *source)
{
    for (int i = keys.first; i <= keys.last; i++) {
        source->key = call->argv[i];
        if (!key_edit_as(call, source->key, TYPE_ZSET, &source->entry)) return false;
        if (source->entry) return true;
    }
    if (call->command->flags & CMD_BLOCKING && call_may_block(call))
        call_block(call, (struct block){.keys = keys, .type = TYPE_ZSET, .timeout_ms = timeout_ms});
    else
        reply_null_array(call);
    return false;
}

static void pop_or_wait(struct call *call, enum zset_direction direction)
{
    struct source source = {.direction = direction};
    int64_t timeout_ms;

    if (!arg_timeout(call, call->argc - 1, &timeout_ms)) return;
    if (!find_source(call, (struct key_range){1, call->argc - 2, 1}, timeout_ms, &source)) return;
    reply_array(call, 3);
    reply_bulk(call, source.key);
    pop(call, &source, 1, ELEMENT_FLAT);
    EFFECT(call, plain_pop_name(&source), source.key);
}

static void cmd_bzpopmin(struct call *call) { pop_or_wait(call, ZSET_ASCENDING); }
static void cmd_bzpopmax(struct call *call) { pop_or_wait(call, ZSET_DESCENDING); }

static void cmd_zmpop(struct call *call)
{
    struct multi_pop request;

    if (!multi_pop_parse(call, "min", "max", &request)) return;
    struct source source = {.direction = request.from_last_end ? ZSET_DESCENDING : ZSET_ASCENDING};
    if (!find_source(call, request.keys, request.timeout_ms, &source)) return;

    size_t count = available(&source, request.count);
    reply_array(call, 2);
    reply_bulk(call, source.key);
    reply_array(call, count);
    pop(call, &source, count, ELEMENT_PAIR);
    EFFECT(call, plain_pop_name(&source), source.key, I64_BYTES((int64_t)count));
}

// clang-format off
static struct command commands[] = {
    {
        .name = "zpopmin", .run = cmd_zpopmin, .arity = -2,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "5.0.0", .complexity = "O(log N + M) for M elements", .syntax = "key [count]",
                 .summary = "Removes and returns the members with the lowest scores."},
    },
    {
        .name = "zpopmax", .run = cmd_zpopmax, .arity = -2,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "5.0.0", .complexity = "O(log N + M) for M elements", .syntax = "key [count]",
                 .summary = "Removes and returns the members with the highest scores."},
    },
    {
        .name = "bzpopmin", .run = cmd_bzpopmin, .arity = -3,
        .keys = {.first = 1, .last = -2, .step = 1, .use = KEY_RW | KEY_ACCESS | KEY_DELETE},
        .flags = CMD_WRITE | CMD_BLOCKING | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "5.0.0", .complexity = "O(K + log N) for K keys", .syntax = "key [key ...] timeout",
                 .summary = "Pops the lowest member of the first sorted set that has any, waiting if none does."},
    },
    {
        .name = "bzpopmax", .run = cmd_bzpopmax, .arity = -3,
        .keys = {.first = 1, .last = -2, .step = 1, .use = KEY_RW | KEY_ACCESS | KEY_DELETE},
        .flags = CMD_WRITE | CMD_BLOCKING | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "5.0.0", .complexity = "O(K + log N) for K keys", .syntax = "key [key ...] timeout",
                 .summary = "Pops the highest member of the first sorted set that has any, waiting if none does."},
    },
    {
        .name = "zmpop", .run = cmd_zmpop, .arity = -4,
        .keys = KEYS_COUNTED_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_SORTEDSET,
        .docs = {.since = "7.0.0", .complexity = "O(K + log N + M) for K keys and M elements",
                 .syntax = "numkeys key [key ...] <MIN | MAX> [COUNT count]",
                 .summary = "Pops members from the first sorted set that has any."},
    },
    {
        .name = "bzmpop", .run = cmd_zmpop, .arity = -5,
        .keys = KEYS_COUNTED_AT(2, KEY_RW | KEY_ACCESS | KEY_DELETE),
        .flags = CMD_WRITE | CMD_BLOCKING, .acl = ACL_SORTEDSET,
        .docs = {.since = "7.0.0", .complexity = "O(K + log N + M) for K keys and M elements",
                 .syntax = "timeout numkeys key [key ...] <MIN | MAX> [COUNT count]",
                 .summary = "Pops members from the first sorted set that has any, waiting if none does."},
    },
};
// clang-format on
COMMAND_FAMILY("sorted-set", commands);
