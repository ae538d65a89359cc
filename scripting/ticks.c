#include "scripting/ticks.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "net/log.h"
#include "scripting/debugger/debugger.h"
#include "scripting/dialect/wrap.h"
#include "scripting/errors.h"
#include "scripting/state.h"

enum { TICK_NS = 1000 * 1000, POLLING_INSTRUCTIONS = 1000 };

/* ThreadSanitizer holds a signal back until the thread next runs code that it has instrumented. */
#ifdef __SANITIZE_THREAD__
enum { SIGNALS_ARE_LATE = true };
#else
enum { SIGNALS_ARE_LATE = false };
#endif

/* Shared between a thread and its own signal handler. */
static _Thread_local struct {
    lua_State *_Atomic running;
    atomic_bool armed, due;
    bool has_timer;
    timer_t timer;
} ticker;

static void on_instruction(lua_State *lua, lua_Debug *activation)
{
    if (activation->event == LUA_HOOKLINE)
        debugger_on_line(engine_of(lua)->debugger, lua, activation);
    else
        ticks_poll(lua);
}

static void hook_every(lua_State *lua, int instructions)
{
    int mask = (instructions ? LUA_MASKCOUNT : 0) | (engine_of(lua)->debugger ? LUA_MASKLINE : 0);

    lua_sethook(lua, on_instruction, mask, instructions);
}

/* How often the hook runs between ticks, or 0 for never. */
static int polling_interval(lua_State *lua)
{
    return SIGNALS_ARE_LATE || engine_of(lua)->debugger ? POLLING_INSTRUCTIONS : 0;
}

static void interrupt(lua_State *lua)
{
    /* Setting a hook walks the whole stack. Done twice a tick, that would leave a deep recursion no time to run. */
    if (lua_gethookcount(lua) != POLLING_INSTRUCTIONS) hook_every(lua, 1);
}

static void arm_timer(void)
{
    ticker.armed = true;
    timer_settime(ticker.timer, 0, &(struct itimerspec){.it_value.tv_nsec = TICK_NS}, NULL);
}

/* Rearms the timer itself, since Lua can miss a hook that arrives just as it drops the last one. */
static void on_alarm(UNUSED int signal)
{
    lua_State *running = ticker.running;
    int interrupted_errno = errno;

    ticker.armed = false;
    if (!running) return;
    ticker.due = true;
    interrupt(running);
    lua_State *coroutine = engine_of(running)->coroutine;
    if (coroutine && coroutine != running) interrupt(coroutine);
    arm_timer();
    errno = interrupted_errno;
}

static void create_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM, ._sigev_un._tid = gettid()};
    struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};

    sigaddset(&action.sa_mask, SIGALRM);
    sigaction(SIGALRM, &action, NULL);
    pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, NULL);
    if (timer_create(CLOCK_MONOTONIC, &event, &ticker.timer)) log_fatal("Cannot create a timer for scripts: %m");
    ticker.has_timer = true;
}

static void set_coroutine(struct engine *engine, lua_State *coroutine)
{
    atomic_store_explicit(&engine->coroutine, coroutine, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
}

static void set_running(lua_State *lua)
{
    atomic_store_explicit(&ticker.running, lua, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (!lua || LIKELY(ticker.armed)) return;
    if (!ticker.has_timer) create_timer();
    arm_timer();
}

lua_State *ticks_begin(lua_State *lua)
{
    lua_State *outer = ticker.running;

    if (lua) set_coroutine(engine_of(lua), NULL);
    if (lua && polling_interval(lua)) hook_every(lua, POLLING_INSTRUCTIONS);
    set_running(lua);
    return outer;
}

void ticks_end(lua_State *outer) { set_running(outer); }

void ticks_leave_thread(void)
{
    if (ticker.has_timer) timer_delete(ticker.timer);
}

void ticks_poll(lua_State *lua)
{
    struct engine *engine = engine_of(lua);

    if (ticker.due && engine->host && !engine->stop_error) {
        engine->stop_error = engine->host->tick(engine->host);
        if (engine->debugger && !engine->stop_error) engine->stop_error = debugger_on_tick(engine->debugger);
        ticker.due = false;
    }
    if (engine->stop_error) {
        /* Raised anew at every instruction, so that no pcall can swallow it. */
        hook_every(lua, 1);
        hook_every(engine->lua, 1);
        raise_error(lua, engine->stop_error);
    }
    if (lua_gethookcount(lua) == 1) hook_every(lua, polling_interval(lua));
}

static inline void switch_to(lua_State *lua)
{
    struct engine *engine = engine_of(lua);

    set_coroutine(engine, lua);
    /* A tick that is due goes along: a tree of short coroutines could otherwise run for ever. */
    if (UNLIKELY(ticker.due || engine->stop_error)) hook_every(lua, 1);
}

WRAP(int, lua_resume, lua_State *coroutine, lua_State *from, int argument_count, int *result_count)
{
    bool has_ticks = ticker.running;

    if (has_ticks && polling_interval(coroutine)) hook_every(coroutine, POLLING_INSTRUCTIONS);
    if (has_ticks) switch_to(coroutine);
    int status = __real_lua_resume(coroutine, from, argument_count, result_count);
    if (has_ticks) switch_to(from);
    return status;
}

/* With no memory for its own error, lua_resume jumps straight to the main state and leaves the coroutine noted. */
WRAP(void, luaE_freethread, lua_State *lua, lua_State *coroutine)
{
    lua_State *running = ticker.running;

    if (running && engine_of(running)->coroutine == coroutine) set_coroutine(engine_of(running), NULL);
    __real_luaE_freethread(lua, coroutine);
}
