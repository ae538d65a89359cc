/* struct.pack, unpack and size: binary records described by a format such as ">HI4c0". */
#include <endian.h>

#include "scripting/dialect/characters.h"
#include "scripting/dialect/values.h"
#include "scripting/libraries/libraries.h"

enum { INTEGER_SIZE_MAX = 32, NATIVE_ALIGNMENT = 8 };

struct format {
    lua_State *lua;
    const char *at;
    bool big_endian;
    size_t alignment;
};

struct field {
    enum { SIGNED, UNSIGNED, REAL, FILLER, COUNTED_TEXT, TERMINATED_TEXT } kind;
    size_t size;    /* 0 for text whose size is not in the format. */
    size_t padding; /* Before the field. */
};

union real_bits {
    float narrow;
    double wide;
    uint32_t narrow_bits;
    uint64_t wide_bits;
};

static struct format check_format(lua_State *lua)
{
    return (struct format){lua, check_bytes(lua, 1).data, BYTE_ORDER == BIG_ENDIAN, 1};
}

static size_t parse_count(struct format *format, size_t absent)
{
    size_t count = 0;

    if (!character_is(*format->at, CLASS_DIGIT)) return absent;
    while (character_is(*format->at, CLASS_DIGIT)) {
        count = count * 10 + (size_t)(*format->at++ - '0');
        if (count > INT_MAX) RAISE(format->lua, "integral size overflow");
    }
    return count;
}

static void parse_settings(struct format *format)
{
    while (*format->at == ' ' || *format->at == '<' || *format->at == '>' || *format->at == '!') {
        char option = *format->at++;

        if (option == '<' || option == '>') format->big_endian = option == '>';
        if (option != '!') continue;
        format->alignment = parse_count(format, NATIVE_ALIGNMENT);
        if (__builtin_popcountll(format->alignment) != 1)
            RAISE(format->lua, "alignment %d is not a power of 2", (int)format->alignment);
    }
}

static inline struct field parse_field(struct format *format)
{
    char option = *format->at++;
    struct field field = {.kind = character_is(option, CLASS_LOWER) ? SIGNED : UNSIGNED};

    switch (option) {
    case 'b':
    case 'B': field.size = 1; break;
    case 'h':
    case 'H': field.size = 2; break;
    case 'l':
    case 'L':
    case 'T': field.size = 8; break;
    case 'i':
    case 'I':
        field.size = parse_count(format, 4);
        if (field.size > INTEGER_SIZE_MAX)
            RAISE(format->lua, "integral size %d is larger than limit of %d", (int)field.size, INTEGER_SIZE_MAX);
        break;
    case 'f': return (struct field){.kind = REAL, .size = sizeof(float)};
    case 'd': return (struct field){.kind = REAL, .size = sizeof(double)};
    case 'x': return (struct field){.kind = FILLER, .size = 1};
    case 'c': return (struct field){.kind = COUNTED_TEXT, .size = parse_count(format, 1)};
    case 's': return (struct field){.kind = TERMINATED_TEXT};
    default: luaL_argerror(format->lua, 1, lua_pushfstring(format->lua, "invalid format option '%c'", option));
    }
    return field;
}

/* Reads the field that follows `offset` bytes of a record, if there is one. */
static inline bool next_field(struct format *format, size_t offset, struct field *field)
{
    parse_settings(format);
    if (!*format->at) return false;
    *field = parse_field(format);
    if (field->size && field->kind != COUNTED_TEXT) {
        size_t mask = MIN(field->size, format->alignment) - 1;
        field->padding = (mask + 1 - (offset & mask)) & mask;
    }
    return true;
}

/* Where a field keeps the byte of its number that has this rank, counted from the least significant. */
static size_t place_of(const struct format *format, struct field field, size_t rank)
{
    return format->big_endian ? field.size - 1 - rank : rank;
}

static void add_zeros(luaL_Buffer *out, size_t count)
{
    while (count--) luaL_addchar(out, '\0');
}

static void pack_number(const struct format *format, luaL_Buffer *out, struct field field, double number)
{
    uint64_t bits = number_to_u64(number);
    char *to = luaL_prepbuffsize(out, field.size);

    if (field.kind == REAL)
        bits = field.size == sizeof(float) ? (union real_bits){.narrow = (float)number}.narrow_bits
                                           : (union real_bits){.wide = number}.wide_bits;
    for (size_t rank = 0; rank < field.size; rank++, bits >>= 8) to[place_of(format, field, rank)] = (char)bits;
    luaL_addsize(out, field.size);
}

