/* sandbox.h: keeps one script from changing what the next one sees.
 *
 * Scripts reach the globals and the libraries only through views: empty tables whose metatable reads from the real
 * one and refuses writes. The few functions that bypass metatables are taught about views. */
#pragma once

#include <lua.h>

/* Makes the globals, and every table among them, read-only. Pushes the real table of globals. */
void sandbox_seal(lua_State *lua);

/* Replaces the table on top of the stack with a view of it. */
void sandbox_make_view(lua_State *lua);

/* Makes it an error to read a missing field of the table on top of the stack. */
void sandbox_make_strict(lua_State *lua);

/* Exchanges the table on top of the stack with the one in which scripts find their globals. Raises no error. */
void sandbox_swap_globals(lua_State *lua);
