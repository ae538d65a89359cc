/* algebra.c: ZUNION, ZINTER, ZDIFF and their kin. */
#include "net/memory.h"
#include "net/real.h"
#include "server/commands/arguments.h"
#include "server/commands/zset/common.h"
#include "server/types/zset/combine.h"

/* The options that a command takes. */
enum { TAKES_WEIGHTS = 1, TAKES_WITHSCORES = 2, TAKES_LIMIT = 4 };

typedef void combine_fn(struct zset_inputs inputs, struct zset_result *result);

struct query {
    struct zset_inputs inputs;
    bool with_scores;
    int64_t limit;
};

static bool read_input(struct call *call, struct bytes key, struct zset_input *input)
{
    const struct entry *entry = key_read(call, key);

    *input = (struct zset_input){.weight = 1};
    if (!entry) return true;
    if (entry->type == TYPE_ZSET)
        input->zset = *(struct zset *)entry_object(entry);
    else if (entry->type == TYPE_SET)
        input->set = *(struct set *)entry_object(entry);
    else
        return reply_error(call, ERR_WRONG_TYPE);
    return true;
}

static bool read_inputs(struct call *call, int count_index, struct zset_inputs *inputs)
{
    int64_t count;

    if (!arg_i64(call, count_index, &count)) return false;
    if (count < 1)
        return reply_errorf(call, "ERR at least 1 input key is needed for '%s' command", call->command->name);
    if (count >= call->argc - count_index) return reply_error(call, ERR_SYNTAX);

    inputs->count = (size_t)count;
    inputs->items = mem_alloc(inputs->count * sizeof *inputs->items);
    for (int i = 0; i < count; i++)
        if (!read_input(call, call->argv[count_index + 1 + i], &inputs->items[i])) return false;
    return true;
}

static bool parse_weights(struct call *call, int index, struct zset_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (!bytes_to_double(call->argv[index++], &inputs->items[i].weight))
            return reply_error(call, "ERR weight value is not a float");
    return true;
}

static bool parse_aggregate(struct call *call, int index, struct zset_inputs *inputs)
{
    static const char *const names[] = {
        [AGGREGATE_SUM] = "sum", [AGGREGATE_MIN] = "min", [AGGREGATE_MAX] = "max", [AGGREGATE_COUNT] = "count"};

    for (inputs->aggregate = 0; inputs->aggregate < COUNT_OF(names); inputs->aggregate++)
        if (arg_is(call, index, names[inputs->aggregate])) return true;
    return reply_error(call, ERR_SYNTAX);
}

/* The caller frees the inputs, whatever the result. */
static bool parse_query(struct call *call, int count_index, unsigned takes, struct query *query)
{
    if (!read_inputs(call, count_index, &query->inputs)) return false;

    int count = (int)query->inputs.count;
    for (int i = count_index + 1 + count; i < call->argc; i++) {
        if (takes & TAKES_WEIGHTS && i + count < call->argc && arg_is(call, i, "weights")) {
            if (!parse_weights(call, i + 1, &query->inputs)) return false;
            i += count;
        } else if (takes & TAKES_WEIGHTS && arg_is(call, i, "aggregate")) {
            if (!parse_aggregate(call, ++i, &query->inputs)) return false;
        } else if (takes & TAKES_WITHSCORES && arg_is(call, i, "withscores")) {
            query->with_scores = true;
        } else if (takes & TAKES_LIMIT && i + 1 < call->argc && arg_is(call, i, "limit")) {
            if (!arg_i64_between(call, ++i, 0, INT64_MAX, "ERR LIMIT can't be negative", &query->limit)) return false;
        } else {
            return reply_error(call, ERR_SYNTAX);
        }
    }
    return true;
}

static void reply_result(struct call *call, const struct zset_result *result, bool with_scores)
{
    enum element_form form = reply_element_array(call, zset_result_count(result), with_scores);
    for (size_t i = 0; i < zset_result_count(result); i++) reply_element(call, zset_result_elements(result)[i], form);
}

static void store_result(struct call *call, const struct query *query, const struct zset_result *result)
{
    struct zset zset = {0};

    zset_build(&zset, zset_result_elements(result), zset_result_count(result), zset_limits_of(call));
    if (query->inputs.aggregate == AGGREGATE_COUNT)
        zset_state_stored(call, call->argv[1], &zset); /* New in Redis 8.8. */
    zset_key_store(call, call->argv[1], zset, call->command->name);
}

