/* sandbox.h: keeps one script from changing what the next one sees.
 *
 * Scripts reach the globals and the libraries only through views: empty tables whose metatable reads from the real
 * one and refuses writes. The few functions that bypass metatables are taught about views. */
#pragma once

#include <lua.h>

#include "net/bytes.h"

/* Makes the globals, and every table among them, read-only. Pushes two real tables of globals, to be kept alike:
 * one that holds views of the libraries, and one that holds the libraries themselves. */
void sandbox_seal(lua_State *lua);

/* Replaces the table on top of the stack with a view of it. */
void sandbox_make_view(lua_State *lua);

/* Makes it an error to read or write a missing field of the table on top of the stack. */
void sandbox_make_strict(lua_State *lua);

/* Gives a compiled chunk its globals. Reading through a view takes four times as long, so the chunk gets real tables
 * wherever its code shows that it can neither change them nor pass them on. */
void sandbox_set_globals(lua_State *lua, int chunk);
