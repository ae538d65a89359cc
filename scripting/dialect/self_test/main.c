/* The build runs this. It fails if the installed Lua packages no longer fit what the dialect reroutes in them, which
 * would otherwise show only as scripts that give wrong results. */
#include <stdio.h>

#include "scripting/dialect/dialect.h"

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
    "bit.tohex(171, -2^31) == '000000AB'",
};

static bool holds(lua_State *lua, const char *truth)
{
    const char *source = lua_pushfstring(lua, "return %s", truth);

    return dialect_load(lua, bytes_of(source), "=check") == LUA_OK && lua_pcall(lua, 0, 1, 0) == LUA_OK &&
           lua_toboolean(lua, -1);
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
    lua_close(lua);
    return failures != 0;
}
