/* LOLWUT, by custom a small piece of generated art and the server's version. This one draws slots: each cell is a
 * stroke that leans by the hash slot of its coordinates. */
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/node.h"

enum { COLUMNS = 64, ROWS = 12 };

static void cmd_lolwut(struct call *call)
{
    int64_t version = 0;
    struct buffer text = {0};

    if (call->argc > 2 && arg_is(call, 1, "version") && !arg_i64(call, 2, &version)) return;
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            char key[] = {(char)version, (char)(row * column), (char)(row + column)};
            buffer_append_char(&text, key_slot((struct bytes){key, sizeof key}) % 3 % 2 ? '/' : '\\');
        }
        buffer_append_char(&text, '\n');
    }
    buffer_printf(&text, "slotd " SLOTD_VERSION ", for clients of Redis ver. " REDIS_VERSION "\n");
    reply_verbatim(call, buffer_bytes(&text));
    buffer_free(&text);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "lolwut", .run = cmd_lolwut, .arity = -1, .scope = SCOPE_ANYWHERE, .flags = CMD_READONLY | CMD_FAST,
        .docs = {.since = "5.0.0", .complexity = "O(1)", .syntax = "[VERSION version]",
                 .summary = "Draws a maze out of hash slots, and gives the server's version."},
    },
};
// clang-format on
COMMAND_FAMILY("server", commands);