static void run(struct call *call, combine_fn *combine, unsigned takes)
{
    bool stores = call->command->flags & CMD_WRITE;
    struct query query = {0};
    struct zset_result result = {0};

    if (parse_query(call, stores ? 2 : 1, stores ? takes : takes | TAKES_WITHSCORES, &query)) {
        combine(query.inputs, &result);
        if (stores)
            store_result(call, &query, &result);
        else
            reply_result(call, &result, query.with_scores);
        zset_result_free(&result);
    }
    mem_free(query.inputs.items);
}

static void cmd_zunion(struct call *call) { run(call, zset_union, TAKES_WEIGHTS); }
static void cmd_zinter(struct call *call) { run(call, zset_intersection, TAKES_WEIGHTS); }
static void cmd_zdiff(struct call *call) { run(call, zset_difference, 0); }

static void cmd_zintercard(struct call *call)
{
    struct query query = {0};

    if (parse_query(call, 1, TAKES_LIMIT, &query))
        reply_integer(call,
                      (int64_t)zset_intersection_count(query.inputs, query.limit ? (size_t)query.limit : SIZE_MAX));
    mem_free(query.inputs.items);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "zunion", .run = cmd_zunion, .arity = -3,
        .keys = KEYS_COUNTED_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
        .docs = {.since = "6.2.0", .complexity = "O(N + M log M) for N elements in and M out",
                 .syntax = "numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | "
                           "COUNT>] [WITHSCORES]",
                 .summary = "Returns the members that are in any of several sets, combining their scores."},
    },
    {
        .name = "zinter", .run = cmd_zinter, .arity = -3,
        .keys = KEYS_COUNTED_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
        .docs = {.since = "6.2.0", .complexity = "O(K N + M log M) for K keys, N in the smallest and M out",
                 .syntax = "numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | "
                           "COUNT>] [WITHSCORES]",
                 .summary = "Returns the members that are in all of several sets, combining their scores."},
    },
    {
        .name = "zdiff", .run = cmd_zdiff, .arity = -3,
        .keys = KEYS_COUNTED_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
        .docs = {.since = "6.2.0", .complexity = "O(N + M log M) for N elements in and M out",
                 .syntax = "numkeys key [key ...] [WITHSCORES]",
                 .summary = "Returns the members of the first set that are in none of the others."},
    },
    {
        .name = "zunionstore", .run = cmd_zunion, .arity = -4,
        .keys = KEY_AT(1, KEY_OW | KEY_UPDATE),
        .more_keys = KEYS_COUNTED_AT(2, KEY_RO | KEY_ACCESS),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SORTEDSET,
        .docs = {.since = "2.0.0", .complexity = "O(N + M log M) for N elements in and M out",
                 .syntax = "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN "
                           "| MAX | COUNT>]",
                 .summary = "Stores the union of several sets as a sorted set."},
    },
    {
        .name = "zinterstore", .run = cmd_zinter, .arity = -4,
        .keys = KEY_AT(1, KEY_OW | KEY_UPDATE),
        .more_keys = KEYS_COUNTED_AT(2, KEY_RO | KEY_ACCESS),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SORTEDSET,
        .docs = {.since = "2.0.0", .complexity = "O(K N + M log M) for K keys, N in the smallest and M out",
                 .syntax = "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN "
                           "| MAX | COUNT>]",
                 .summary = "Stores the intersection of several sets as a sorted set."},
    },
    {
        .name = "zdiffstore", .run = cmd_zdiff, .arity = -4,
        .keys = KEY_AT(1, KEY_OW | KEY_UPDATE),
        .more_keys = KEYS_COUNTED_AT(2, KEY_RO | KEY_ACCESS),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SORTEDSET,
        .docs = {.since = "6.2.0", .complexity = "O(N + M log M) for N elements in and M out",
                 .syntax = "destination numkeys key [key ...]",
                 .summary = "Stores the difference of several sets as a sorted set."},
    },
    {
        .name = "zintercard", .run = cmd_zintercard, .arity = -3,
        .keys = KEYS_COUNTED_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
        .docs = {.since = "7.0.0", .complexity = "O(K N) for K keys and N in the smallest",
                 .syntax = "numkeys key [key ...] [LIMIT limit]",
                 .summary = "Counts the members that are in all of several sets."},
    },
};
// clang-format on
COMMAND_FAMILY("sorted-set", commands);
