#include <criterion/criterion.h>
#include <stdio.h>

#include "scripting/engine.h"

enum { MEMORY_LIMIT = 32 << 20, TICKS_BEFORE_STOP = 3 };

static struct engine *engine;
static struct output output;
static int ticks;

/* Replies with whatever RESP its first word holds. */
static const char *echo_resp(UNUSED struct script_host *host, struct bytes *argv, UNUSED int argc)
{
    return argv[0].data;
}

static const char *keep_going(UNUSED struct script_host *host) { return NULL; }
static const char *stop_soon(UNUSED struct script_host *host)
{
    return ++ticks < TICKS_BEFORE_STOP ? NULL : "ERR stopped";
}

static void set_up(void)
{
    engine = engine_create(ENGINE_FOR_EVAL);
    engine_limit_memory(engine, MEMORY_LIMIT);
}

static void tear_down(void)
{
    engine_destroy(engine);
    output_free(&output);
}

TestSuite(engine, .init = set_up, .fini = tear_down, .timeout = 60);

/* Returns the reply in RESP3, or the error's text. */
static const char *run_with(const char *source, const char *(*tick)(struct script_host *))
{
    struct script_host host = {.call = echo_resp, .tick = tick, .version = RESP2};
    struct invocation invocation = {.name = BYTES("test"),
                                    .reply = &(struct resp_writer){.output = &output, .version = RESP3}};

    output.buffer.size = 0;
    ticks = 0;
    invocation.routine = engine_compile(engine, bytes_of(source), &output.buffer);
    if (invocation.routine != NO_ROUTINE) {
        struct script_failure failure = engine_run(engine, &invocation, &host);
        buffer_append(&output.buffer, failure.error);
        engine_forget(engine, invocation.routine);
    }
    buffer_append_char(&output.buffer, '\0');
    return output.buffer.data;
}

static const char *run(const char *source) { return run_with(source, keep_going); }

static void expect_within(const char *source, const char *reply, const char *part)
{
    cr_expect(strstr(reply, part), "%s gave %.200s", source, reply);
}

Test(engine, every_kind_of_reply_survives_a_round_trip_through_lua)
{
    static const char *const replies[] = {
        "+fine\r\n",
        ":-42\r\n",
        "$3\r\na\nb\r\n",
        "_\r\n",
        "#t\r\n",
        "#f\r\n",
        ",1.5\r\n",
        ",-inf\r\n",
        "(123456789012345678901\r\n",
        "=6\r\ntxt:hi\r\n",
        "%1\r\n$1\r\nk\r\n*0\r\n",
        "~1\r\n:7\r\n",
        "*2\r\n-ODD one\r\n*1\r\n:1\r\n",
    };

    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        struct buffer source = {0};

        buffer_append(&source, BYTES("redis.setresp(3) return redis.call('"));
        for (const char *at = replies[i]; *at; at++) buffer_printf(&source, "\\%03d", *at);
        buffer_printf(&source, "')%c", '\0');
        cr_expect_str_eq(run(source.data), replies[i]);
        buffer_free(&source);
    }
}

Test(engine, an_error_names_the_script_and_the_line)
{
    cr_expect_str_eq(run("\nerror('x')"), "ERR user_script:2: x script: test, on @user_script:2.");
    cr_expect_str_eq(run("\n\nredis.call('-BAD news\\r\\n')"), "BAD news script: test, on @user_script:3.");
    cr_expect_str_eq(run("return redis.pcall('-BAD news\\r\\n')"), "BAD news");
}

Test(engine, no_script_can_change_what_the_next_one_sees)
{
    static const char *const attempts[] = {
        "x = 1",
        "function type() end",
        "local a; a, ARGV = 1, 2",
        "local function f() pcall = 1 end f()",
        "do local type end type = 1",
        "type = nil",
        "KEYS = 1",
        "_G.redis = 1",
        "redis.call = 1",
        "string.rep = 1",
        "rawset(_G, 'x', 1)",
        "rawset(math, 'pi', 3)",
        "table.insert(table, 1)",
        "setmetatable(_G, nil)",
        "setmetatable(cjson, {})",
        "getmetatable(_G).__index = 1",
        "getmetatable(_G).__index.x = 1",
        "getmetatable('').__index.rep = 1",
        "getmetatable('').__add = 1",
        "select(2, pairs(bit)).bor = 1",
        "rawget(_G, 'os').clock = 1",
        "loadstring('x = 1')()",
        "for _, t in pairs(_G) do if t == struct then t.pack = 1 end end",
    };

    for (size_t i = 0; i < COUNT_OF(attempts); i++)
        expect_within(attempts[i], run(attempts[i]), "Attempt to modify a readonly table");
}

