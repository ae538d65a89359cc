#include "scripting/sandbox.h"

#include <lauxlib.h>

#include "scripting/dialect/source.h"

/* A view's metatable has this address as a key, which no script can. */
static const char view_mark;

static int refuse_write(lua_State *lua) { return luaL_error(lua, "Attempt to modify a readonly table"); }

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

/* Lua 5.4's compiler knows: it refuses the source if every global that it names is a constant around it. */
static bool may_assign_globals(lua_State *lua, int globals, struct bytes source)
{
    source_push_translation(lua, source);
    lua_pushliteral(lua, "local KEYS <const>, ARGV <const>");
    for (lua_pushnil(lua); lua_next(lua, globals); lua_pop(lua, 1)) {
        const char *name = lua_tostring(lua, -2);

        if (!memmem(source.data, source.size, name, strlen(name))) continue;
        lua_pushfstring(lua, "%s, %s <const>", lua_tostring(lua, -3), name);
        lua_replace(lua, -4);
    }
    lua_pushliteral(lua, " = ...;");
    lua_rotate(lua, -3, -1);
    lua_concat(lua, 3);

    size_t size;
    const char *text = lua_tolstring(lua, -1, &size);
    int status = luaL_loadbufferx(lua, text, size, "=probe", "t");
    lua_pop(lua, 2);
    return status != LUA_OK;
}

void sandbox_push_globals_for(lua_State *lua, struct bytes source)
{
    lua_pushglobaltable(lua);
    luaL_getmetafield(lua, -1, "__index");
    lua_remove(lua, may_assign_globals(lua, lua_gettop(lua), source) ? -1 : -2);
}

/* Guards. Each stands in for a library function that has no upvalues, and keeps it as its own first upvalue. */

static bool first_is_view(lua_State *lua)
{
    if (LIKELY(!lua_getmetatable(lua, 1))) return false;

    bool is_view = lua_rawgetp(lua, -1, &view_mark) != LUA_TNIL;
    lua_pop(lua, 2);
    return is_view;
}

static int call_original(lua_State *lua) { return lua_tocfunction(lua, lua_upvalueindex(1))(lua); }

static int guard_write(lua_State *lua) { return first_is_view(lua) ? refuse_write(lua) : call_original(lua); }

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

void sandbox_seal(lua_State *lua)
{
    guard(lua, "_G", "next", guard_read);
    guard(lua, "_G", "rawget", guard_read);
    guard(lua, "_G", "pairs", guard_pairs);
    guard(lua, "_G", "getmetatable", guard_getmetatable);
    guard(lua, "_G", "setmetatable", guard_write);
    guard(lua, "_G", "rawset", guard_write);
    guard(lua, "table", "insert", guard_write);

    lua_pushglobaltable(lua);
    int globals = lua_gettop(lua);
    for (lua_pushnil(lua); lua_next(lua, globals); lua_pop(lua, 1)) {
        if (!lua_istable(lua, -1)) continue;
        lua_pushvalue(lua, -2);
        lua_pushvalue(lua, -2);
        sandbox_make_view(lua);
        lua_rawset(lua, globals);
    }
    sandbox_make_strict(lua);

    lua_pushliteral(lua, "");
    lua_getglobal(lua, "string");
    disguise_metatable(lua);
    lua_getglobal(lua, "_G");
    lua_getglobal(lua, "_G");
    disguise_metatable(lua);
    lua_getglobal(lua, "_G");
    lua_rawseti(lua, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
}
