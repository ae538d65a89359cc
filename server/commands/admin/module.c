/* MODULE LIST, which tools send to learn what a server has. slotd loads no modules. */
#include "server/commands/reply.h"

static void cmd_module_list(struct call *call) { reply_array(call, 0); }

// clang-format off
static struct command commands[] = {
    {
        .name = "module", .arity = -2,
        .docs = {.since = "4.0.0", .summary = "Shows that no module is loaded."},
    },
    {
        .name = "module|list", .run = cmd_module_list, .arity = 2, .scope = SCOPE_ANYWHERE,
        .flags = CMD_ADMIN | CMD_NOSCRIPT, .tips = TIP_RANDOM_ORDER,
        .docs = {.since = "4.0.0", .complexity = "O(1)", .summary = "Returns an empty list: slotd cannot load modules."},
    },
    HELP_ROW("module", "5.0.0", 0),
};
// clang-format on
COMMAND_FAMILY("server", commands);
