/* dialect.h: Lua 5.1, as Redis's scripts know it, on the stock Lua 5.4 library.
 *
 * Thread:  that of the state.
 * Numbers: in this program lua_pushinteger pushes a double, lua_tointeger drops a fraction, and a number becomes
 *          text as "%.14g" prints it. `#` still yields Lua's integers, so read numbers with lua_tonumber.
 * Tables:  __gc, __len and __pairs mean nothing on them, as in 5.1.
 * Kills:   a library function that may run for long calls the state's count hook now and then, if one is set. */
#pragma once

#include <lauxlib.h>
#include <lua.h>

#include "net/bytes.h"

/* Opens 5.1's standard library as Redis exposes it, with cjson, cmsgpack, struct and bit, as writable globals.
 * That includes Redis's pcall, which turns an {err = text} error into the text. Nothing in it reaches files,
 * processes, modules or bytecode. Raises an error if memory runs out. */
void dialect_open(lua_State *lua);

/* Like luaL_loadbuffer, for 5.1 source text only, in a state that dialect_open has prepared. Lines keep their numbers.
 */
int dialect_load(lua_State *lua, struct bytes source, const char *chunk_name);
