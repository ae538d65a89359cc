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
enum { MAIN_STATE_POLLS = true };
#else
enum { MAIN_STATE_POLLS = false };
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
    /* Setting a hook walks the whole stack. Done twice a tick, that would leave a deep recursion no time to run. */
    if (lua_gethookcount(running) != POLLING_INSTRUCTIONS) hook_every(running, 1);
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

    if (lua && (MAIN_STATE_POLLS || engine_of(lua)->debugger)) hook_every(lua, POLLING_INSTRUCTIONS);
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
    if (lua_gethookcount(lua) == 1) hook_every(lua, MAIN_STATE_POLLS || lua != engine->lua ? POLLING_INSTRUCTIONS : 0);
}

WRAP(int, lua_resume, lua_State *coroutine, lua_State *from, int argument_count, int *result_count)
{
    /* With a tick due, poll at once: a tree of short coroutines could otherwise run for ever. */
    if (ticker.running)
        hook_every(coroutine, ticker.due || engine_of(coroutine)->stop_error ? 1 : POLLING_INSTRUCTIONS);
    return __real_lua_resume(coroutine, from, argument_count, result_count);
}
