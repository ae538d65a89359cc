#include "scripting/dialect/pace.h"

#include <lauxlib.h>

void pace_run_hook(lua_State *lua)
{
    lua_Hook hook = lua_gethook(lua);
    lua_Debug activation = {.event = LUA_HOOKCOUNT, .currentline = -1};

    if (!hook || !(lua_gethookmask(lua) & LUA_MASKCOUNT) || !lua_getstack(lua, 0, &activation)) return;
    luaL_checkstack(lua, LUA_MINSTACK, NULL);
    int top = lua_gettop(lua);
    hook(lua, &activation);
    lua_settop(lua, top);
}
