/* The build runs this. It fails if the installed Lua packages no longer fit what the dialect reroutes in them, which
 * would otherwise show only as scripts that give wrong results. */
#include <stdio.h>

#include "scripting/dialect/dialect.h"
#include "scripting/dialect/globals.h"
#include "scripting/dialect/values.h"

/* At least one true statement for each rerouted function. */
static const char *const truths[] = {
    "'k:' .. 10/2 == 'k:5'",
    "tostring(1e15) == '1e+15'",
    "9223372036854775807 + 1 > 0",
    "('x'):len() % ('x'):rep(0):len() ~= 0",
    "('abcde'):sub(1, 2.5) == 'ab'",
    "({'a'})[1] == 'a'",
    "1 % 0.1 == 0",
    "'7' - '2' == 5 and 2 * '3' == 6 and -'1' == -1",
    "select(2, pcall(function(a, b) return a + b end, '1')):find(\"local 'b' (a nil value)\", 1, true)",
    "#setmetatable({}, {__len = error}) == 0",
    "#{1, nil, 3, nil} == 1",
    "({goto = 1}).goto == 1",
    "(function(ran) setmetatable({}, {__gc = function() ran = true end}) collectgarbage() return not ran end)()",
    "'a' .. setmetatable({}, {__concat = function() return select('#', unpack({}, 1, 9999)) end}) .. 'b' == 'a9999'",
    "cjson.decode(cjson.encode({('x'):rep(9999), true, 1.5}))[3] == 1.5",
    "(function(j) j.decode_max_depth(1e9) return not pcall(j.decode, ('['):rep(9999) .. (']'):rep(9999)) "
    "end)(cjson.new())",
    "({'a', 'b'})[1 + #'x'] == 'b' and next({[2^40] = 1}) == 2^40 and table.remove({'a', 'b'}, 1) == 'a'",
    "math.floor(('x'):rep(99):len() / 2) == 49",
    "bit.tohex(171, -2^31) == '000000AB'",
};

static bool holds(lua_State *lua, const char *truth)
{
    const char *source = lua_pushfstring(lua, "return %s", truth);

    return dialect_load(lua, bytes_of(source), "=check") == LUA_OK && lua_pcall(lua, 0, 1, 0) == LUA_OK &&
           lua_toboolean(lua, -1);
}

static const struct {
    const char *source;
    enum globals_use use;
} uses[] = {
    {"local a = type(math.pi) return function() a = math.floor return a end", GLOBALS_FIELDS_READ},
    {"local a, b = 1, math a = b.pi", GLOBALS_READ},
    {"math.pi = 3", GLOBALS_READ},
    {"return a_name_so_long_that_it_is_looked_up_the_long_way", GLOBALS_FIELDS_READ},
    {"a_name_so_long_that_it_is_looked_up_the_long_way = 1", GLOBALS_ASSIGNED},
    {"local a return function() return a, function() type = 1 end end", GLOBALS_ASSIGNED},
};

/* The sandbox rests on this. */
static bool reads_code_and_objects(lua_State *lua)
{
    enum { GLOBALS = 1, CHUNK };
    bool fits = holds(lua, "setmetatable(math, {})");

    for (size_t i = 0; fits && i < COUNT_OF(uses); i++) {
        lua_settop(lua, 0);
        lua_pushglobaltable(lua);
        fits = dialect_load(lua, bytes_of(uses[i].source), "=check") == LUA_OK &&
               globals_use_of(lua, CHUNK, GLOBALS) == uses[i].use;
    }
    lua_createtable(lua, 1, 0);
    if (!fits || !may_have_fields(lua, GLOBALS) || may_have_fields(lua, -1)) return false;

    lua_gc(lua, LUA_GCGEN, 0, 0); /* Leaves every table in use black. */
    return check_table(lua, -1)->marks & MARK_BLACK;
}

int main(void)
{
    lua_State *lua = luaL_newstate();
    int failures = 0;

    dialect_open(lua);
    for (size_t i = 0; i < COUNT_OF(truths); i++) {
        if (!holds(lua, truths[i])) {
            fprintf(stderr, "%s does not behave as Lua 5.1 here: %s\n", LUA_RELEASE, truths[i]);
            failures++;
        }
        lua_settop(lua, 0);
    }
    if (!reads_code_and_objects(lua)) {
        fprintf(stderr, "%s does not fit dialect/layout.h or dialect/globals.c\n", LUA_RELEASE);
        failures++;
    }
    lua_close(lua);
    return failures != 0;
}
