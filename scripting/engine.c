#include "scripting/engine.h"

#include "net/memory.h"
#include "scripting/convert.h"
#include "scripting/dialect/dialect.h"
#include "scripting/errors.h"
#include "scripting/redis_table.h"
#include "scripting/sandbox.h"
#include "scripting/state.h"
#include "scripting/ticks.h"

enum { GARBAGE_LEFT_MAX = 4 * 1024 * 1024, ERROR_KEPT_MAX = 4096 };

/* The upvalues of `invoke`. */
enum { GUARDED_GLOBALS = 1, DIRECT_GLOBALS, KEYS_NAME, ARGV_NAME };

static void push_list(lua_State *lua, const struct bytes *items, int count)
{
    lua_createtable(lua, count, 0);
    for (int i = 0; i < count; i++) {
        push_bytes(lua, items[i]);
        pop_element(lua, -2, i + 1);
    }
}

/* Pops the value. */
static void set_global(lua_State *lua, int name)
{
    for (int globals = GUARDED_GLOBALS; globals <= DIRECT_GLOBALS; globals++) {
        push_value(lua, value_at(lua, lua_upvalueindex(name)));
        push_value(lua, value_at(lua, -2));
        lua_rawset(lua, lua_upvalueindex(globals));
    }
    drop(lua, 1);
}

static int invoke(lua_State *lua)
{
    struct engine *engine = engine_of(lua);
    const struct invocation *invocation = lua_touserdata(lua, 1);
    bool as_globals = engine->kind == ENGINE_FOR_EVAL;

    lua_rawgeti(lua, LUA_REGISTRYINDEX, invocation->routine);
    push_list(lua, invocation->keys, invocation->key_count);
    if (as_globals) set_global(lua, KEYS_NAME);
    push_list(lua, invocation->arguments, invocation->argument_count);
    if (as_globals) set_global(lua, ARGV_NAME);

    lua_call(lua, as_globals ? 0 : 2, 1);
    if (type_at(lua, 2) != LUA_TTABLE || !may_have_fields(lua, 2) || !fail_with_table(lua, 2))
        write_reply(lua, invocation->reply);
    return 0;
}

struct engine *engine_create(enum engine_kind kind)
{
    struct engine *engine = mem_zalloc_isolated(sizeof *engine);

    /* Without a limit, nothing here can fail. */
    engine->kind = kind;
    engine->heap.limit = SIZE_MAX;
    lua_State *lua = engine->lua = lua_newstate(heap_reallocate, &engine->heap);
    *(struct engine **)lua_getextraspace(lua) = engine;
    dialect_open(lua);
    push_redis_table(lua, kind);
    lua_setglobal(lua, "redis");

    lua_pushcfunction(lua, fail_with_raised);
    sandbox_seal(lua);
    lua_pushliteral(lua, "KEYS");
    lua_pushliteral(lua, "ARGV");
    lua_pushcclosure(lua, invoke, ARGV_NAME);
    ASSERT(lua_gettop(lua) == SLOT_INVOKE);
    return engine;
}

void engine_destroy(struct engine *engine)
{
    lua_close(engine->lua);
    heap_free_spare(&engine->heap);
    buffer_free(&engine->error_text);
    buffer_free(&engine->error_place);
    mem_free(engine);
}

void engine_limit_memory(struct engine *engine, size_t bytes) { engine->heap.limit = bytes; }

size_t engine_memory(const struct engine *engine) { return engine->heap.used; }

/* The collector only runs while scripts do, so it would leave an idle engine with a large run's garbage. */
static void collect_garbage(lua_State *lua)
{
    for (int globals = GUARDED_GLOBALS; globals <= DIRECT_GLOBALS; globals++) {
        lua_getupvalue(lua, SLOT_INVOKE, globals);
        for (int name = KEYS_NAME; name <= ARGV_NAME; name++) {
            lua_getupvalue(lua, SLOT_INVOKE, name);
            lua_pushnil(lua);
            lua_rawset(lua, -3);
        }
        lua_pop(lua, 1);
    }
    lua_gc(lua, LUA_GCCOLLECT);
}

bool engine_protect(struct engine *engine, struct script_host *host, const void *job)
{
    lua_State *lua = engine->lua;
    size_t used_before = engine->heap.used;

    if (UNLIKELY(engine->error_text.capacity > ERROR_KEPT_MAX)) buffer_free(&engine->error_text);
    engine->host = host;
    engine->stop_error = NULL;
    engine->failure = (struct script_failure){0};
    engine->error_place.size = 0;

    lua_pushlightuserdata(lua, (void *)job);
    lua_State *outer = ticks_begin(host ? lua : NULL);
    int status = lua_pcall(lua, 1, 0, SLOT_ERROR_HANDLER);
    ticks_end(outer);
    if (UNLIKELY(!lua_gc(lua, LUA_GCISRUNNING))) lua_gc(lua, LUA_GCRESTART); /* A script stops it only for itself. */

    if (UNLIKELY(status != LUA_OK)) {
        lua_pop(lua, 1);
        /* These two errors bypass the handler. */
        if (status != LUA_ERRRUN) engine->error_place.size = 0;
        if (status == LUA_ERRMEM) engine->failure.error = BYTES("ERR not enough memory: script-memory-limit reached");
        if (status == LUA_ERRERR) engine->failure.error = BYTES("ERR stack overflow");
    }
    if (UNLIKELY(status == LUA_ERRMEM || engine->heap.used > 2 * used_before + GARBAGE_LEFT_MAX)) collect_garbage(lua);
    return status == LUA_OK;
}

struct script_failure engine_run(struct engine *engine, const struct invocation *invocation, struct script_host *host)
{
    struct output *output = invocation->reply->output;
    size_t reply_start = output->buffer.size;

    lua_pushvalue(engine->lua, SLOT_INVOKE);
    if (LIKELY(engine_protect(engine, host, invocation))) return engine->failure;

    output_truncate(output, reply_start);
    if (engine->error_place.size) {
        buffer_printf(&engine->error_text, " script: %.*s, on %.*s.", (int)invocation->name.size, invocation->name.data,
                      (int)engine->error_place.size, engine->error_place.data);
        engine->failure.error = buffer_bytes(&engine->error_text);
    }
    return engine->failure;
}

void engine_load(lua_State *lua, struct bytes source, const char *chunk_name, const char *context)
{
    if (dialect_load(lua, source, chunk_name) == LUA_OK) return;
    lua_pushfstring(lua, "%s: %s", context, lua_tostring(lua, -1));
    lua_error(lua);
}

struct compilation {
    struct bytes body;
    int routine;
};

static int compile(lua_State *lua)
{
    struct compilation *compilation = lua_touserdata(lua, 1);

    engine_load(lua, compilation->body, "@user_script", "Error compiling script (new function)");
    sandbox_set_globals(lua, lua_gettop(lua));
    compilation->routine = luaL_ref(lua, LUA_REGISTRYINDEX);
    return 0;
}

int engine_compile(struct engine *engine, struct bytes body, struct buffer *error)
{
    struct compilation compilation = {body, NO_ROUTINE};

    lua_pushcfunction(engine->lua, compile);
    if (!engine_protect(engine, NULL, &compilation)) buffer_append(error, engine->failure.error);
    return compilation.routine;
}

void engine_forget(struct engine *engine, int routine) { luaL_unref(engine->lua, LUA_REGISTRYINDEX, routine); }
