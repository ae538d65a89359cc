#include <lualib.h>

#include "scripting/dialect/standard/standard.h"

static int fail_with(lua_State *lua, const char *error)
{
    lua_pushstring(lua, error);
    return -1;
}

/* 5.4 has one text for a coroutine that is under way, and 5.1 has two. */
static int fail_to_resume(lua_State *lua, lua_State *coroutine)
{
    lua_Debug activation;

    if (lua_status(coroutine) == LUA_OK && lua_getstack(coroutine, 0, &activation)) {
        drop(coroutine, 1);
        return fail_with(lua, coroutine == lua ? "cannot resume running coroutine" : "cannot resume normal coroutine");
    }
    lua_xmove(coroutine, lua, 1);
    return -1;
}

/* Passes on the `count` values on top. Returns how many results it has pushed, or -1 after pushing an error. */
static inline int resume(lua_State *lua, lua_State *coroutine, int count)
{
    int results;

    if (count && !lua_checkstack(coroutine, count)) {
        drop(lua, count);
        return fail_with(lua, "too many arguments to resume");
    }
    if (count) lua_xmove(lua, coroutine, count);
    int status = lua_resume(coroutine, lua, count, &results);
    if (UNLIKELY(status != LUA_OK && status != LUA_YIELD)) return fail_to_resume(lua, coroutine);
    bool fit = results < LUA_MINSTACK || lua_checkstack(lua, results + 1);
    for (int i = -results; fit && i < 0; i++) push_value(lua, thread_of(coroutine)->top + i);
    drop(coroutine, results);
    return fit ? results : fail_with(lua, "too many results to resume");
}

static int coroutine_resume(lua_State *lua)
{
    luaL_argcheck(lua, type_at(lua, 1) == LUA_TTHREAD, 1, "coroutine expected");
    bool succeeded = resume(lua, value_at(lua, 1)->pointer, stack_size(lua) - 1) >= 0;

    lua_pushboolean(lua, succeeded);
    lua_copy(lua, -1, 1);
    drop(lua, 1);
    return stack_size(lua);
}

static int resume_wrapped(lua_State *lua)
{
    lua_State *coroutine = value_at(lua, lua_upvalueindex(1))->pointer;
    int results = resume(lua, coroutine, stack_size(lua));

    if (LIKELY(results >= 0)) return results;
    if (lua_isstring(lua, -1) && lua_status(coroutine) != LUA_ERRMEM) {
        luaL_where(lua, 1);
        lua_insert(lua, -2);
        lua_concat(lua, 2);
    }
    return lua_error(lua);
}

static int coroutine_wrap(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    lua_State *coroutine = lua_newthread(lua);
    push_value(coroutine, value_at(lua, 1));
    lua_pushcclosure(lua, resume_wrapped, 1);
    return 1;
}

static int coroutine_running(lua_State *lua)
{
    bool is_main = lua_pushthread(lua);

    if (is_main) lua_pushnil(lua);
    return 1;
}

int open_coroutine(lua_State *lua)
{
    static const char *const unchanged[] = {"create", "status", "yield", NULL};
    static const luaL_Reg own[] = {
        {"resume", coroutine_resume}, {"running", coroutine_running}, {"wrap", coroutine_wrap}, {NULL, NULL}};

    standard_adapt(lua, luaopen_coroutine, unchanged, own);
    return 1;
}
