/* globals.h: tells from a chunk's instructions what it may do with its table of globals. */
#pragma once

#include <lua.h>

/* From the least to the most. */
enum globals_use {
    GLOBALS_FIELDS_READ, /* Of a guarded global it only reads fields, as in `math.floor`, so it never has the table. */
    GLOBALS_READ,
    GLOBALS_ASSIGNED,
};

/* `chunk` comes from dialect_load. A global is guarded if it has a metatable in `globals`. Both are absolute indexes.
 * In doubt, the answer is the higher one. */
enum globals_use globals_use_of(lua_State *lua, int chunk, int globals);
