/* MessagePack as Redis's scripts know it: the format from before binary and extension types. */
#include <endian.h>

#include "scripting/dialect/numbers.h"
#include "scripting/dialect/pace.h"
#include "scripting/libraries/libraries.h"
#include "scripting/libraries/scratch.h"

/* The first byte of a value. Where a type comes in several widths, each next tag doubles the width. */
enum {
    FIXED_MAP = 0x80,
    FIXED_ARRAY = 0x90,
    FIXED_STRING = 0xa0,
    NIL = 0xc0,
    FALSE_VALUE = 0xc2,
    TRUE_VALUE = 0xc3,
    FLOAT_32 = 0xca,
    FLOAT_64 = 0xcb,
    UNSIGNED_8 = 0xcc,
    SIGNED_8 = 0xd0,
    STRING_8 = 0xd9,
    ARRAY_16 = 0xdc,
    MAP_16 = 0xde,
    FIXED_NEGATIVE = 0xe0,
};

enum {
    PACK_DEPTH_MAX = 16, /* Deeper tables are packed as nil, which is how a cycle ends. */
    UNPACK_DEPTH_MAX = 4000,
    PREALLOCATED_MAX = 64, /* A count in the input is only a claim. */
};

union float_bits {
    float real;
    uint32_t bits;
};

union double_bits {
    double real;
    uint64_t bits;
};

/* Packing */

struct packer {
    struct pace pace;
    struct scratch out;
    size_t size;
};

static void put_bytes(struct packer *packer, struct bytes bytes)
{
    size_t needed = packer->size + bytes.size;

    if (needed > packer->out.capacity) scratch_grow(&packer->out, packer->size, needed);
    bytes_copy(packer->out.data + packer->size, bytes);
    packer->size = needed;
}

/* Writes a tag, then the low `width` bytes of a number. */
static void put(struct packer *packer, unsigned tag, uint64_t number, size_t width)
{
    char bytes[1 + sizeof number];
    char *start = bytes + sizeof number - width;

    number = htobe64(number);
    memcpy(bytes + 1, &number, sizeof number);
    *start = (char)tag;
    put_bytes(packer, (struct bytes){start, 1 + width});
}

/* Widens from `tag` and `width` until `magnitude` fits. */
static void put_narrowest(struct packer *packer, unsigned tag, size_t width, uint64_t number, uint64_t magnitude)
{
    for (; width < sizeof number && magnitude >> 8 * width; width *= 2) tag++;
    put(packer, tag, number, width);
}

static void pack_number(struct packer *packer, double number)
{
    int64_t integer = number_to_i64(number);
    uint64_t bits = (uint64_t)integer;

    if (!number_is_i64(number)) {
        if ((float)number == number)
            put(packer, FLOAT_32, (union float_bits){(float)number}.bits, 4);
        else
            put(packer, FLOAT_64, (union double_bits){number}.bits, 8);
    } else if (integer >= -32 && integer <= INT8_MAX) {
        put(packer, (uint8_t)integer, 0, 0);
    } else if (integer > 0) {
        put_narrowest(packer, UNSIGNED_8, 1, bits, bits);
    } else {
        put_narrowest(packer, SIGNED_8, 1, bits, ~bits << 1);
    }
}

static void pack_string(struct packer *packer, struct bytes text)
{
    if (text.size < 32)
        put(packer, FIXED_STRING | (unsigned)text.size, 0, 0);
    else
        put_narrowest(packer, STRING_8, 1, text.size, text.size);
    put_bytes(packer, text);
}

/* Counts the entries of the table on top, and tells whether their keys are 1 to that count. */
static bool survey_table(lua_State *lua, size_t *count)
{
    bool only_positions = true;
    lua_Integer last = 0;

    *count = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); drop(lua, 1)) {
        lua_Integer position = only_positions && lua_isinteger(lua, -2) ? lua_tointeger(lua, -2) : 0;
        only_positions = position > 0;
        last = MAX(last, position);
        ++*count;
    }
    return only_positions && (size_t)last == *count;
}

static void pack_value(struct packer *packer, int depth);

