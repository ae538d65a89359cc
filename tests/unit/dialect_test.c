/* What transcripts cannot show: that library calls stay within reach of a kill and within the memory limit. */
#include "scripting/dialect/dialect.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#include "net/random.h"

enum { MEMORY_LIMIT = 4 << 20 };

static lua_State *lua;
static size_t memory_used;

static void *allocate(UNUSED void *context, void *block, size_t old_size, size_t size)
{
    size_t used = memory_used - (block ? old_size : 0) + size;

    if (used > MEMORY_LIMIT) return NULL;
    memory_used = used;
    if (size) return realloc(block, size);
    free(block);
    return NULL;
}

static void open_state(void)
{
    lua = lua_newstate(allocate, NULL);
    dialect_open(lua);
}

static void close_state(void) { lua_close(lua); }

TestSuite(dialect, .init = open_state, .fini = close_state, .timeout = 60);

/* The script's result or error, as text. */
static const char *run(const char *source)
{
    lua_settop(lua, 0);
    if (dialect_load(lua, bytes_of(source), "=test") == LUA_OK) lua_pcall(lua, 0, 1, 0);
    return luaL_tolstring(lua, -1, NULL);
}

static void kill_script(lua_State *running, UNUSED lua_Debug *activation)
{
    lua_sethook(running, kill_script, LUA_MASKCOUNT, 1);
    lua_pushliteral(running, "killed");
    lua_error(running);
}

/* Defines `bomb`: few tables, but 40^15 paths through them. */
#define BOMB "local bomb = {} for i = 1, 15 do local t = {} for j = 1, 40 do t[j] = bomb end bomb = t end "

Test(dialect, a_kill_reaches_into_long_library_calls)
{
    static const char *const scripts[] = {
        "return ('a'):rep(60):find(('a?'):rep(60) .. ('a'):rep(60) .. 'b')",
        "return ('a'):rep(9999):match('.-.-.-.-.-b')",
        "return ('('):rep(1e6):gsub('%b()', '')",
        "for w in ('a'):rep(9999):gmatch('(.*)(.*)%1%2b') do end",
        "table.insert({}, -2^31, 1)",
        "table.sort({('x'):rep(9999):byte(1, -1)})",
        "load(os.clock)",
        "xpcall(function() while true do end end, function() while true do end end) return 'survived'",
        "return setmetatable({}, {__concat = function() while true do end end}) .. 'x'",
        BOMB "return cjson.encode(bomb)",
        BOMB "return cmsgpack.pack(bomb)",
    };

    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        lua_sethook(lua, kill_script, LUA_MASKCOUNT, 100000);
        const char *result = run(scripts[i]);
        cr_expect_str_eq(result, "killed", "%s: %s", scripts[i], result);
    }
}

Test(dialect, library_calls_stay_within_the_memory_limit)
{
    static const char *const scripts[] = {
        BOMB "return cjson.encode(bomb)",
        BOMB "return cmsgpack.pack(bomb)",
        "local json = cjson.new() json.encode_sparse_array(false, 0) return json.encode({[2e9] = 1})",
        "return cjson.decode('[' .. ('[],'):rep(2e5) .. '1]')",
        "return cmsgpack.unpack('\\221\\255\\255\\255\\255' .. ('\\144'):rep(2e5))",
        "return ('x'):rep(2^31 - 1)",
        "local s = ('x'):rep(9999) return s:gsub('.', s)",
        "local s = ('x'):rep(1e6) return struct.pack('sssss', s, s, s, s, s)",
        "error(select(2, loadstring(('f=function(...)end '):rep(6e4))), 0)",
    };

    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        const char *result = run(scripts[i]);
        cr_expect_str_eq(result, "not enough memory", "%s: %s", scripts[i], result);
        cr_expect_str_eq(run("collectgarbage() return gcinfo() < 1000"), "true", "%s", scripts[i]);
    }
}

Test(dialect, nesting_is_bounded)
{
    cr_expect_str_eq(run("return cmsgpack.unpack(('\\145'):rep(1e6))"), "test:1: stack overflow (too much to unpack)");
    cr_expect_str_eq(run("return ('a'):rep(1e5):find(('a?'):rep(1e5))"), "test:1: pattern too complex");
    cr_expect_str_eq(run("cjson.decode_max_depth(1e9) return cjson.decode(('['):rep(1e6))"),
                     "test:1: Found too many nested data structures (4095) at character 4095");
    cr_expect_str_eq(run("cjson.encode_max_depth(1e9) local t = {} t[1] = t return cjson.encode(t)"),
                     "test:1: Cannot serialise, excessive nesting (4095)");
    cr_expect_str_eq(run("return (loadstring(('return function(...) '):rep(999) .. ('end '):rep(999)))"), "nil");
}

Test(dialect, every_state_walks_a_table_in_the_same_order)
{
    const char *script = "local t = {} for i = 1, 50 do t['key' .. i] = i end return cjson.encode(t)";
    lua_State *first = lua;
    const char *expected = run(script);

    open_state();
    cr_expect_str_eq(run(script), expected);
    lua_close(first);
}

Test(dialect, numbers_print_as_c_prints_them)
{
    uint64_t seed = 1;

    for (int i = 0; i < 20000; i++) {
        double number = (double)((int64_t)random_next(&seed) >> i % 64) / (i % 3 ? 1 : 1000);
        char expected[32];

        snprintf(expected, sizeof expected, "%.14g", number);
        lua_pushnumber(lua, number);
        if (strcmp(lua_tostring(lua, -1), expected) != 0) cr_assert_fail("%s", expected);
        if (lua_tonumber(lua, -1) != strtod(expected, NULL)) cr_assert_fail("%s", expected);
        lua_pop(lua, 1);
    }
}

Test(dialect, bytecode_is_refused)
{
    cr_expect_str_eq(run("return (loadstring(string.dump(function() end)))"), "nil");
    cr_expect_str_eq(run("local code = string.dump(function() end) "
                         "return (load(function() local piece = code code = nil return piece end))"),
                     "nil");
}
