/* redis_table.h: the `redis` global. */
#pragma once

#include <lua.h>

#include "scripting/engine.h"

/* Pushes the table as running code sees it. */
void push_redis_table(lua_State *lua, enum engine_kind kind);

/* Pushes the part of it that a library also has while it loads: the log and the version. */
void push_redis_basics(lua_State *lua);
