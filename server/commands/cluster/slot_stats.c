/* CLUSTER SLOT-STATS, which finds the slots that hold the most keys or cause the most work. */
#include <stdlib.h>

#include "net/memory.h"
#include "server/admin/slot_usage.h"
#include "server/cluster/routes.h"
#include "server/commands/cluster/common.h"
#include "server/node.h"
#include "server/shard/shard.h"

enum metric { KEY_COUNT, CPU_USEC, BYTES_IN, BYTES_OUT, METRICS };

static const char *const metric_names[] = {"key-count", "cpu-usec", "network-bytes-in", "network-bytes-out"};

struct query {
    int64_t first, last, limit;
    enum metric order;
    int direction; /* 1 ascends, -1 descends, and 0 leaves the slots in their own order. */
};

struct row {
    int64_t rank;
    int slot;
};

static enum metric metric_count(const struct node *node) { return node->slot_usage ? METRICS : KEY_COUNT + 1; }

static int64_t measure(const struct node *node, int slot, enum metric metric)
{
    if (metric == KEY_COUNT)
        return (int64_t)table_count(keyspace_table(&node_shard_of(node, slot)->databases[0].keyspace, slot));

    const struct slot_usage *usage = slot_usage_of(node, slot);
    return metric == CPU_USEC ? usage->cpu_ns / 1000 : metric == BYTES_IN ? usage->input_bytes : usage->output_bytes;
}

static bool parse_range(struct call *call, struct query *query)
{
    if (!arg_slot(call, 3, &query->first) || !arg_slot(call, 4, &query->last)) return false;
    return query->first <= query->last ||
           reply_errorf(call, "ERR Start slot number %ld is greater than end slot number %ld", query->first,
                        query->last);
}

static bool parse_order(struct call *call, struct query *query)
{
    int limits = 0, directions = 0;

    while (query->order < metric_count(call->node) && !arg_is(call, 3, metric_names[query->order])) query->order++;
    if (query->order == metric_count(call->node)) return reply_error(call, "ERR Unrecognized sort metric for ORDERBY.");
    query->direction = -1;
    for (int i = 4; i < call->argc; i++) {
        if (arg_is(call, i, "limit") && i + 1 < call->argc) {
            const char *error = "ERR Limit has to lie in between 1 and 16384 (maximum number of slots).";
            if (!arg_i64_between(call, ++i, 1, SLOT_COUNT, error, &query->limit)) return false;
            limits++;
        } else if (arg_is(call, i, "asc") || arg_is(call, i, "desc")) {
            query->direction = arg_is(call, i, "asc") ? 1 : -1;
            directions++;
        } else {
            return reply_error(call, ERR_SYNTAX);
        }
        if (limits > 1 || directions > 1)
            return reply_error(call, "ERR Multiple filters of the same type are disallowed.");
    }
    return true;
}

static bool parse_query(struct call *call, struct query *query)
{
    if (arg_is(call, 2, "slotsrange") && call->argc == 5) return parse_range(call, query);
    return arg_is(call, 2, "orderby") ? parse_order(call, query) : reply_subcommand_syntax_error(call);
}

static int compare_rows(const void *one, const void *other)
{
    const struct row *a = one, *b = other;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank) : a->slot - b->slot;
}

static void reply_slot(struct call *call, int slot)
{
    reply_array(call, 2);
    reply_integer(call, slot);
    reply_map(call, metric_count(call->node));
    for (enum metric metric = 0; metric < metric_count(call->node); metric++)
        reply_integer_field(call, metric_names[metric], measure(call->node, slot, metric));
}

static void cmd_cluster_slot_stats(struct call *call)
{
    struct query query = {.last = SLOT_COUNT - 1, .limit = SLOT_COUNT};
    if (!check_enabled(call) || !parse_query(call, &query)) return;

    struct row *rows = mem_alloc(SLOT_COUNT * sizeof *rows);
    size_t count = 0;

    for (int slot = (int)query.first; slot <= query.last; slot++)
        if (slot_set_has(&call->node->cluster.routes->present, slot))
            rows[count++] = (struct row){query.direction * measure(call->node, slot, query.order), slot};
    if (query.direction) qsort(rows, count, sizeof *rows, compare_rows);
    count = MIN(count, (size_t)query.limit);
    reply_array(call, count);
    for (size_t i = 0; i < count; i++) reply_slot(call, rows[i].slot);
    mem_free(rows);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "cluster|slot-stats", .run = cmd_cluster_slot_stats, .arity = -4, .scope = SCOPE_NODE,
        .flags = READING_FLAGS, .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_SHARDS,
        .docs = {.since = "8.2.0", .complexity = "O(N log N) in the number of slots",
                 .syntax = "<SLOTSRANGE start-slot end-slot | ORDERBY metric [LIMIT limit] [ASC | DESC]>",
                 .summary = "Returns the keys in each of the node's slots, and the time and traffic that it has cost."},
    },
};
// clang-format on
COMMAND_FAMILY("cluster", commands);
