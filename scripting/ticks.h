/* ticks.h: gives a running script's host a turn about every millisecond, and stops the script if the host says so.
 *
 * A count hook nearly halves Lua's speed, so scripts run without one. A timer of the thread's own sends SIGALRM, whose
 * handler installs a hook for one instruction; Lua allows that. The timer stops once it finds no script running.
 *
 * Thread: any. Runs may nest, because a host's tick may run another engine. */
#pragma once

#include <lua.h>

/* Takes an engine's main state, or NULL for work that needs no ticks. Pass the result to ticks_end. */
lua_State *ticks_begin(lua_State *lua);
void ticks_end(lua_State *outer);

/* For a thread that is about to end. */
void ticks_leave_thread(void);

/* For C code that may run long. Raises an error if the script must stop. */
void ticks_poll(lua_State *lua);
