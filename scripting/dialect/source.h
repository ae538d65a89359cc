/* source.h: rewrites Lua 5.1 source so that Lua 5.4's compiler reads it as 5.1's would. */
#pragma once

#include <lua.h>

#include "net/bytes.h"

/* Lines keep their numbers, and what is wrong stays wrong, for the compiler to report. */
void source_push_translation(lua_State *lua, struct bytes source);
