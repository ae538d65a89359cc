#include "scripting/dialect/standard/standard.h"

static bool is_listed(const char *name, const char *const list[])
{
    while (*list && strcmp(*list, name) != 0) list++;
    return *list;
}

void standard_adapt(lua_State *lua, lua_CFunction open, const char *const unchanged[], const luaL_Reg own[])
{
    lua_pushcfunction(lua, open);
    lua_call(lua, 0, 1);
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        const char *name = lua_tostring(lua, -2);

        if (is_listed(name, unchanged)) continue;
        lua_pushnil(lua);
        lua_setfield(lua, -4, name);
    }
    luaL_setfuncs(lua, own, 0);
}
