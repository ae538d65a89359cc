/* SCRIPT DEBUG. The session itself is in server/debugger/. */
#include "server/commands/reply.h"
#include "server/front/client.h"

static void cmd_script_debug(struct call *call)
{
    static const char *const names[] = {[DEBUG_OFF] = "no", [DEBUG_ON_SCRATCH] = "yes", [DEBUG_SYNC] = "sync"};

    if (call->flags & CALL_IN_TRANSACTION) {
        reply_error(call, "ERR SCRIPT DEBUG must be called outside a pipeline");
        return;
    }
    for (size_t mode = 0; mode < COUNT_OF(names); mode++) {
        if (!bytes_is(call->argv[2], names[mode])) continue;
        call->client->debug_mode = (enum debug_mode)mode;
        reply_ok(call);
        return;
    }
    reply_error(call, "ERR Use SCRIPT DEBUG YES/SYNC/NO");
}

// clang-format off
static struct command commands[] = {
    {
        .name = "script|debug", .run = cmd_script_debug, .arity = 3, .scope = SCOPE_CONNECTION,
        .flags = CMD_NOSCRIPT, .acl = ACL_SCRIPTING,
        .docs = {.since = "3.2.0", .complexity = "O(1)", .syntax = "<YES | SYNC | NO>",
                 .summary = "Has the connection's next EVAL or FCALL run in the debugger."},
    },
};
// clang-format on
COMMAND_FAMILY("scripting", commands);
