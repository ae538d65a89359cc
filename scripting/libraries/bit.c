/* The lua-bitop package, with one argument checked. */
#include <lua.h>

#include <lua-bitop.h>
#include <math.h>

#include "scripting/libraries/libraries.h"

/* The package negates a negative width, and writes out of bounds if that overflows. */
static int bit_tohex(lua_State *lua)
{
    if (lua_isnumber(lua, 2)) {
        int32_t width = (int32_t)llrint(lua_tonumber(lua, 2));
        lua_pushinteger(lua, MAX(width, -8));
        lua_replace(lua, 2);
    }
    return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

int open_bit(lua_State *lua)
{
    luaopen_bit(lua);
    lua_getfield(lua, -1, "tohex");
    lua_pushcclosure(lua, bit_tohex, 1);
    lua_setfield(lua, -2, "tohex");
    return 1;
}