static int struct_pack(lua_State *lua)
{
    struct format format = check_format(lua);
    int argument = 2;
    luaL_Buffer out;

    lua_pushnil(lua); /* A missing argument is then nil, and not the buffer. */
    luaL_buffinit(lua, &out);
    for (struct field field; next_field(&format, luaL_bufflen(&out), &field);) {
        add_zeros(&out, field.padding + (field.kind == FILLER));
        if (field.kind == COUNTED_TEXT || field.kind == TERMINATED_TEXT) {
            struct bytes text = check_bytes(lua, argument++);
            luaL_argcheck(lua, text.size >= field.size, argument, "string too short");
            add_bytes(&out, field.size ? bytes_slice(text, 0, field.size) : text);
            add_zeros(&out, field.kind == TERMINATED_TEXT);
        } else if (field.kind != FILLER) {
            pack_number(&format, &out, field, check_number(lua, argument++));
        }
    }
    luaL_pushresult(&out);
    return 1;
}

static double unpack_number(const struct format *format, struct field field, const char *from)
{
    size_t size = MIN(field.size, sizeof(uint64_t));
    uint64_t bits = 0;

    for (size_t rank = 0; rank < size; rank++)
        bits |= (uint64_t)(uint8_t)from[place_of(format, field, rank)] << 8 * rank;
    if (field.kind == REAL)
        return size == sizeof(float) ? (union real_bits){.narrow_bits = (uint32_t)bits}.narrow
                                     : (union real_bits){.wide_bits = bits}.wide;
    if (field.kind == UNSIGNED || !size) return (double)bits;
    return (double)((int64_t)(bits << (64 - 8 * size)) >> (64 - 8 * size));
}

/* The size of a c0 field is the value before it, which is not returned. */
static size_t pop_size(lua_State *lua, int first_result)
{
    if (stack_size(lua) < first_result || !lua_isnumber(lua, -1)) RAISE(lua, "format 'c0' needs a previous size");
    size_t size = (size_t)lua_tointeger(lua, -1);
    lua_pop(lua, 1);
    return size;
}

static int struct_unpack(lua_State *lua)
{
    struct format format = check_format(lua);
    struct bytes data = check_bytes(lua, 2);
    size_t offset = (size_t)optional_integer(lua, 3, 1);
    int first_result = stack_size(lua) + 1;

    luaL_argcheck(lua, offset, 3, "offset must be 1 or greater");
    offset--;
    for (struct field field; next_field(&format, offset, &field); offset += field.size) {
        if (field.kind == COUNTED_TEXT && !field.size) field.size = pop_size(lua, first_result);
        offset += field.padding;
        luaL_argcheck(lua, field.size <= data.size && offset <= data.size - field.size, 2, "data string too short");
        if (stack_size(lua) >= LUA_MINSTACK) luaL_checkstack(lua, 2, "too many results");

        const char *from = data.data + offset;
        if (field.kind == TERMINATED_TEXT) {
            field.size = strlen(from) + 1;
            if (offset + field.size > data.size) RAISE(lua, "unfinished string in data");
            lua_pushstring(lua, from);
        } else if (field.kind == COUNTED_TEXT) {
            lua_pushlstring(lua, from, field.size);
        } else if (field.kind != FILLER) {
            push_number(lua, unpack_number(&format, field, from));
        }
    }
    lua_pushinteger(lua, (lua_Integer)(offset + 1));
    return stack_size(lua) - first_result + 1;
}

static int struct_size(lua_State *lua)
{
    struct format format = check_format(lua);
    size_t size = 0;

    for (struct field field; next_field(&format, size, &field); size += field.padding + field.size) {
        luaL_argcheck(lua, field.kind != TERMINATED_TEXT, 1, "option 's' has no fixed size");
        luaL_argcheck(lua, field.kind != COUNTED_TEXT || field.size, 1, "option 'c0' has no fixed size");
    }
    lua_pushinteger(lua, (lua_Integer)size);
    return 1;
}

int open_struct(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"pack", struct_pack}, {"size", struct_size}, {"unpack", struct_unpack}, {NULL, NULL}};

    luaL_newlib(lua, functions);
    return 1;
}
