/* libraries.h: the four libraries that Redis adds to Lua. Each open_ function returns its table. */
#pragma once

#include "scripting/dialect/values.h"

int open_bit(lua_State *lua);
int open_cjson(lua_State *lua);
int open_cmsgpack(lua_State *lua);
int open_struct(lua_State *lua);
