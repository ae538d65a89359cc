#include "scripting/sandbox.h"

#include "scripting/dialect/globals.h"
#include "scripting/dialect/values.h"

#define READ_ONLY "Attempt to modify a readonly table"

/* A view's metatable has this address as a key, which no script can. */
static const char view_mark;

/* The registry keeps the globals that hold the real libraries under this address. */
static const char direct_globals_key;

static int refuse_write(lua_State *lua) { return luaL_error(lua, READ_ONLY); }

static int refuse_missing(lua_State *lua)
{
    const char *name = lua_isstring(lua, 2) ? lua_tostring(lua, 2) : luaL_typename(lua, 2);

    return luaL_error(lua, "Script attempted to access nonexistent global variable '%s'", name);
}

void sandbox_make_view(lua_State *lua)
{
    lua_newtable(lua);
    lua_createtable(lua, 0, 4);
    lua_rotate(lua, -3, -1);
    lua_setfield(lua, -2, "__index");
    lua_pushcfunction(lua, refuse_write);
    lua_setfield(lua, -2, "__newindex");
    lua_pushboolean(lua, true);
    lua_rawsetp(lua, -2, &view_mark);
    lua_setmetatable(lua, -2);
}

void sandbox_make_strict(lua_State *lua)
{
    lua_createtable(lua, 0, 2);
    lua_pushcfunction(lua, refuse_write);
    lua_setfield(lua, -2, "__newindex");
    lua_pushcfunction(lua, refuse_missing);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
}

void sandbox_set_globals(lua_State *lua, int chunk)
{
    int view = lua_gettop(lua) + 1, guarded = view + 1, direct = view + 2;

    lua_pushglobaltable(lua);
    luaL_getmetafield(lua, view, "__index");
    lua_rawgetp(lua, LUA_REGISTRYINDEX, &direct_globals_key);

    enum globals_use use = globals_use_of(lua, chunk, guarded);
    lua_pushvalue(lua, use == GLOBALS_FIELDS_READ ? direct : use == GLOBALS_READ ? guarded : view);
    lua_setupvalue(lua, chunk, 1);
    lua_pop(lua, 3);
}

/* Guards. Each stands in for a library function that has no upvalues, and keeps it as its own first upvalue. */

static inline bool first_is_view(lua_State *lua)
{
    if (LIKELY(!is_table_with_metatable(lua, 1))) return false;

    lua_getmetatable(lua, 1);
    bool is_view = lua_rawgetp(lua, -1, &view_mark) != LUA_TNIL;
    lua_pop(lua, 2);
    return is_view;
}

static int call_original(lua_State *lua) { return value_at(lua, lua_upvalueindex(1))->function(lua); }

static int guard_write(lua_State *lua)
{
    if (!first_is_view(lua)) return call_original(lua);
    lua_pushliteral(lua, READ_ONLY); /* Redis names no line here. */
    return lua_error(lua);
}

static int guard_read(lua_State *lua)
{
    if (first_is_view(lua)) {
        luaL_getmetafield(lua, 1, "__index");
        lua_replace(lua, 1);
    }
    return call_original(lua);
}

/* The second upvalue is the guarded `next`, so the real table never reaches the script. */
static int guard_pairs(lua_State *lua)
{
    if (!first_is_view(lua)) return call_original(lua);
    lua_pushvalue(lua, lua_upvalueindex(2));
    lua_pushvalue(lua, 1);
    return 2;
}

/* Libraries have no metatable in Redis. The globals have one, for which __metatable gives a stand-in. */
static int guard_getmetatable(lua_State *lua)
{
    if (!first_is_view(lua)) return call_original(lua);
    if (luaL_getmetafield(lua, 1, "__metatable") == LUA_TNIL) lua_pushnil(lua);
    return 1;
}

static void guard(lua_State *lua, const char *library, const char *name, lua_CFunction guard_function)
{
    lua_getglobal(lua, library);
    lua_getfield(lua, -1, name);
    ASSERT(lua_iscfunction(lua, -1) && !lua_getupvalue(lua, -1, 1));
    lua_getglobal(lua, "next");
    lua_pushcclosure(lua, guard_function, 2);
    lua_setfield(lua, -2, name);
    lua_pop(lua, 1);
}

/* Pops a value and a view. For that value, getmetatable will give a read-only {__index = view}. */
static void disguise_metatable(lua_State *lua)
{
    lua_getmetatable(lua, -2);
    lua_createtable(lua, 0, 1);
    lua_pushvalue(lua, -3);
    lua_setfield(lua, -2, "__index");
    sandbox_make_view(lua);
    lua_setfield(lua, -2, "__metatable");
    lua_pop(lua, 3);
}

static void push_guarded_and_direct_globals(lua_State *lua)
{
    enum { DIRECT_ROOM = 128 }; /* With room to spare, few names collide. */
    int guarded = lua_gettop(lua) + 1, direct = guarded + 1;

    lua_pushglobaltable(lua);
    sandbox_make_strict(lua);
    lua_createtable(lua, 0, DIRECT_ROOM);
    for (lua_pushnil(lua); lua_next(lua, guarded); lua_pop(lua, 1)) {
        lua_pushvalue(lua, -2);
        lua_pushvalue(lua, -2);
        lua_rawset(lua, direct);
        if (!lua_istable(lua, -1)) continue;
        lua_pushvalue(lua, -2);
        lua_pushvalue(lua, -2);
        sandbox_make_view(lua);
        lua_rawset(lua, guarded);
    }
    lua_getglobal(lua, "_G");
    lua_setfield(lua, direct, "_G");
    sandbox_make_strict(lua);
    lua_pushvalue(lua, direct);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, &direct_globals_key);
}

void sandbox_seal(lua_State *lua)
{
    guard(lua, "_G", "next", guard_read);
    guard(lua, "_G", "rawget", guard_read);
    guard(lua, "_G", "pairs", guard_pairs);
    guard(lua, "_G", "getmetatable", guard_getmetatable);
    guard(lua, "_G", "setmetatable", guard_write);
    guard(lua, "_G", "rawset", guard_write);
    guard(lua, "table", "insert", guard_write);

    push_guarded_and_direct_globals(lua);

    lua_pushliteral(lua, "");
    lua_getglobal(lua, "string");
    disguise_metatable(lua);
    lua_getglobal(lua, "_G");
    lua_getglobal(lua, "_G");
    disguise_metatable(lua);
    lua_getglobal(lua, "_G");
    lua_rawseti(lua, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
}
