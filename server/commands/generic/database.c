/* The commands that take a database as a whole. */
#include "server/commands/arguments.h"
#include "server/commands/generic/lone_shard.h"
#include "server/commands/reply.h"
#include "server/messaging/tracking.h"
#include "server/migration/transit.h"
#include "server/node.h"
#include "server/shard/execute.h"
#include "server/shard/gate.h"

static void cmd_dbsize(struct call *call) { reply_integer(call, node_key_count(call)); }

static void flush(struct call *call, int first_database, int database_count)
{
    bool at_once = arg_is(call, 1, "sync");
    struct call on_each = *call;

    if (call->argc > 2 || (call->argc == 2 && !at_once && !arg_is(call, 1, "async"))) {
        reply_error(call, ERR_SYNTAX);
        return;
    }
    for (unsigned shard = 0; shard < call->node->map.shard_count; shard++) {
        call_move_to_slot(&on_each, (int)shard);
        for (int i = 0; i < database_count; i++) {
            call_select(&on_each, first_database + i);
            database_flush(&on_each, at_once);
        }
    }
    transit_spoil(call->node, "the keys were flushed");
    tracking_invalidate_all(call);
    call->changed = true;
    reply_ok(call);
}

static void cmd_flushdb(struct call *call) { flush(call, call->database_index, 1); }
static void cmd_flushall(struct call *call) { flush(call, 0, call->node->database_count); }

static bool parse_swap(struct call *call, int *one, int *other)
{
    if (call->node->is_clustered) return reply_error(call, "ERR SWAPDB is not allowed in cluster mode");
    return arg_i64_between(call, 1, INT32_MIN, INT32_MAX, "ERR invalid first DB index", &(int64_t){0}) &&
           arg_i64_between(call, 2, INT32_MIN, INT32_MAX, "ERR invalid second DB index", &(int64_t){0}) &&
           arg_database(call, 1, one) && arg_database(call, 2, other);
}

static void cmd_swapdb(struct call *call)
{
    int one = 0, other = 0;

    if (!parse_swap(call, &one, &other)) return;
    database_swap(call, one, other);
    if (one != other) tracking_invalidate_all(call);
    reply_ok(call);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "dbsize", .run = cmd_dbsize, .arity = 1, .scope = SCOPE_NODE, .reroute = route_to_lone_shard,
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_KEYSPACE, .tips = TIP_ASK_ALL_SHARDS | TIP_JOIN_BY_SUM,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .summary = "Counts the keys in the database."},
    },
    {
        .name = "flushdb", .run = cmd_flushdb, .arity = -1, .scope = SCOPE_NODE, .flags = CMD_WRITE, .acl = ACL_KEYSPACE | ACL_DANGEROUS,
        .tips = TIP_ASK_ALL_SHARDS | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "1.0.0", .complexity = "O(1); O(N) in the number of keys with SYNC", .syntax = "[ASYNC | SYNC]",
                 .summary = "Deletes every key of the database. Memory is freed in the background, unless with SYNC."},
    },
    {
        .name = "flushall", .run = cmd_flushall, .arity = -1, .scope = SCOPE_NODE, .flags = CMD_WRITE, .acl = ACL_KEYSPACE | ACL_DANGEROUS,
        .tips = TIP_ASK_ALL_SHARDS | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "1.0.0", .complexity = "O(1); O(N) in the number of keys with SYNC", .syntax = "[ASYNC | SYNC]",
                 .summary = "Deletes every key of every database."},
    },
    {
        .name = "swapdb", .run = cmd_swapdb, .arity = 3, .scope = SCOPE_NODE,
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_KEYSPACE | ACL_DANGEROUS,
        .docs = {.since = "4.0.0", .complexity = "O(N) in the watched and awaited keys", .syntax = "index1 index2",
                 .summary = "Exchanges the keys of two databases."},
    },
};
// clang-format on
COMMAND_FAMILY("server", commands);
