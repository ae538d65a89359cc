#include <lualib.h>

#include "scripting/dialect/pace.h"
#include "scripting/dialect/standard/standard.h"

static int string_char(lua_State *lua)
{
    int count = lua_gettop(lua);
    luaL_Buffer result;
    char *to = luaL_buffinitsize(lua, &result, (size_t)count);

    for (int i = 1; i <= count; i++) {
        lua_Integer code = check_int(lua, i);
        luaL_argcheck(lua, code >= 0 && code <= UINT8_MAX, i, "invalid value");
        to[i - 1] = (char)code;
    }
    luaL_pushresultsize(&result, (size_t)count);
    return 1;
}

static int string_rep(lua_State *lua)
{
    struct bytes piece = check_bytes(lua, 1);
    lua_Integer count = check_int(lua, 2);
    size_t size = piece.size * (size_t)MAX(count, 0);
    struct pace pace = {.lua = lua};
    luaL_Buffer result;
    char *to = luaL_buffinitsize(lua, &result, size);

    if (size) bytes_copy(to, piece);
    for (size_t filled = piece.size; filled < size; filled *= 2) memcpy(to + filled, to, MIN(filled, size - filled));
    luaL_pushresultsize(&result, size);
    pace_add(&pace, size / 16);
    return 1;
}

int open_string(lua_State *lua)
{
    static const char *const unchanged[] = {"byte", "dump", "len", "lower", "reverse", "sub", "upper", NULL};
    static const luaL_Reg own[] = {
        {"char", string_char},    {"find", string_find},     {"format", string_format},
        {"gfind", string_gmatch}, {"gmatch", string_gmatch}, {"gsub", string_gsub},
        {"match", string_match},  {"rep", string_rep},       {NULL, NULL},
    };

    standard_adapt(lua, luaopen_string, unchanged, own);

    /* The metatable of strings loses the arithmetic of 5.4. */
    lua_pushliteral(lua, "");
    lua_createtable(lua, 0, 1);
    lua_pushvalue(lua, -3);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
    lua_pop(lua, 1);
    return 1;
}
