/* As in 5.1, these functions ignore metamethods and tolerate positions outside the list. */
#include "scripting/dialect/pace.h"
#include "scripting/dialect/standard/standard.h"

static lua_Integer check_list(lua_State *lua)
{
    check_table(lua, 1);
    return (int)lua_rawlen(lua, 1);
}

/* Moves the elements from `first` to `last` by one place: up if `step` is 1, down if it is -1. */
static void shift(lua_State *lua, lua_Integer first, lua_Integer last, int step)
{
    struct lua_table *table = check_table(lua, 1);
    struct pace pace = {.lua = lua};

    while (first <= last) {
        if (is_in_array(table, MIN(first, first + step)) && is_in_array(table, MAX(last, last + step))) {
            size_t count = (size_t)(last - first + 1);
            memmove(&table->array[first + step - 1], &table->array[first - 1], count * sizeof *table->array);
            pace_add(&pace, count);
            return;
        }
        lua_Integer from = step > 0 ? last-- : first++;
        push_element(lua, table, from);
        pop_element(lua, 1, from + step);
        pace_add(&pace, 1);
    }
}

static int table_insert(lua_State *lua)
{
    lua_Integer end = check_list(lua) + 1, position = end;
    int count = stack_size(lua);

    if (count != 2 && count != 3) RAISE(lua, "wrong number of arguments to 'insert'");
    if (count == 3) position = check_int(lua, 2);
    if (position < end) shift(lua, position, end - 1, 1);
    pop_element(lua, 1, position);
    return 0;
}

static int table_remove(lua_State *lua)
{
    lua_Integer last = check_list(lua), position = optional_int(lua, 2, last);

    if (position < 1 || position > last) return 0;
    push_element(lua, check_table(lua, 1), position);
    shift(lua, position + 1, last, -1);
    lua_pushnil(lua);
    pop_element(lua, 1, last);
    return 1;
}

static int table_concat(lua_State *lua)
{
    struct bytes separator = luaL_opt(lua, check_bytes, 2, BYTES(""));
    lua_Integer size = check_list(lua), first = optional_int(lua, 3, 1), last = optional_int(lua, 4, size);
    luaL_Buffer joined;

    luaL_buffinit(lua, &joined);
    for (lua_Integer i = first; i <= last; i++) {
        int type = push_element(lua, check_table(lua, 1), i);

        if (type != LUA_TSTRING && type != LUA_TNUMBER)
            RAISE(lua, "invalid value (%s) at index %d in table for 'concat'", lua_typename(lua, type), (int)i);
        add_top(&joined);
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
    check_table(lua, 1);
    return luaL_error(lua, "'setn' is obsolete");
}

static int table_maxn(lua_State *lua)
{
    double largest = 0;

    check_table(lua, 1);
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

    check_table(lua, 1);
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
