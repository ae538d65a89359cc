/* sandbox.h: keeps one script from changing what the next one sees.
 *
 * Scripts reach the globals and the libraries only through views: empty tables whose metatable reads from the real
 * one and refuses writes. The few functions that bypass metatables are taught about views. */
#pragma once

#include <lua.h>

#include "net/bytes.h"

/* Makes the globals, and every table among them, read-only. Pushes the real table of globals. */
void sandbox_seal(lua_State *lua);

/* Replaces the table on top of the stack with a view of it. */
void sandbox_make_view(lua_State *lua);

/* Makes it an error to read or write a missing field of the table on top of the stack. */
void sandbox_make_strict(lua_State *lua);

/* Pushes the table in which code with this source should find its globals. Reading through a view takes four times
 * as long, so code that assigns to no existing global gets the real table, which it has no way to name. */
void sandbox_push_globals_for(lua_State *lua, struct bytes source);
