/* As in 5.1, these functions ignore metamethods and tolerate positions outside the list. */
#include "scripting/dialect/pace.h"
#include "scripting/dialect/standard/standard.h"

static lua_Integer check_list(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    return (int)lua_rawlen(lua, 1);
}

static void move_element(struct pace *pace, lua_Integer from, lua_Integer to)
{
    lua_rawgeti(pace->lua, 1, from);
    lua_rawseti(pace->lua, 1, to);
    pace_add(pace, 1);
}

static int table_insert(lua_State *lua)
{
    lua_Integer end = check_list(lua) + 1, position = end;
    struct pace pace = {.lua = lua};
    int count = lua_gettop(lua);

    if (count != 2 && count != 3) RAISE(lua, "wrong number of arguments to 'insert'");
    if (count == 3) position = check_int(lua, 2);
    for (lua_Integer i = end; i > position; i--) move_element(&pace, i - 1, i);
    lua_rawseti(lua, 1, position);
    return 0;
}

static int table_remove(lua_State *lua)
{
    lua_Integer last = check_list(lua), position = optional_int(lua, 2, last);
    struct pace pace = {.lua = lua};

    if (position < 1 || position > last) return 0;
    lua_rawgeti(lua, 1, position);
    for (lua_Integer i = position; i < last; i++) move_element(&pace, i + 1, i);
    lua_pushnil(lua);
    lua_rawseti(lua, 1, last);
    return 1;
}

static int table_concat(lua_State *lua)
{
    struct bytes separator = luaL_opt(lua, check_bytes, 2, BYTES(""));
    lua_Integer size = check_list(lua), first = optional_int(lua, 3, 1), last = optional_int(lua, 4, size);
    luaL_Buffer joined;

    luaL_buffinit(lua, &joined);
    for (lua_Integer i = first; i <= last; i++) {
        int type = lua_rawgeti(lua, 1, i);
        if (type != LUA_TSTRING && type != LUA_TNUMBER)
            RAISE(lua, "invalid value (%s) at index %d in table for 'concat'", lua_typename(lua, type), (int)i);
        luaL_addvalue(&joined);
        if (i < last) add_bytes(&joined, separator);
    }
    luaL_pushresult(&joined);
    return 1;
}

static int table_getn(lua_State *lua)
{
    lua_pushinteger(lua, check_list(lua));
    return 1;
}

static int table_setn(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    return luaL_error(lua, "'setn' is obsolete");
}

static int table_maxn(lua_State *lua)
{
    double largest = 0;

    luaL_checktype(lua, 1, LUA_TTABLE);
    for (lua_pushnil(lua); lua_next(lua, 1); lua_pop(lua, 1))
        if (lua_type(lua, -2) == LUA_TNUMBER) largest = MAX(largest, lua_tonumber(lua, -2));
    lua_pushnumber(lua, largest);
    return 1;
}

/* Passes the key and value on top to the visitor. Leaves its result and returns true if that ends the walk. */
static bool visit(struct pace *pace)
{
    lua_State *lua = pace->lua;

    pace_add(pace, 100);
    lua_pushvalue(lua, 2);
    lua_insert(lua, -3);
    lua_call(lua, 2, 1);
    if (!lua_isnil(lua, -1)) return true;
    lua_pop(lua, 1);
    return false;
}

static int table_foreach(lua_State *lua)
{
    struct pace pace = {.lua = lua};

    luaL_checktype(lua, 1, LUA_TTABLE);
    luaL_checktype(lua, 2, LUA_TFUNCTION);
    for (lua_pushnil(lua); lua_next(lua, 1);) {
        lua_isinteger(lua, -2) ? lua_pushnumber(lua, lua_tonumber(lua, -2)) : lua_pushvalue(lua, -2);
        lua_insert(lua, -2);
        if (visit(&pace)) return 1;
    }
    return 0;
}

static int table_foreachi(lua_State *lua)
{
    struct pace pace = {.lua = lua};
    lua_Integer size = check_list(lua);

    luaL_checktype(lua, 2, LUA_TFUNCTION);
    for (lua_Integer i = 1; i <= size; i++) {
        lua_pushinteger(lua, i);
        lua_rawgeti(lua, 1, i);
        if (visit(&pace)) return 1;
    }
    return 0;
}

int open_table(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"concat", table_concat},     {"foreach", table_foreach},
        {"foreachi", table_foreachi}, {"getn", table_getn},
        {"insert", table_insert},     {"maxn", table_maxn},
        {"remove", table_remove},     {"setn", table_setn},
        {"sort", table_sort},         {NULL, NULL},
    };

    luaL_newlib(lua, functions);
    return 1;
}
