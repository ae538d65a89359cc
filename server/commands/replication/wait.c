/* WAIT and WAITAOF. */
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/node.h"
#include "server/replication/state.h"

static void cmd_wait(struct call *call)
{
    struct wait_terms terms = {0};

    if (call->node->replication->is_replica)
        reply_error(call, "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a "
                          "replica is configured to be writable (which is not the default) writes to replicas are just "
                          "local and are not propagated.");
    else if (arg_i64(call, 1, &terms.replica_count) && arg_timeout_ms(call, 2, &terms.timeout_ms))
        waits_add(call, terms);
}

static void cmd_waitaof(struct call *call)
{
    struct wait_terms terms = {.is_for_disk = true};
    int64_t own_count;

    if (!arg_i64_between(call, 1, 0, 1, NULL, &own_count) ||
        !arg_i64_between(call, 2, 0, INT64_MAX, ERR_NOT_POSITIVE, &terms.replica_count) ||
        !arg_timeout_ms(call, 3, &terms.timeout_ms))
        return;
    terms.needs_own_disk = own_count;
    if (call->node->replication->is_replica)
        reply_error(call, "ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas "
                          "are just local and are not propagated.");
    else if (own_count && !call->settings->appendonly)
        reply_error(call, ERR_NO_LOG_TO_WAIT_FOR);
    else
        waits_add(call, terms);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "wait", .run = cmd_wait, .arity = 3, .scope = SCOPE_CONNECTION, .flags = CMD_BLOCKING, .acl = ACL_CONNECTION,
        .tips = TIP_ASK_ALL_SHARDS | TIP_JOIN_BY_MIN,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .syntax = "numreplicas timeout",
                 .summary = "Waits until so many replicas have the writes made so far, and returns how many do."},
    },
    {
        .name = "waitaof", .run = cmd_waitaof, .arity = 4, .scope = SCOPE_CONNECTION, .flags = CMD_BLOCKING, .acl = ACL_CONNECTION,
        .tips = TIP_ASK_ALL_SHARDS | TIP_JOIN_BY_MIN,
        .docs = {.since = "7.2.0", .complexity = "O(1)", .syntax = "numlocal numreplicas timeout",
                 .summary = "Waits until the writes made so far are on disk, here and on so many replicas."},
    },
};
// clang-format on
COMMAND_FAMILY("generic", commands);
