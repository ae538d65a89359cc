#include "scripting/library.h"

#include <ctype.h>

#include "net/clock.h"
#include "scripting/convert.h"
#include "scripting/errors.h"
#include "scripting/redis_table.h"
#include "scripting/sandbox.h"
#include "scripting/shebang.h"
#include "scripting/state.h"

enum { LOAD_TIME_MAX_US = 500 * 1000 };

struct library_draft {
    struct script_host host;
    struct bytes body;
    struct buffer *code;
    registration_fn *on_function;
    void *context;
    int64_t deadline_us;
    bool compiled;
    size_t function_count;
};

/* Their addresses are keys in the registry. */
static const char taken_names_key, loading_globals_key;

/* Where both forms of redis.register_function leave their arguments on the stack. */
enum { NAME = 1, CALLBACK, DESCRIPTION, ARGUMENT_TABLE };

static unsigned read_flags(lua_State *lua)
{
    unsigned flags = 0;

    if (!lua_istable(lua, -1))
        raise_error(lua, "ERR flags argument to redis.register_function must be a table representing function flags");
    for (int i = 1; lua_rawgeti(lua, -1, i) != LUA_TNIL; i++, lua_pop(lua, 1)) {
        unsigned flag = script_flag_named(to_bytes(lua, -1));
        if (!flag) raise_error(lua, "ERR unknown flag given");
        flags |= flag;
    }
    lua_pop(lua, 1);
    return flags;
}

static void keep_argument(lua_State *lua, int place, bool valid, const char *error)
{
    if (!valid) raise_error(lua, error);
    lua_copy(lua, -1, place);
}

/* Returns the flags. */
static unsigned read_named_arguments(lua_State *lua)
{
    unsigned flags = 0;

    if (!lua_istable(lua, 1))
        raise_error(lua, "ERR calling redis.register_function with a single argument is only applicable to Lua table "
                         "(representing named arguments).");
    lua_settop(lua, ARGUMENT_TABLE);
    lua_rotate(lua, 1, -1);
    for (lua_pushnil(lua); lua_next(lua, ARGUMENT_TABLE); lua_pop(lua, 1)) {
        struct bytes key = lua_type(lua, -2) == LUA_TSTRING ? to_bytes(lua, -2) : BYTES("");

        if (bytes_is(key, "function_name"))
            keep_argument(lua, NAME, lua_isstring(lua, -1),
                          "ERR function_name argument given to redis.register_function must be a string");
        else if (bytes_is(key, "description"))
            keep_argument(lua, DESCRIPTION, lua_isstring(lua, -1),
                          "ERR description argument given to redis.register_function must be a string");
        else if (bytes_is(key, "callback"))
            keep_argument(lua, CALLBACK, lua_isfunction(lua, -1),
                          "ERR callback argument given to redis.register_function must be a function");
        else if (bytes_is(key, "flags"))
            flags = read_flags(lua);
        else
            raise_error(lua, "ERR unknown argument given to redis.register_function");
    }
    if (lua_isnil(lua, NAME)) raise_error(lua, "ERR redis.register_function must get a function name argument");
    if (lua_isnil(lua, CALLBACK)) raise_error(lua, "ERR redis.register_function must get a callback argument");
    return flags;
}

static void check_positional_arguments(lua_State *lua)
{
    if (lua_gettop(lua) != 2) raise_error(lua, "ERR wrong number of arguments to redis.register_function");
    if (!lua_isstring(lua, NAME)) raise_error(lua, "ERR first argument to redis.register_function must be a string");
    if (!lua_isfunction(lua, CALLBACK))
        raise_error(lua, "ERR second argument to redis.register_function must be a function");
}

/* FCALL ignores letter case, so names must differ by more than that. */
static void claim_name(lua_State *lua, struct bytes name)
{
    luaL_Buffer lower;

    if (!is_valid_name(name)) raise_error(lua, ERR_INVALID_NAME);
    if (name.size > FUNCTION_NAME_MAX) raise_error(lua, "ERR Function name is too long");
    lua_rawgetp(lua, LUA_REGISTRYINDEX, &taken_names_key);
    luaL_buffinit(lua, &lower);
    for (size_t i = 0; i < name.size; i++) luaL_addchar(&lower, (char)tolower(name.data[i]));
    luaL_pushresult(&lower);
    lua_pushvalue(lua, -1);
    if (lua_rawget(lua, -3) != LUA_TNIL) raise_error(lua, "ERR Function already exists in the library");
    lua_pop(lua, 1);
    lua_pushboolean(lua, true);
    lua_rawset(lua, -3);
}

