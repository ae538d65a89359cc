/* Intersections, unions and differences of sets. */
#include "net/arena.h"
#include "net/memory.h"
#include "server/commands/arguments.h"
#include "server/commands/set/access.h"
#include "server/types/set_algebra.h"

/* A false result has sent the error. Otherwise `apply` must follow. */
static bool read_operands(struct call *call, int first_index, int count, struct set_operands *operands)
{
    *operands =
        (struct set_operands){(const struct set **)mem_alloc((size_t)count * sizeof(struct set *)), (size_t)count};
    for (int i = 0; i < count; i++) {
        operands->sets[i] = read_set(call, call->argv[first_index + i]);
        if (!operands->sets[i]) {
            mem_free((void *)operands->sets);
            return false;
        }
    }
    return true;
}

/* Returns the size of the result. */
static size_t apply(set_operation_fn *operation, struct set_operands operands, struct set_sink sink)
{
    operation(operands, &sink);
    mem_free((void *)operands.sets);
    return sink.count;
}

static void reply_member(struct bytes member, void *call) { reply_bulk(call, member); }

static void reply_result(struct call *call, set_operation_fn *operation)
{
    struct set_operands operands;
    if (!read_operands(call, 1, call->argc - 1, &operands)) return;

    size_t mark = reply_open(call);
    size_t count = apply(operation, operands, (struct set_sink){.visit = reply_member, .context = call});
    reply_close(call, mark, RESP_SET, count);
}

/* Copies, since the result may replace one of the operands. */
struct result {
    struct buffer members; /* Of struct bytes. */
    struct arena texts;
};

static void keep_member(struct bytes member, void *context)
{
    struct result *result = context;

    member = arena_copy(&result->texts, member);
    buffer_append(&result->members, BYTES_OF_OBJECT(member));
}

static void store_result(struct call *call, set_operation_fn *operation)
{
    struct bytes key = call->argv[1];
    struct result result = {0};
    struct set_operands operands;

    if (!read_operands(call, 2, call->argc - 2, &operands)) return;

    size_t count = apply(operation, operands, (struct set_sink){.visit = keep_member, .context = &result});
    struct entry *old = key_edit(call, key);
    if (count) {
        struct set *set = entry_object(key_create(call, key, old, TYPE_SET));
        set_build(set, (const void *)result.members.data, count, call->settings);
        call_changed(call, key, NOTIFY_SET, call->command->name);
    } else if (old) {
        key_delete(call, old);
        call_changed(call, key, NOTIFY_GENERIC, "del");
    }
    buffer_free(&result.members);
    arena_free(&result.texts);
    reply_integer(call, (int64_t)count);
}

static void cmd_sinter(struct call *call) { reply_result(call, set_intersection); }
static void cmd_sunion(struct call *call) { reply_result(call, set_union); }
static void cmd_sdiff(struct call *call) { reply_result(call, set_difference); }
static void cmd_sinterstore(struct call *call) { store_result(call, set_intersection); }
static void cmd_sunionstore(struct call *call) { store_result(call, set_union); }
static void cmd_sdiffstore(struct call *call) { store_result(call, set_difference); }

static bool parse_sintercard(struct call *call, int64_t *key_count, int64_t *limit)
{
    if (!arg_i64_between(call, 1, 1, INT64_MAX, "ERR numkeys should be greater than 0", key_count)) return false;
    if (*key_count > call->argc - 2)
        return reply_error(call, "ERR Number of keys can't be greater than number of args");

    for (int i = 2 + (int)*key_count; i < call->argc; i += 2) {
        if (!arg_is(call, i, "limit") || i + 1 == call->argc) return reply_error(call, ERR_SYNTAX);
        if (!arg_i64_between(call, i + 1, 0, INT64_MAX, "ERR LIMIT can't be negative", limit)) return false;
    }
    return true;
}

static void cmd_sintercard(struct call *call)
{
    int64_t key_count, limit = 0;
    struct set_operands operands;

    if (parse_sintercard(call, &key_count, &limit) && read_operands(call, 2, (int)key_count, &operands))
        reply_integer(call, (int64_t)apply(set_intersection, operands, (struct set_sink){.limit = (size_t)limit}));
}

#define INTERSECTION_COST "O(N*M) for M sets, the smallest with N members"
#define LINEAR_COST "O(N) for N members in all the sets"

// clang-format off
static struct command commands[] = {
    {
        .name = "sinter", .run = cmd_sinter, .arity = -2,
        .keys = KEYS_FROM(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SET, .tips = TIP_RANDOM_ORDER,
        .docs = {.since = "1.0.0", .complexity = INTERSECTION_COST, .syntax = "key [key ...]",
                 .summary = "Lists the members that all of the sets hold."},
    },
    {
        .name = "sintercard", .run = cmd_sintercard, .arity = -3,
        .keys = KEYS_COUNTED_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SET,
        .docs = {.since = "7.0.0", .complexity = INTERSECTION_COST, .syntax = "numkeys key [key ...] [LIMIT limit]",
                 .summary = "Counts the members that all of the sets hold, up to a limit."},
    },
    {
        .name = "sinterstore", .run = cmd_sinterstore, .arity = -3,
        .keys = KEY_AT(1, KEY_OW | KEY_UPDATE), .more_keys = KEYS_FROM(2, KEY_RO | KEY_ACCESS),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SET,
        .docs = {.since = "1.0.0", .complexity = INTERSECTION_COST, .syntax = "destination key [key ...]",
                 .summary = "Replaces a key by the members that all of the sets hold."},
    },
    {
        .name = "sunion", .run = cmd_sunion, .arity = -2,
        .keys = KEYS_FROM(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SET, .tips = TIP_RANDOM_ORDER,
        .docs = {.since = "1.0.0", .complexity = LINEAR_COST, .syntax = "key [key ...]",
                 .summary = "Lists the members that any of the sets holds."},
    },
    {
        .name = "sunionstore", .run = cmd_sunionstore, .arity = -3,
        .keys = KEY_AT(1, KEY_OW | KEY_UPDATE), .more_keys = KEYS_FROM(2, KEY_RO | KEY_ACCESS),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SET,
        .docs = {.since = "1.0.0", .complexity = LINEAR_COST, .syntax = "destination key [key ...]",
                 .summary = "Replaces a key by the members that any of the sets holds."},
    },
    {
        .name = "sdiff", .run = cmd_sdiff, .arity = -2,
        .keys = KEYS_FROM(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SET, .tips = TIP_RANDOM_ORDER,
        .docs = {.since = "1.0.0", .complexity = LINEAR_COST, .syntax = "key [key ...]",
                 .summary = "Lists the members that only the first set holds."},
    },
    {
        .name = "sdiffstore", .run = cmd_sdiffstore, .arity = -3,
        .keys = KEY_AT(1, KEY_OW | KEY_UPDATE), .more_keys = KEYS_FROM(2, KEY_RO | KEY_ACCESS),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SET,
        .docs = {.since = "1.0.0", .complexity = LINEAR_COST, .syntax = "destination key [key ...]",
                 .summary = "Replaces a key by the members that only the first set holds."},
    },
};
// clang-format on
COMMAND_FAMILY("set", commands);
