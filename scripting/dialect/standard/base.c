#include <ctype.h>
#include <lualib.h>
#include <stdlib.h>

#include "scripting/dialect/dialect.h"
#include "scripting/dialect/pace.h"
#include "scripting/dialect/standard/standard.h"

/* Conversions */

static bool parse_in_base(const char *text, int base, double *number)
{
    char *end;

    *number = (double)strtoul(text, &end, base);
    if (end == text) return false;
    while (isspace((unsigned char)*end)) end++;
    return !*end;
}

static int base_tonumber(lua_State *lua)
{
    lua_Integer base = optional_int(lua, 2, 10);
    int type = type_at(lua, 1);
    double number = 0;
    bool valid = false;

    if (base != 10) {
        const char *text = check_bytes(lua, 1).data;
        luaL_argcheck(lua, base >= 2 && base <= 36, 2, "base out of range");
        valid = parse_in_base(text, (int)base, &number);
    } else if (type == LUA_TSTRING) {
        valid = number_parse(check_bytes(lua, 1).data, &number);
    } else if (type == LUA_TNUMBER) {
        valid = true;
        number = check_number(lua, 1);
    } else {
        luaL_checkany(lua, 1);
    }
    valid ? push_number(lua, number) : lua_pushnil(lua);
    return 1;
}

static int base_tostring(lua_State *lua)
{
    if (to_bytes(lua, 1).data) {
        push_value(lua, value_at(lua, 1));
        return 1;
    }
    luaL_checkany(lua, 1);
    if (luaL_callmeta(lua, 1, "__tostring")) return 1;
    if (lua_isboolean(lua, 1) || lua_isnil(lua, 1))
        luaL_tolstring(lua, 1, NULL);
    else
        lua_pushfstring(lua, "%s: %p", luaL_typename(lua, 1), lua_topointer(lua, 1));
    return 1;
}

/* Tables */

/* Tables hold whole keys as Lua's integers, which a script must not get: they wrap around. */
static int base_next(lua_State *lua)
{
    struct lua_table *table = check_table(lua, 1);
    struct lua_value *key = thread_of(lua)->top;

    push_value(lua, value_at(lua, 2));
    if (key->tag == TAG_REAL && number_is_i64(key->real)) {
        key->integer = number_to_i64(key->real);
        key->tag = TAG_INTEGER;
    }
    if (!luaH_next(lua, table, key)) {
        lua_pushnil(lua);
        return 1;
    }
    thread_of(lua)->top++;
    if (key->tag == TAG_INTEGER) value_set_real(key, (double)key->integer);
    return 2;
}

static int base_pairs(lua_State *lua)
{
    check_table(lua, 1);
    lua_pushcfunction(lua, base_next);
    lua_pushvalue(lua, 1);
    lua_pushnil(lua);
    return 3;
}

static int next_in_list(lua_State *lua)
{
    lua_Integer index = check_int(lua, 2) + 1;
    struct lua_table *table = check_table(lua, 1);

    push_number(lua, (double)index);
    return push_element(lua, table, index) == LUA_TNIL ? 0 : 2;
}

static int base_ipairs(lua_State *lua)
{
    check_table(lua, 1);
    lua_pushcfunction(lua, next_in_list);
    lua_pushvalue(lua, 1);
    lua_pushinteger(lua, 0);
    return 3;
}

static int base_unpack(lua_State *lua)
{
    struct lua_table *table = check_table(lua, 1);
    lua_Integer first = optional_int(lua, 2, 1), last = optional_int(lua, 3, (lua_Integer)lua_rawlen(lua, 1));
    lua_Integer count = MAX(last - first + 1, 0);

    if (count >= INT_MAX || !lua_checkstack(lua, (int)count)) RAISE(lua, "too many results to unpack");
    for (lua_Integer i = first; i <= last; i++) push_element(lua, table, i);
    return (int)count;
}

static void keep_arguments(lua_State *lua, int count)
{
    if (UNLIKELY(stack_size(lua) < count)) luaL_checkany(lua, stack_size(lua) + 1);
    drop(lua, stack_size(lua) - count);
}

static int base_rawget(lua_State *lua)
{
    check_table(lua, 1);
    keep_arguments(lua, 2);
    lua_rawget(lua, 1);
    return 1;
}

static int base_rawset(lua_State *lua)
{
    check_table(lua, 1);
    keep_arguments(lua, 3);
    lua_rawset(lua, 1);
    return 1;
}

static int base_setmetatable(lua_State *lua)
{
    check_table(lua, 1);
    luaL_argcheck(lua, lua_isnil(lua, 2) || lua_istable(lua, 2), 2, "nil or table expected");
    if (luaL_getmetafield(lua, 1, "__metatable")) RAISE(lua, "cannot change a protected metatable");
    lua_settop(lua, 2);
    lua_setmetatable(lua, 1);
    return 1;
}

/* Errors */

static int base_assert(lua_State *lua)
{
    if (LIKELY(lua_toboolean(lua, 1))) return stack_size(lua);
    luaL_checkany(lua, 1);
    RAISE(lua, "%s", luaL_optstring(lua, 2, "assertion failed!"));
}

