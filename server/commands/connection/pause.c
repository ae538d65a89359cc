/* CLIENT PAUSE and CLIENT UNPAUSE. */
#include "server/front/pause.h"
#include "net/clock.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/front/client.h"
#include "server/node.h"

static void cmd_client_pause(struct call *call)
{
    /* A long script would keep the pause from settling, and the client from killing it. */
    bool answers_at_once = call->flags & CALL_IN_TRANSACTION || call->node->stalled_workers;
    int64_t timeout_ms, now_us = clock_steady_us();

    if (call->argc > 4) {
        reply_subcommand_syntax_error(call);
    } else if (call->argc == 4 && !arg_is(call, 3, "write") && !arg_is(call, 3, "all")) {
        reply_error(call, "ERR CLIENT PAUSE mode must be WRITE or ALL");
    } else if (arg_timeout_ms(call, 2, &timeout_ms)) {
        struct pause_terms terms = {steady_us_after(now_us, timeout_ms), !arg_is(call, 3, "write")};
        answers_at_once ? reply_ok(call) : client_suspend(call->client);
        pause_begin(call->node, PAUSE_BY_CLIENT, terms, answers_at_once ? NULL : call->client);
    }
}

static void cmd_client_unpause(struct call *call)
{
    pause_end(call->node, PAUSE_BY_CLIENT);
    reply_ok(call);
}

enum { FLAGS = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE };

// clang-format off
static struct command commands[] = {
    {
        .name = "client|pause", .run = cmd_client_pause, .arity = -3, .scope = SCOPE_CONNECTION,
        .flags = FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .syntax = "timeout [WRITE | ALL]",
                 .summary = "Makes writes, or all commands, wait for so many milliseconds."},
    },
    {
        .name = "client|unpause", .run = cmd_client_unpause, .arity = 2, .scope = SCOPE_ANYWHERE,
        .flags = FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "6.2.0", .complexity = "O(N) in the number of paused clients", .summary = "Ends CLIENT PAUSE early."},
    },
};
// clang-format on
COMMAND_FAMILY("connection", commands);