static void pack_table(struct packer *packer, int depth)
{
    lua_State *lua = packer->pace.lua;
    size_t count;

    luaL_checkstack(lua, 4, NULL);
    bool is_array = survey_table(lua, &count);
    pace_add(&packer->pace, 100 + count);
    if (count < 16)
        put(packer, (is_array ? FIXED_ARRAY : FIXED_MAP) | (unsigned)count, 0, 0);
    else
        put_narrowest(packer, is_array ? ARRAY_16 : MAP_16, 2, count, count);

    if (is_array) {
        for (size_t i = 1; i <= count; i++) {
            push_element(lua, check_table(lua, -1), (lua_Integer)i);
            pack_value(packer, depth + 1);
        }
        return;
    }
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        pack_value(packer, depth + 1);
        pack_value(packer, depth + 1);
    }
}

/* Packs and pops the value on top. */
static void pack_value(struct packer *packer, int depth)
{
    lua_State *lua = packer->pace.lua;
    int type = type_at(lua, -1);

    if (type == LUA_TSTRING)
        pack_string(packer, check_bytes(lua, -1));
    else if (type == LUA_TNUMBER)
        pack_number(packer, check_number(lua, -1));
    else if (type == LUA_TBOOLEAN)
        put(packer, lua_toboolean(lua, -1) ? TRUE_VALUE : FALSE_VALUE, 0, 0);
    else if (type == LUA_TTABLE && depth < PACK_DEPTH_MAX)
        pack_table(packer, depth);
    else
        put(packer, NIL, 0, 0);
    drop(lua, 1);
}

static int cmsgpack_pack(lua_State *lua)
{
    int count = lua_gettop(lua);
    struct packer packer;

    luaL_argcheck(lua, count, 0, "MessagePack pack needs input.");
    lua_pushnil(lua);
    scratch_init(&packer.out, lua, count + 1);
    packer.pace = (struct pace){.lua = lua};
    packer.size = 0;
    for (int i = 1; i <= count; i++) {
        lua_pushvalue(lua, i);
        pack_value(&packer, 0);
    }
    lua_pushlstring(lua, packer.out.data, packer.size);
    return 1;
}

/* Unpacking */

struct unpacker {
    lua_State *lua;
    struct bytes rest;
};

static const char *take(struct unpacker *unpacker, size_t size)
{
    const char *taken = unpacker->rest.data;

    if (size > unpacker->rest.size) RAISE(unpacker->lua, "Missing bytes in input.");
    unpacker->rest = bytes_slice(unpacker->rest, size, unpacker->rest.size);
    return taken;
}

static uint64_t take_number(struct unpacker *unpacker, size_t width)
{
    const char *bytes = take(unpacker, width);
    uint64_t number = 0;

    for (size_t i = 0; i < width; i++) number = number << 8 | (uint8_t)bytes[i];
    return number;
}

static void unpack_signed(struct unpacker *unpacker, size_t width)
{
    size_t unused_bits = 64 - 8 * width;

    lua_pushinteger(unpacker->lua, (int64_t)(take_number(unpacker, width) << unused_bits) >> unused_bits);
}

static void unpack_string(struct unpacker *unpacker, size_t size)
{
    lua_pushlstring(unpacker->lua, take(unpacker, size), size);
}

static void unpack_value(struct unpacker *unpacker, int depth);

static void unpack_array(struct unpacker *unpacker, size_t count, int depth)
{
    lua_createtable(unpacker->lua, (int)MIN(count, PREALLOCATED_MAX), 0);
    for (size_t i = 1; i <= count; i++) {
        unpack_value(unpacker, depth + 1);
        pop_element(unpacker->lua, -2, (lua_Integer)i);
    }
}

static void unpack_map(struct unpacker *unpacker, size_t count, int depth)
{
    lua_createtable(unpacker->lua, 0, (int)MIN(count, PREALLOCATED_MAX));
    for (size_t i = 0; i < count; i++) {
        unpack_value(unpacker, depth + 1);
        unpack_value(unpacker, depth + 1);
        lua_rawset(unpacker->lua, -3);
    }
}

