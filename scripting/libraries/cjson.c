/* The lua-cjson package, made safe for scripts.
 *
 * On its own it takes memory from malloc without a limit, ends the process when there is none, overflows an int on
 * long strings and recurses as deep as a script asks. The build reroutes the calls concerned to this file. */
#include <lua.h>

#include <lua-cjson.h>

#include "scripting/dialect/numbers.h"
#include "scripting/dialect/pace.h"
#include "scripting/dialect/wrap.h"
#include "scripting/libraries/libraries.h"
#include "scripting/libraries/scratch.h"

enum {
    TEXT_MAX = 1 << 29,        /* The package adds sizes as ints. */
    STRING_MAX = TEXT_MAX / 6, /* It reserves six bytes for each one that it may have to escape. */
    STACK_SLOTS_MAX = 4096,    /* A level of nesting takes one or two. */
};

/* The start of the package's buffer, which its inline functions use. */
struct strbuf {
    char *data;
    int capacity, size;
};

/* One call into the package. */
struct conversion {
    struct pace pace;
    struct scratch scratch;
    struct strbuf decoded_string;
};

static _Thread_local struct conversion *current;

static void reserve(struct strbuf *buffer, int size)
{
    struct scratch *scratch = &current->scratch;

    if (size < 0 || size > TEXT_MAX) RAISE(scratch->lua, "JSON text is too long");
    if ((size_t)size >= scratch->capacity) scratch_grow(scratch, (size_t)buffer->size, (size_t)size + 1);
    buffer->data = scratch->data;
    buffer->capacity = (int)scratch->capacity;
}

/* By now the package has read its argument, and goes on from the top of the stack, so the bottom is free. */
WRAP(void, strbuf_init, struct strbuf *buffer, int size)
{
    lua_State *lua = current->pace.lua;

    lua_pushnil(lua);
    lua_insert(lua, 1);
    scratch_init(&current->scratch, lua, 1);
    buffer->size = 0;
    reserve(buffer, size);
}

WRAP(struct strbuf *, strbuf_new, int size)
{
    __wrap_strbuf_init(&current->decoded_string, size);
    return &current->decoded_string;
}

WRAP(void, strbuf_resize, struct strbuf *buffer, int size) { reserve(buffer, size); }

WRAP(void, strbuf_append_string, struct strbuf *buffer, const char *text)
{
    int size = (int)strlen(text);

    reserve(buffer, buffer->size + size);
    memcpy(buffer->data + buffer->size, text, (size_t)size);
    buffer->size += size;
}

WRAP(void, strbuf_free, UNUSED struct strbuf *buffer) {}

WRAP(int, fpconv_g_fmt, char *to, double number, int digits)
{
    return digits == NUMBER_DIGITS ? (int)(number_write(to, number) - to) : __real_fpconv_g_fmt(to, number, digits);
}

WRAP(double, fpconv_strtod, const char *text, char **end) { return number_scan(text, end); }

/* In place of lua_tolstring, which the package calls for each string that it encodes. */
REDIRECTED(const char *, cjson_read_string, lua_State *lua, int index, size_t *size)
{
    const char *text = lua_tolstring(lua, index, size);

    if (size && *size > STRING_MAX) RAISE(lua, "Cannot serialise string: too long");
    return text;
}

/* In place of lua_checkstack, which it calls for each table. A refusal becomes its error about nesting. */
REDIRECTED(int, cjson_descend, lua_State *lua, int slots)
{
    struct conversion *conversion = current;

    pace_add(&conversion->pace, 100);
    current = conversion; /* The hook may have run another state. */
    return lua_gettop(lua) < STACK_SLOTS_MAX && lua_checkstack(lua, slots);
}

/* Runs a function of the package in the caller's own frame, so that its errors name the script's line. */
static int enter_package(lua_State *lua, lua_CFunction function)
{
    struct conversion conversion;

    conversion.pace = (struct pace){.lua = lua};
    current = &conversion;
    int results = function(lua);
    current = NULL;
    return results;
}

/* The package finds its settings in the first upvalue. */
static int convert(lua_State *lua) { return enter_package(lua, lua_tocfunction(lua, lua_upvalueindex(2))); }

static void guard_conversion(lua_State *lua, const char *name)
{
    lua_getfield(lua, -1, name);
    lua_getupvalue(lua, -1, 1);
    lua_insert(lua, -2);
    lua_pushcclosure(lua, convert, 2);
    lua_setfield(lua, -2, name);
}

static bool check_switch(lua_State *lua)
{
    static const char *const names[] = {"off", "on", NULL};

    return lua_isboolean(lua, 1) ? lua_toboolean(lua, 1) : luaL_checkoption(lua, 1, NULL, names);
}

/* No result depends on this setting, so it is only remembered. */
static int encode_keep_buffer(lua_State *lua)
{
    if (!lua_isnoneornil(lua, 1)) {
        lua_pushboolean(lua, check_switch(lua));
        lua_replace(lua, lua_upvalueindex(1));
    }
    lua_pushvalue(lua, lua_upvalueindex(1));
    return 1;
}

static int decode_array_with_array_mt(lua_State *lua)
{
    if (!lua_isnoneornil(lua, 1) && check_switch(lua)) RAISE(lua, "decode_array_with_array_mt is not supported");
    lua_pushboolean(lua, false);
    return 1;
}

int open_cjson(lua_State *lua)
{
    static const luaL_Reg own[] = {
        {"new", open_cjson}, {"decode_array_with_array_mt", decode_array_with_array_mt}, {NULL, NULL}};

    enter_package(lua, luaopen_cjson);
    guard_conversion(lua, "encode");
    guard_conversion(lua, "decode");
    luaL_setfuncs(lua, own, 0);

    /* Scratch memory lasts for one call, so the package must not keep it. */
    lua_getfield(lua, -1, "encode_keep_buffer");
    lua_pushboolean(lua, false);
    lua_call(lua, 1, 0);
    lua_pushboolean(lua, true);
    lua_pushcclosure(lua, encode_keep_buffer, 1);
    lua_setfield(lua, -2, "encode_keep_buffer");
    return 1;
}
