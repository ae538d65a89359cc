/* SLOWLOG and MONITOR, which show the commands that clients send. */
#include "server/admin/slowlog.h"
#include "server/admin/monitor.h"
#include "server/commands/reply.h"
#include "server/node.h"

static void cmd_slowlog_get(struct call *call) { history_reply(call->node->slowlog, call, slowlog_reply_entry); }

static void cmd_slowlog_len(struct call *call) { reply_integer(call, (int64_t)history_length(call->node->slowlog)); }

static void cmd_slowlog_reset(struct call *call)
{
    history_reset(call->node->slowlog);
    reply_ok(call);
}

static void cmd_monitor(struct call *call)
{
    if (call->flags & CALL_IN_TRANSACTION) {
        reply_error(call, "ERR MONITOR isn't allowed for DENY BLOCKING client");
        return;
    }
    monitor_join(call->client);
    reply_ok(call);
}

enum { FLAGS = CMD_ADMIN | CMD_LOADING | CMD_STALE };

// clang-format off
static struct command commands[] = {
    {
        .name = "slowlog", .arity = -2,
        .docs = {.since = "2.2.12", .summary = "Shows the commands that took longer than slowlog-log-slower-than."},
    },
    {
        .name = "slowlog|get", .run = cmd_slowlog_get, .arity = -2, .scope = SCOPE_ANYWHERE, .flags = FLAGS,
        .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_NODES,
        .docs = {.since = "2.2.12", .complexity = "O(N) for N entries returned", .syntax = "[count]",
                 .summary = "Returns the latest slow commands, newest first: 10 by default, all for -1."},
    },
    {
        .name = "slowlog|len", .run = cmd_slowlog_len, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = FLAGS,
        .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_NODES | TIP_JOIN_BY_SUM,
        .docs = {.since = "2.2.12", .complexity = "O(1)", .summary = "Counts the slow commands on record."},
    },
    {
        .name = "slowlog|reset", .run = cmd_slowlog_reset, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = FLAGS,
        .tips = TIP_ASK_ALL_NODES | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "2.2.12", .complexity = "O(N) for N entries", .summary = "Forgets the slow commands on record."},
    },
    HELP_ROW("slowlog", "6.2.0", 0),
    {
        .name = "monitor", .run = cmd_monitor, .arity = 1, .scope = SCOPE_CONNECTION, .flags = FLAGS | CMD_NOSCRIPT,
        .docs = {.since = "1.0.0", .complexity = "O(1), and then a line for each command",
                 .summary = "Shows every command that the node runs from now on. This slows the node down."},
    },
};
// clang-format on
COMMAND_FAMILY("server", commands);
