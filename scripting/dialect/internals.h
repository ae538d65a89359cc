/* internals.h: what the dialect needs from behind Lua's public interface.
 *
 * Only internals.c knows Lua 5.4's private symbols and layouts. The build runs self_test/main.c, which fails if
 * the installed Lua no longer fits them. */
#pragma once

#include <lua.h>

/* A numeral that starts like this compiles to one of Lua's integers. Every other one is a double. */
#define INDEX_NUMERAL_PREFIX "0X00"

/* Makes a keyword an ordinary name for the life of the state. */
void internals_unreserve(lua_State *lua, const char *keyword);

/* Pushes one of Lua's integers, which is how tables store whole keys. */
void internals_push_index(lua_State *lua, lua_Integer index);
