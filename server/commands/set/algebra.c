/* Intersections, unions and differences of sets. */
#include <stdlib.h>

#include "net/memory.h"
#include "server/commands/arguments.h"
#include "server/commands/set/access.h"

enum { OPERANDS_ON_STACK = 16 };

struct operands {
    const struct set **sets;
    size_t count;
    const struct set *on_stack[OPERANDS_ON_STACK];
};

/* Puts the outcome into the empty set `result`. May reorder the operands. */
typedef void operation_fn(struct operands *operands, struct set *result, const struct settings *settings);

static void operands_free(struct operands *operands)
{
    if (operands->sets != operands->on_stack) mem_free((void *)operands->sets);
}

/* A false result has sent the error, and leaves nothing to free. */
static bool operands_read(struct operands *operands, struct call *call, int first_index, size_t count)
{
    operands->count = count;
    operands->sets =
        count <= OPERANDS_ON_STACK ? operands->on_stack : (const struct set **)mem_alloc(count * sizeof(struct set *));
    for (size_t i = 0; i < count; i++) {
        operands->sets[i] = read_set(call, call->argv[first_index + i]);
        if (!operands->sets[i]) {
            operands_free(operands);
            return false;
        }
    }
    return true;
}

static int compare_sizes(const void *a, const void *b)
{
    size_t size_a = set_count(*(const struct set *const *)a), size_b = set_count(*(const struct set *const *)b);
    return (size_a > size_b) - (size_a < size_b);
}

/* The smallest set has the fewest candidates, and the next smallest reject them soonest. */
static struct set_iterator start_intersection(struct operands *operands)
{
    qsort((void *)operands->sets, operands->count, sizeof(struct set *), compare_sizes);
    return (struct set_iterator){.set = operands->sets[0]};
}

/* Finds the next member of the first operand that is in all of the others, or else that is in none. */
static bool next_filtered(const struct operands *operands, struct set_iterator *first, bool in_others,
                          struct bytes *member)
{
    while (set_next(first, member)) {
        size_t agreeing = 1;
        while (agreeing < operands->count && set_contains(operands->sets[agreeing], *member) == in_others) agreeing++;
        if (agreeing == operands->count) return true;
    }
    return false;
}

static void add_all(struct set *result, const struct set *source, const struct settings *settings)
{
    struct set_iterator iterator = {.set = source};
    for (struct bytes member; set_next(&iterator, &member);) set_add(result, member, settings);
}

static void intersect(struct operands *operands, struct set *result, const struct settings *settings)
{
    struct set_iterator first = start_intersection(operands);
    for (struct bytes member; next_filtered(operands, &first, true, &member);) set_add(result, member, settings);
}

static void unite(struct operands *operands, struct set *result, const struct settings *settings)
{
    for (size_t i = 0; i < operands->count; i++) add_all(result, operands->sets[i], settings);
}

/* Looking each member of the first set up in all others is quadratic when there are many small ones. */
static bool filtering_is_cheaper(const struct operands *operands)
{
    size_t total = 0;

    for (size_t i = 0; i < operands->count; i++) total += set_count(operands->sets[i]);
    /* A lookup costs about half of what adding or removing does. */
    return set_count(operands->sets[0]) * (operands->count - 1) / 2 <= total;
}

static void subtract(struct operands *operands, struct set *result, const struct settings *settings)
{
    struct bytes member;

    if (filtering_is_cheaper(operands)) {
        struct set_iterator first = {.set = operands->sets[0]};
        while (next_filtered(operands, &first, false, &member)) set_add(result, member, settings);
        return;
    }
    add_all(result, operands->sets[0], settings);
    for (size_t i = 1; i < operands->count && set_count(result); i++) {
        struct set_iterator other = {.set = operands->sets[i]};
        while (set_next(&other, &member)) set_remove(result, member);
    }
}

/* Applies the operation to the keys from `first_index` on. A false result has sent the error. */
static bool compute(struct call *call, int first_index, operation_fn *operation, struct set *result)
{
    struct operands operands;

    if (!operands_read(&operands, call, first_index, (size_t)(call->argc - first_index))) return false;
    operation(&operands, result, call->settings);
    operands_free(&operands);
    return true;
}

static void reply_result(struct call *call, operation_fn *operation)
{
    struct set result = {0};

    if (!compute(call, 1, operation, &result)) return;
    reply_members(call, &result);
    set_free(&result);
}

static void store_result(struct call *call, operation_fn *operation)
{
    struct bytes key = call->argv[1];
    struct set result = {0};

    if (!compute(call, 2, operation, &result)) return;

    size_t count = set_count(&result);
    struct entry *old = key_edit(call, key);
    if (count) {
        *(struct set *)entry_object(key_create(call, key, old, TYPE_SET)) = result;
        call_changed(call, key, NOTIFY_SET, call->command->name);
    } else {
        set_free(&result);
        if (old) {
            key_delete(call, old);
            call_changed(call, key, NOTIFY_GENERIC, "del");
        }
    }
    reply_integer(call, (int64_t)count);
}

static void cmd_sunion(struct call *call) { reply_result(call, unite); }
static void cmd_sdiff(struct call *call) { reply_result(call, subtract); }
static void cmd_sinterstore(struct call *call) { store_result(call, intersect); }
static void cmd_sunionstore(struct call *call) { store_result(call, unite); }
static void cmd_sdiffstore(struct call *call) { store_result(call, subtract); }

/* An intersection has no repeats to weed out, so it goes straight into the reply. */
static void cmd_sinter(struct call *call)
{
    struct operands operands;

    if (!operands_read(&operands, call, 1, (size_t)call->argc - 1)) return;

    struct set_iterator first = start_intersection(&operands);
    size_t mark = reply_open(call), count = 0;
    for (struct bytes member; next_filtered(&operands, &first, true, &member); count++) reply_bulk(call, member);
    reply_close(call, mark, RESP_SET, count);
    operands_free(&operands);
}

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
    int64_t key_count, limit = 0, count = 0;
    struct operands operands;

    if (!parse_sintercard(call, &key_count, &limit) || !operands_read(&operands, call, 2, (size_t)key_count)) return;

    struct set_iterator first = start_intersection(&operands);
    for (struct bytes member; (!limit || count < limit) && next_filtered(&operands, &first, true, &member);) count++;
    reply_integer(call, count);
    operands_free(&operands);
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
