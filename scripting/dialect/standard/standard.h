/* standard.h: the standard library of Lua 5.1, as far as Redis exposes it. Each open_ function returns its table. */
#pragma once

#include "scripting/dialect/values.h"

int open_base(lua_State *lua);
int open_coroutine(lua_State *lua);
int open_math(lua_State *lua);
int open_os(lua_State *lua);
int open_string(lua_State *lua);
int open_table(lua_State *lua);

/* Pushes a library of 5.4 with only the `unchanged` names, a list that ends with NULL, and adds `own` to it. */
void standard_adapt(lua_State *lua, lua_CFunction open, const char *const unchanged[], const luaL_Reg own[]);

/* Functions that have files of their own. */
int string_format(lua_State *lua);
int string_find(lua_State *lua);
int string_match(lua_State *lua);
int string_gmatch(lua_State *lua);
int string_gsub(lua_State *lua);
int table_sort(lua_State *lua);
