#include <lualib.h>

#include "scripting/dialect/pace.h"
#include "scripting/dialect/standard/standard.h"

/* A negative position counts from the end. */
static lua_Integer from_start(lua_Integer position, struct bytes text)
{
    return position < 0 ? MAX(position + (lua_Integer)text.size + 1, 0) : position;
}

static struct bytes part_of(struct bytes text, lua_Integer first, lua_Integer last)
{
    size_t start = (size_t)MAX(from_start(first, text), 1) - 1, end = MIN((size_t)from_start(last, text), text.size);

    return bytes_slice(text, MIN(start, end), end);
}

static int string_sub(lua_State *lua)
{
    struct bytes text = check_bytes(lua, 1);
    lua_Integer first = check_integer(lua, 2);

    push_bytes(lua, part_of(text, first, optional_integer(lua, 3, -1)));
    return 1;
}

static int string_len(lua_State *lua)
{
    push_number(lua, (double)check_bytes(lua, 1).size);
    return 1;
}

static int string_byte(lua_State *lua)
{
    struct bytes text = check_bytes(lua, 1);
    lua_Integer first = optional_integer(lua, 2, 1);
    struct bytes part = part_of(text, first, optional_integer(lua, 3, first));

    if (part.size > 1) luaL_checkstack(lua, (int)MIN(part.size, INT_MAX), "string slice too long");
    for (size_t i = 0; i < part.size; i++) push_number(lua, (unsigned char)part.data[i]);
    return (int)part.size;
}

static int string_char(lua_State *lua)
{
    int count = stack_size(lua);
    luaL_Buffer result;
    char *to = luaL_buffinitsize(lua, &result, (size_t)count);

    for (int i = 1; i <= count; i++) {
        lua_Integer code = check_int(lua, i);
        luaL_argcheck(lua, code >= 0 && code <= UINT8_MAX, i, "invalid value");
        to[i - 1] = (char)code;
    }
    luaL_pushresultsize(&result, (size_t)count);
    return 1;
}

static int string_rep(lua_State *lua)
{
    struct bytes piece = check_bytes(lua, 1);
    lua_Integer count = check_int(lua, 2);
    size_t size = piece.size * (size_t)MAX(count, 0);
    struct pace pace = {.lua = lua};
    luaL_Buffer result;
    char *to = luaL_buffinitsize(lua, &result, size);

    if (size) bytes_copy(to, piece);
    for (size_t filled = piece.size; filled < size; filled *= 2) memcpy(to + filled, to, MIN(filled, size - filled));
    luaL_pushresultsize(&result, size);
    pace_add(&pace, size / 16);
    return 1;
}

int open_string(lua_State *lua)
{
    static const char *const unchanged[] = {"dump", "lower", "reverse", "upper", NULL};
    static const luaL_Reg own[] = {
        {"byte", string_byte},    {"char", string_char},     {"find", string_find}, {"format", string_format},
        {"gfind", string_gmatch}, {"gmatch", string_gmatch}, {"gsub", string_gsub}, {"len", string_len},
        {"match", string_match},  {"rep", string_rep},       {"sub", string_sub},   {NULL, NULL},
    };

    standard_adapt(lua, luaopen_string, unchanged, own);

    /* The metatable of strings loses the arithmetic of 5.4. */
    lua_pushliteral(lua, "");
    lua_createtable(lua, 0, 1);
    lua_pushvalue(lua, -3);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
    lua_pop(lua, 1);
    return 1;
}