static int base_error(lua_State *lua)
{
    int level = (int)optional_int(lua, 2, 1);

    lua_settop(lua, 1);
    if (lua_isstring(lua, 1) && level > 0) {
        luaL_where(lua, level);
        lua_insert(lua, 1);
        lua_concat(lua, 2);
    }
    return lua_error(lua);
}

/* Scripts from before Redis 7 expect text from a failed redis.call, which now raises {err = text}. */
static int base_pcall(lua_State *lua)
{
    luaL_checkany(lua, 1);
    bool succeeded = lua_pcall(lua, stack_size(lua) - 1, LUA_MULTRET, 0) == LUA_OK;

    if (!succeeded && lua_istable(lua, 1)) {
        lua_getfield(lua, 1, "err");
        lua_remove(lua, lua_isstring(lua, 2) ? 1 : 2);
    }
    luaL_checkstack(lua, 1, NULL);
    lua_pushboolean(lua, succeeded);
    lua_insert(lua, 1);
    return stack_size(lua);
}

/* The handler runs after the stack has unwound. Run at the place of a kill, it would have hooks off. */
static int base_xpcall(lua_State *lua)
{
    luaL_checkany(lua, 2);
    keep_arguments(lua, 2);
    push_value(lua, value_at(lua, 1));
    bool succeeded = lua_pcall(lua, 0, LUA_MULTRET, 0) == LUA_OK;

    succeeded ? lua_remove(lua, 2) : (void)lua_pcall(lua, 1, 1, 0);
    luaL_checkstack(lua, 1, NULL);
    lua_pushboolean(lua, succeeded);
    lua_replace(lua, 1);
    return stack_size(lua);
}

/* Compiling */

static int load_results(lua_State *lua, int status)
{
    if (status == LUA_OK) return 1;
    lua_pushnil(lua);
    lua_insert(lua, -2);
    return 2;
}

static int base_loadstring(lua_State *lua)
{
    struct bytes source = check_bytes(lua, 1);

    return load_results(lua, dialect_load(lua, source, luaL_optstring(lua, 2, source.data)));
}

static int read_all_pieces(lua_State *lua)
{
    luaL_Buffer source;

    luaL_buffinit(lua, &source);
    for (;;) {
        lua_pushvalue(lua, 1);
        lua_call(lua, 0, 1);
        if (lua_isnil(lua, -1)) break;
        if (!lua_isstring(lua, -1)) RAISE(lua, "reader function must return a string");
        if (!check_bytes(lua, -1).size) break;
        luaL_addvalue(&source);
        pace_run_hook(lua);
    }
    lua_pop(lua, 1);
    luaL_pushresult(&source);
    return 1;
}

static int base_load(lua_State *lua)
{
    const char *chunk_name = luaL_optstring(lua, 2, "=(load)");

    luaL_checktype(lua, 1, LUA_TFUNCTION);
    lua_pushcfunction(lua, read_all_pieces);
    lua_pushvalue(lua, 1);
    int status = lua_pcall(lua, 1, 1, 0);
    return load_results(lua, status == LUA_OK ? dialect_load(lua, check_bytes(lua, -1), chunk_name) : status);
}

/* The collector */

static int base_gcinfo(lua_State *lua)
{
    lua_pushinteger(lua, lua_gc(lua, LUA_GCCOUNT));
    return 1;
}

static int base_collectgarbage(lua_State *lua)
{
    static const char *const names[] = {"stop", "restart", "collect", "count", "step", "setpause", "setstepmul", NULL};
    static const int actions[] = {LUA_GCSTOP, LUA_GCRESTART,  LUA_GCCOLLECT,   LUA_GCCOUNT,
                                  LUA_GCSTEP, LUA_GCSETPAUSE, LUA_GCSETSTEPMUL};
    int action = actions[luaL_checkoption(lua, 1, "collect", names)];
    int result = lua_gc(lua, action, (int)optional_int(lua, 2, 0));

    if (action == LUA_GCSTEP)
        lua_pushboolean(lua, result);
    else
        lua_pushnumber(lua, result + (action == LUA_GCCOUNT ? lua_gc(lua, LUA_GCCOUNTB) / 1024.0 : 0));
    return 1;
}

int open_base(lua_State *lua)
{
    static const char *const unchanged[] = {"getmetatable", "rawequal", "select", "type", NULL};
    static const luaL_Reg own[] = {
        {"assert", base_assert},
        {"collectgarbage", base_collectgarbage},
        {"error", base_error},
        {"gcinfo", base_gcinfo},
        {"ipairs", base_ipairs},
        {"load", base_load},
        {"loadstring", base_loadstring},
        {"next", base_next},
        {"pairs", base_pairs},
        {"pcall", base_pcall},
        {"rawget", base_rawget},
        {"rawset", base_rawset},
        {"setmetatable", base_setmetatable},
        {"tonumber", base_tonumber},
        {"tostring", base_tostring},
        {"unpack", base_unpack},
        {"xpcall", base_xpcall},
        {NULL, NULL},
    };

    standard_adapt(lua, luaopen_base, unchanged, own);
    lua_pushliteral(lua, "Lua 5.1");
    lua_setfield(lua, -2, "_VERSION");
    return 1;
}