Test(engine, read_only_tables_can_be_walked)
{
    cr_expect_str_eq(run("return (next(os))"), "$5\r\nclock\r\n");
    cr_expect_str_eq(run("for name in pairs(os) do return name end"), "$5\r\nclock\r\n");
    cr_expect_str_eq(run("return rawget(redis, 'call') == redis.call and getmetatable(redis) == nil"), ":1\r\n");
}

Test(engine, the_host_can_stop_any_endless_script)
{
    static const char *const scripts[] = {
        "while true do end",
        "local function f() return f() end f()",
        "while true do pcall(function() while true do end end) end",
        "local function f() while true do end end while true do xpcall(f, f) end",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "local f = coroutine.wrap(function() while true do coroutine.yield() end end) while true do f() end",
        "coroutine.wrap(function() coroutine.wrap(function() end)() while true do end end)()",
        "coroutine.wrap(function() while true do pcall(coroutine.wrap(function() while true do end end)) end end)()",
        "coroutine.wrap(function() return ('a'):rep(9999):match('.-.-.-.-.-b') end)()",
        "local function f(n) if n > 0 then coroutine.wrap(f)(n - 1) coroutine.wrap(f)(n - 1) end end f(60)",
        "table.sort({1, 2, 3}, function() while true do end end)",
        "return setmetatable({}, {__concat = function() while true do end end}) .. 'x'",
        "local t = {} for i = 1, 60 do t = {t, t} end return t",
    };

    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        expect_within(scripts[i], run_with(scripts[i], stop_soon), "ERR stopped");
        cr_expect_str_eq(run("return 1"), ":1\r\n");
    }
}

Test(engine, a_script_past_a_limit_gets_an_error_and_leaves_no_memory_behind)
{
    static const char *const cases[][2] = {
        {"return string.rep('x', 2^30)", "script-memory-limit"},
        {"local t = {} while true do t = {t, {}, {}, {}} end", "script-memory-limit"},
        {"local s, t = string.rep('x', 2^20), {} for i = 1, 40 do t[i] = s end return t", "reply is larger"},
        {"local t = {} t[1] = t return t", "*1\r\n-ERR reached lua stack limit\r\n"},
        {"local function f() return string.gsub('x', '.', f) end f()", "stack overflow"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_within(cases[i][0], run(cases[i][0]), cases[i][1]);
        cr_expect_lt(engine_memory(engine), MEMORY_LIMIT / 4, "%s", cases[i][0]);
    }
}

Test(engine, garbage_does_not_count_against_the_limit)
{
    static const char *const makers[] = {
        "string.rep('x', 2^18)", "part:upper()",       "table.concat({part, part})", "string.format('%s', part)",
        "part:gsub('^', 'x')",   "cjson.encode(part)", "cmsgpack.pack(part)",        "struct.pack('s', part)",
    };
    char source[256];

    engine_limit_memory(engine, 8 << 20);
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        snprintf(source, sizeof source,
                 "local part, kept = string.rep('x', 2^17), {} for i = 1, 40 do kept[i] = part .. i end "
                 "for i = 1, 40 do local garbage = %s .. i end return 1",
                 makers[i]);
        expect_within(makers[i], run(source), ":1\r\n");
    }
}

Test(engine, a_script_stops_the_collector_only_for_itself)
{
    run("collectgarbage('stop')");
    cr_expect_str_eq(run("for i = 1, 1e5 do local garbage = {} end return gcinfo() < 1000"), ":1\r\n");
}

Test(engine, endless_recursion_is_an_error)
{
    engine_limit_memory(engine, 256 << 20);
    expect_within("recursion", run("local function f() return 1 + f() end f()"), "stack overflow");
    cr_expect_str_eq(run("return 1"), ":1\r\n");
}