static int redis_register_function(lua_State *lua)
{
    struct library_draft *draft = engine_of(lua)->draft;
    struct registration registration = {0};

    if (!draft) raise_error(lua, "ERR redis.register_function can only be called on FUNCTION LOAD command");
    if (lua_gettop(lua) == 1)
        registration.flags = read_named_arguments(lua);
    else
        check_positional_arguments(lua);
    registration.name = to_bytes(lua, NAME);
    registration.description = to_bytes(lua, DESCRIPTION);
    claim_name(lua, registration.name);
    lua_pushvalue(lua, CALLBACK);
    registration.routine = luaL_ref(lua, LUA_REGISTRYINDEX);
    draft->function_count++;
    if (draft->on_function(&registration, draft->context)) return 0;
    luaL_unref(lua, LUA_REGISTRYINDEX, registration.routine);
    raise_error(lua, ERR_LIBRARY_VARIES);
}

static void push_loading_globals(lua_State *lua)
{
    if (lua_rawgetp(lua, LUA_REGISTRYINDEX, &loading_globals_key) != LUA_TNIL) return;
    lua_pop(lua, 1);
    push_redis_basics(lua);
    lua_pushcfunction(lua, redis_register_function);
    lua_setfield(lua, -2, "register_function");
    sandbox_make_strict(lua);
    sandbox_make_view(lua);
    wrap_in_table(lua, "redis");
    sandbox_make_strict(lua);
    sandbox_make_view(lua);
    lua_pushvalue(lua, -1);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, &loading_globals_key);
}

static int append_code(UNUSED lua_State *lua, const void *piece, size_t size, void *code)
{
    buffer_append(code, (struct bytes){piece, size});
    return 0;
}

static void push_chunk(lua_State *lua, struct bytes body, struct buffer *code)
{
    if (code && code->size) {
        if (luaL_loadbufferx(lua, code->data, code->size, "=code", "b") != LUA_OK) lua_error(lua);
        return;
    }
    engine_load(lua, body, "@user_function", "Error compiling function");
    if (code) lua_dump(lua, append_code, code, false);
}

static int compile_and_run(lua_State *lua)
{
    struct library_draft *draft = lua_touserdata(lua, 1);

    push_chunk(lua, draft->body, draft->code);
    draft->compiled = true;
    lua_newtable(lua);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, &taken_names_key);
    draft->deadline_us = clock_steady_us() + LOAD_TIME_MAX_US;

    /* The library's functions share the chunk's one upvalue, through which they all find their globals. */
    int chunk = lua_gettop(lua);
    push_loading_globals(lua);
    lua_setupvalue(lua, chunk, 1);
    lua_pushvalue(lua, chunk);
    lua_call(lua, 0, 0);
    sandbox_set_globals(lua, chunk);
    return 0;
}

static const char *check_deadline(struct script_host *host)
{
    const struct library_draft *draft = CONTAINER_OF(host, struct library_draft, host);

    return draft->compiled && clock_steady_us() > draft->deadline_us ? "ERR FUNCTION LOAD timeout" : NULL;
}

bool library_load(struct engine *engine, struct bytes source, struct buffer *code, registration_fn *on_function,
                  void *context, struct buffer *error)
{
    struct library_draft draft = {.host.tick = check_deadline,
                                  .body = shebang_skip(source),
                                  .code = code,
                                  .on_function = on_function,
                                  .context = context};

    engine->draft = &draft;
    lua_pushcfunction(engine->lua, compile_and_run);
    bool loaded = engine_protect(engine, &draft.host, &draft);
    engine->draft = NULL;

    if (loaded && draft.function_count) return true;
    if (!loaded && draft.compiled) buffer_append(error, BYTES("ERR Error registering functions: "));
    buffer_append(error, loaded ? BYTES("ERR No functions registered") : engine->failure.error);
    return false;
}
