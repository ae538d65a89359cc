/* debugger.h: steps through a script, in the protocol of `redis-cli --ldb`.
 *
 * The user sends commands as requests. Each gets an array of status lines, which goes out when the script next stops.
 *
 * Thread: that of the engine. */
#pragma once

#include <lua.h>

#include "scripting/engine.h"

/* The way to the user. */
struct console {
    /* Takes over the RESP, which answers the last command. */
    void (*send)(struct console *console, struct buffer *resp);
    /* Waits a moment for the next command, which lasts until it is answered. Returns its argc, or 0. */
    int (*receive)(struct console *console, struct bytes **argv);
    bool (*is_closed)(struct console *console);
    int64_t patience_ms; /* A script that runs this long without a stop is stopped. */
};

struct debugger;

/* The engine's next run stops at its first line. `source` is what the engine compiled, and must last. */
struct debugger *debugger_attach(struct engine *engine, struct bytes source, struct console *console);

/* Frees the debugger, and appends its last reply. The script's own reply is to follow that. */
void debugger_detach(struct debugger *debugger, struct buffer *resp);

/* What the engine reports. */
void debugger_on_line(struct debugger *debugger, lua_State *lua, lua_Debug *frame);
void debugger_on_command(struct debugger *debugger, const struct bytes *argv, int argc, const char *reply);
const char *debugger_on_tick(struct debugger *debugger); /* As script_host.tick. */

/* redis.breakpoint and redis.debug, which do nothing in an engine without a debugger. */
int debugger_breakpoint(lua_State *lua);
int debugger_debug(lua_State *lua);
