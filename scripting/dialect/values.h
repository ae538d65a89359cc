/* values.h: Lua strings as bytes, and other small helps for writing library functions. */
#pragma once

#include <lauxlib.h>

#include "net/bytes.h"

static inline struct bytes check_bytes(lua_State *lua, int argument)
{
    struct bytes bytes;

    bytes.data = luaL_checklstring(lua, argument, &bytes.size);
    return bytes;
}

/* 5.1 narrows most integer arguments to an int, which also keeps sums of them from overflowing. */
static inline lua_Integer check_int(lua_State *lua, int argument) { return (int)luaL_checkinteger(lua, argument); }

static inline lua_Integer optional_int(lua_State *lua, int argument, lua_Integer absent)
{
    return luaL_opt(lua, check_int, argument, absent);
}

static inline void add_bytes(luaL_Buffer *buffer, struct bytes bytes)
{
    bytes_copy(luaL_prepbuffsize(buffer, bytes.size), bytes);
    luaL_addsize(buffer, bytes.size);
}

/* luaL_error, for the compiler to know that it does not return. */
#define RAISE(lua, ...) (luaL_error(lua, __VA_ARGS__), __builtin_unreachable())
