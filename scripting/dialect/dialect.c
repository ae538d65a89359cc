#include "scripting/dialect/dialect.h"

#include <lua-bitop.h>
#include <lua-cjson.h>
#include <lualib.h>

void dialect_open(lua_State *lua)
{
    static const luaL_Reg libraries[] = {
        {"_G", luaopen_base},   {"coroutine", luaopen_coroutine}, {"table", luaopen_table}, {"string", luaopen_string},
        {"math", luaopen_math}, {"cjson", luaopen_cjson},         {"bit", luaopen_bit},
    };
    static const char *const withheld[] = {"dofile", "loadfile", "load", "print", "warn"};

    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        luaL_requiref(lua, libraries[i].name, libraries[i].func, true);
        lua_pop(lua, 1);
    }
    for (size_t i = 0; i < COUNT_OF(withheld); i++) {
        lua_pushnil(lua);
        lua_setglobal(lua, withheld[i]);
    }
    (void)luaL_dostring(lua, "unpack = table.unpack");
}

int dialect_load(lua_State *lua, struct bytes source, const char *chunk_name)
{
    return luaL_loadbufferx(lua, source.data, source.size, chunk_name, "t");
}
