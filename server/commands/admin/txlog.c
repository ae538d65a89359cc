/* TXLOG, which shows why transactions and scripts failed. */
#include "server/admin/txlog.h"
#include "server/commands/reply.h"
#include "server/node.h"

static void cmd_txlog_get(struct call *call) { history_reply(call->node->txlog, call, txlog_reply_entry); }

static void cmd_txlog_len(struct call *call) { reply_integer(call, (int64_t)history_length(call->node->txlog)); }

static void cmd_txlog_reset(struct call *call)
{
    history_reset(call->node->txlog);
    reply_ok(call);
}

#define TXLOG_ROW .scope = SCOPE_ANYWHERE, .flags = CMD_ADMIN | CMD_LOADING | CMD_STALE

// clang-format off
static struct command commands[] = {
    {
        .name = "txlog", .arity = -2,
        .docs = {.since = "7.4.0", .summary = "Shows why transactions and scripts failed."},
    },
    {
        .name = "txlog|get", .run = cmd_txlog_get, .arity = -2, TXLOG_ROW,
        .docs = {.since = "7.4.0", .complexity = "O(N) for N entries returned", .syntax = "[count]",
                 .summary = "Returns the latest failures, newest first: 10 by default, all for -1."},
    },
    {
        .name = "txlog|len", .run = cmd_txlog_len, .arity = 2, TXLOG_ROW,
        .docs = {.since = "7.4.0", .complexity = "O(1)", .summary = "Counts the failures on record."},
    },
    {
        .name = "txlog|reset", .run = cmd_txlog_reset, .arity = 2, TXLOG_ROW,
        .docs = {.since = "7.4.0", .complexity = "O(N) for N entries", .summary = "Forgets the failures on record."},
    },
    HELP_ROW("txlog", "7.4.0", 0),
};
// clang-format on
COMMAND_FAMILY("transactions", commands);
