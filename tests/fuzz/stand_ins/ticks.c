/* Takes the place of scripting/ticks.c, whose signal libFuzzer needs. Here a tick is a number of instructions, and a
 * script that has had enough of them is stopped. */
#include "scripting/ticks.h"

#include "scripting/dialect/wrap.h"
#include "scripting/errors.h"
#include "scripting/state.h"
#include "tests/fuzz/fuzz.h"

enum { TICK_INSTRUCTIONS = 1000, TICKS_MAX = 40 };

static int tick_count;

static void on_instruction(lua_State *lua, UNUSED lua_Debug *activation) { ticks_poll(lua); }

static void hook_every(lua_State *lua, int instructions)
{
    lua_sethook(lua, on_instruction, LUA_MASKCOUNT, instructions);
}

lua_State *ticks_begin(lua_State *lua)
{
    tick_count = 0;
    if (lua) hook_every(lua, TICK_INSTRUCTIONS);
    return NULL;
}

void ticks_end(UNUSED lua_State *outer) {}

void ticks_leave_thread(void) {}

void ticks_poll(lua_State *lua)
{
    struct engine *engine = engine_of(lua);

    if (engine->host && !engine->stop_error) {
        machine_pass_ms(1);
        engine->stop_error = ++tick_count > TICKS_MAX ? "ERR stopped" : engine->host->tick(engine->host);
    }
    if (!engine->stop_error) return;
    hook_every(lua, 1);
    hook_every(engine->lua, 1);
    raise_error(lua, engine->stop_error);
}

/* Each coroutine counts from zero, so a tree of short ones would never come to a tick. */
WRAP(int, lua_resume, lua_State *coroutine, lua_State *from, int argument_count, int *result_count)
{
    hook_every(coroutine, ++tick_count > TICKS_MAX ? 1 : TICK_INSTRUCTIONS);
    return __real_lua_resume(coroutine, from, argument_count, result_count);
}

WRAP(void, luaE_freethread, lua_State *lua, lua_State *coroutine) { __real_luaE_freethread(lua, coroutine); }
