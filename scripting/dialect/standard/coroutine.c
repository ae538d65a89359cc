#include <lualib.h>

#include "scripting/dialect/standard/standard.h"

static int coroutine_running(lua_State *lua)
{
    bool is_main = lua_pushthread(lua);

    if (is_main) lua_pushnil(lua);
    return 1;
}

int open_coroutine(lua_State *lua)
{
    static const char *const unchanged[] = {"create", "resume", "status", "wrap", "yield", NULL};
    static const luaL_Reg own[] = {{"running", coroutine_running}, {NULL, NULL}};

    standard_adapt(lua, luaopen_coroutine, unchanged, own);
    return 1;
}