static void unpack_value(struct unpacker *unpacker, int depth)
{
    lua_State *lua = unpacker->lua;
    unsigned tag = (unsigned)take_number(unpacker, 1);

    if (depth > UNPACK_DEPTH_MAX || !lua_checkstack(lua, 2)) RAISE(lua, "stack overflow (too much to unpack)");
    switch (tag) {
    case 0 ... INT8_MAX:
    case FIXED_NEGATIVE ... UINT8_MAX: lua_pushinteger(lua, (int8_t)tag); break;
    case FIXED_MAP ... FIXED_MAP + 15: unpack_map(unpacker, tag - FIXED_MAP, depth); break;
    case FIXED_ARRAY ... FIXED_ARRAY + 15: unpack_array(unpacker, tag - FIXED_ARRAY, depth); break;
    case FIXED_STRING ... FIXED_STRING + 31: unpack_string(unpacker, tag - FIXED_STRING); break;
    case NIL: lua_pushnil(lua); break;
    case FALSE_VALUE:
    case TRUE_VALUE: lua_pushboolean(lua, tag == TRUE_VALUE); break;
    case FLOAT_32: lua_pushnumber(lua, (union float_bits){.bits = (uint32_t)take_number(unpacker, 4)}.real); break;
    case FLOAT_64: lua_pushnumber(lua, (union double_bits){.bits = take_number(unpacker, 8)}.real); break;
    case UNSIGNED_8 ... UNSIGNED_8 + 3: /* From 2^63 on these come out negative, as in Redis. */
        lua_pushinteger(lua, (int64_t)take_number(unpacker, 1U << (tag - UNSIGNED_8)));
        break;
    case SIGNED_8 ... SIGNED_8 + 3: unpack_signed(unpacker, 1U << (tag - SIGNED_8)); break;
    case STRING_8 ... STRING_8 + 2: unpack_string(unpacker, take_number(unpacker, 1U << (tag - STRING_8))); break;
    case ARRAY_16 ... ARRAY_16 + 1: unpack_array(unpacker, take_number(unpacker, 2U << (tag - ARRAY_16)), depth); break;
    case MAP_16 ... MAP_16 + 1: unpack_map(unpacker, take_number(unpacker, 2U << (tag - MAP_16)), depth); break;
    default: RAISE(lua, "Bad data format in input.");
    }
}

/* Returns the next offset, or -1 at the end, and up to `limit` values. With both arguments 0: just all the values. */
static int unpack_values(lua_State *lua, lua_Integer limit, lua_Integer offset)
{
    struct bytes input = check_bytes(lua, 1);
    bool everything = !limit && !offset;
    int count = 0;

    if (offset < 0 || limit < 0)
        RAISE(lua, "Invalid request to unpack with offset of %d and limit of %d.", (int)offset, (int)input.size);
    if ((size_t)offset > input.size)
        RAISE(lua, "Start offset %d greater than input length %d.", (int)offset, (int)input.size);

    struct unpacker unpacker = {lua, bytes_slice(input, (size_t)offset, input.size)};
    for (; unpacker.rest.size && (everything || count < limit); count++) unpack_value(&unpacker, 0);
    if (everything) return count;
    lua_pushinteger(lua, unpacker.rest.size ? unpacker.rest.data - input.data : -1);
    lua_insert(lua, -count - 1);
    return count + 1;
}

static int cmsgpack_unpack(lua_State *lua) { return unpack_values(lua, 0, 0); }

static int cmsgpack_unpack_one(lua_State *lua) { return unpack_values(lua, 1, optional_int(lua, 2, 0)); }

static int cmsgpack_unpack_limit(lua_State *lua)
{
    lua_Integer limit = check_int(lua, 2);

    return unpack_values(lua, limit, optional_int(lua, 3, 0));
}

int open_cmsgpack(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"pack", cmsgpack_pack},
        {"unpack", cmsgpack_unpack},
        {"unpack_one", cmsgpack_unpack_one},
        {"unpack_limit", cmsgpack_unpack_limit},
        {NULL, NULL},
    };

    luaL_newlib(lua, functions);
    lua_pushliteral(lua, "cmsgpack");
    lua_setfield(lua, -2, "_NAME");
    lua_pushliteral(lua, "lua-cmsgpack 0.4.0"); /* The interface that this file provides. */
    lua_setfield(lua, -2, "_VERSION");
    return 1;
}
