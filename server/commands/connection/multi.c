/* MULTI, EXEC and WATCH. The connection queues a transaction (front/transaction.c) and a shard runs it (execute.c). */
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/front/connection.h"
#include "server/node.h"
#include "server/shard/conditions.h"

static void cmd_multi(struct call *call)
{
    struct transaction *transaction = &connection_of(call->client)->transaction;

    if (UNLIKELY(call->argc > 1) && (call->argc > 2 || !arg_is(call, 1, "atomic"))) {
        transaction->has_failed = transaction->is_open;
        reply_arity_error(call);
        return;
    }
    if (transaction->is_open) {
        reply_error(call, "ERR MULTI calls can not be nested");
        return;
    }
    transaction_begin(transaction);
    transaction->is_atomic = call->argc > 1 || call->flags & CALL_ATOMIC;
    reply_ok(call);
}

static void cmd_exec(struct call *call)
{
    struct connection *connection = connection_of(call->client);

    if (connection->transaction.is_open)
        transaction_exec(connection, call);
    else
        reply_error(call, "ERR EXEC without MULTI");
}

/* transaction_exec compares the slots of all keys; the first is enough to tell where the conditions belong. */
static void route_exec(struct node *node, const struct bytes *argv, int argc, struct route *route)
{
    int first = argc > 1 ? conditions_next_key(argv, argc, 0) : 0;
    if (first) route->slot = node_slot_of(node, argv[first]);
}

static void cmd_discard(struct call *call)
{
    struct connection *connection = connection_of(call->client);

    if (!connection->transaction.is_open) {
        reply_error(call, "ERR DISCARD without MULTI");
        return;
    }
    reply_ok(call);
    transaction_discard(connection);
}

static void cmd_watch(struct call *call)
{
    struct connection *connection = connection_of(call->client);

    if (connection->transaction.is_open)
        reply_error(call, "ERR WATCH inside MULTI is not allowed");
    else
        watching_add(connection, call);
}

static void cmd_unwatch(struct call *call)
{
    reply_ok(call);
    watching_end(connection_of(call->client));
}

enum { FLAGS = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_EAGER, QUICK_FLAGS = FLAGS | CMD_FAST | CMD_ALLOW_BUSY };

// clang-format off
static struct command commands[] = {
    {
        .name = "multi", .run = cmd_multi, .arity = -1, .scope = SCOPE_CONNECTION,
        .flags = QUICK_FLAGS | CMD_NEVER_QUEUED, .acl = ACL_TRANSACTION,
        .docs = {.since = "1.2.0", .complexity = "O(1)", .syntax = "[ATOMIC]",
                 .summary = "Starts queueing commands for EXEC. With ATOMIC, an error undoes them all."},
    },
    {
        .name = "exec", .run = cmd_exec, .arity = -1, .scope = SCOPE_CONNECTION, .reroute = route_exec,
        .keys = {.first = 1, .step = 1, .next = conditions_next_key, .use = KEY_RO | KEY_ACCESS},
        .flags = FLAGS | CMD_NO_MANDATORY_KEYS | CMD_SKIP_SLOWLOG | CMD_NEVER_QUEUED, .acl = ACL_TRANSACTION,
        .docs = {.since = "1.2.0", .complexity = "That of the queued commands",
                 .syntax = "[IFEQ key value | IFNE key value | NX key | XX key ...]",
                 .summary = "Runs the queued commands with nothing in between, unless a watch or a condition fails."},
    },
    {
        .name = "discard", .run = cmd_discard, .arity = 1, .scope = SCOPE_CONNECTION,
        .flags = QUICK_FLAGS | CMD_NEVER_QUEUED, .acl = ACL_TRANSACTION,
        .docs = {.since = "2.0.0", .complexity = "O(1)", .summary = "Drops the queued commands and the watches."},
    },
    {
        .name = "watch", .run = cmd_watch, .arity = -2, .scope = SCOPE_CONNECTION, .keys = KEYS_FROM(1, KEY_RO),
        .flags = QUICK_FLAGS | CMD_NEVER_QUEUED, .acl = ACL_TRANSACTION,
        .docs = {.since = "2.2.0", .complexity = "O(1) for each key", .syntax = "key [key ...]",
                 .summary = "Makes the next EXEC fail if one of the keys changes before it."},
    },
    {
        .name = "unwatch", .run = cmd_unwatch, .arity = 1, .scope = SCOPE_CONNECTION,
        .flags = QUICK_FLAGS, .acl = ACL_TRANSACTION,
        .docs = {.since = "2.2.0", .complexity = "O(1) for each key", .summary = "Forgets all watched keys."},
    },
};
// clang-format on
COMMAND_FAMILY("transactions", commands);
