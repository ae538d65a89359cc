/* internals.h: changes what Lua 5.4 does from within, where 5.1 does otherwise. */
#pragma once

#include <lua.h>

/* A numeral that starts like this compiles to one of Lua's integers. Every other one is a double. */
#define INDEX_NUMERAL_PREFIX "0X00"

/* For a new state. */
void internals_prepare(lua_State *lua);
