#include "scripting/convert.h"

#include <stdlib.h>

#include "scripting/errors.h"
#include "scripting/state.h"
#include "scripting/ticks.h"

enum { REPLY_DEPTH_MAX = 1000, STACK_PER_LEVEL = 8, VERBATIM_FORMAT_SIZE = 3 };

void wrap_in_table(lua_State *lua, const char *field)
{
    lua_createtable(lua, 0, 1);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, field);
}

bool push_field(lua_State *lua, int index, const char *field, int type)
{
    lua_pushstring(lua, field);
    if (lua_rawget(lua, index) == type) return true;
    lua_pop(lua, 1);
    return false;
}

/* From RESP to Lua. Each reader takes the text after the type byte, and moves past what it has read. */

static inline int64_t read_integer(const char **resp)
{
    bool negative = **resp == '-';
    const char *at = *resp + negative;
    uint64_t magnitude = 0;

    for (; *at != '\r'; at++) magnitude = magnitude * 10 + (uint64_t)(*at - '0');
    *resp = at + 2;
    return (int64_t)(negative ? -magnitude : magnitude);
}

static struct bytes read_text(const char **resp, size_t size)
{
    struct bytes text = {*resp, size};

    *resp += size + 2;
    return text;
}

static struct bytes read_line(const char **resp)
{
    return read_text(resp, (size_t)((const char *)rawmemchr(*resp, '\r') - *resp));
}

static const char *push_array(lua_State *lua, const char *resp, int64_t count)
{
    luaL_checkstack(lua, STACK_PER_LEVEL, NULL);
    lua_createtable(lua, (int)count, 0);
    for (int64_t i = 1; i <= count; i++) {
        resp = push_reply(lua, resp);
        pop_element(lua, -2, i);
    }
    return resp;
}

static const char *push_map_or_set(lua_State *lua, const char *resp, bool is_map)
{
    int64_t count = read_integer(&resp);

    luaL_checkstack(lua, STACK_PER_LEVEL, NULL);
    lua_createtable(lua, 0, (int)count);
    while (count--) {
        resp = push_reply(lua, resp);
        if (is_map)
            resp = push_reply(lua, resp);
        else
            lua_pushboolean(lua, true);
        lua_rawset(lua, -3);
    }
    wrap_in_table(lua, is_map ? "map" : "set");
    return resp;
}

static void push_verbatim(lua_State *lua, struct bytes text)
{
    push_bytes(lua, bytes_slice(text, 0, VERBATIM_FORMAT_SIZE));
    wrap_in_table(lua, "format");
    push_bytes(lua, bytes_slice(text, VERBATIM_FORMAT_SIZE + 1, text.size));
    lua_setfield(lua, -2, "string");
    wrap_in_table(lua, "verbatim_string");
}

const char *push_reply(lua_State *lua, const char *resp)
{
    char type = *resp++;
    int64_t size;

    switch (type) {
    case ':': push_number(lua, (lua_Number)read_integer(&resp)); break;
    case '$':
        size = read_integer(&resp);
        size < 0 ? lua_pushboolean(lua, false) : push_bytes(lua, read_text(&resp, (size_t)size));
        break;
    case RESP_ARRAY:
    case RESP_PUSH:
        size = read_integer(&resp);
        if (size >= 0) return push_array(lua, resp, size);
        lua_pushboolean(lua, false);
        break;
    case RESP_MAP:
    case RESP_SET: return push_map_or_set(lua, resp, type == RESP_MAP);
    case '-': push_command_error(lua, read_line(&resp)); break;
    case '+':
    case '(':
        push_bytes(lua, read_line(&resp));
        wrap_in_table(lua, type == '+' ? "ok" : "big_number");
        break;
    case ',':
        lua_pushnumber(lua, strtod(read_line(&resp).data, NULL));
        wrap_in_table(lua, "double");
        break;
    case '#': lua_pushboolean(lua, read_line(&resp).data[0] == 't'); break;
    case '=':
        size = read_integer(&resp);
        push_verbatim(lua, read_text(&resp, (size_t)size));
        break;
    default:
        ASSERT(type == '_');
        read_line(&resp);
        lua_pushnil(lua);
    }
    return resp;
}

/* From Lua to RESP. Each writer takes the value on top of the stack, and leaves it there. */

struct conversion {
    lua_State *lua;
    struct resp_writer *writer;
    size_t start; /* A table may appear many times in a reply, so the reply can be far larger than the state. */
    int depth;
};

static void write_value(struct conversion *conversion, int type);

static void write_element(struct conversion *conversion, int type)
{
    lua_State *lua = conversion->lua;

    if (resp_is_overfull(conversion->writer)) raise_error(lua, "ERR The script's reply exceeds reply-buffer-limit");
    write_value(conversion, type);
    drop(lua, 1);
    if (conversion->writer->output->buffer.size - conversion->start > engine_of(lua)->heap.limit)
        raise_error(lua, "ERR The script's reply is larger than script-memory-limit");
}

static void write_array(struct conversion *conversion, int table)
{
    lua_State *lua = conversion->lua;
    size_t mark = resp_open_aggregate(conversion->writer), count = 0;

    for (int type; (type = push_element(lua, value_at(lua, table)->table, (lua_Integer)count + 1)) != LUA_TNIL; count++)
        write_element(conversion, type);
    resp_close_aggregate(conversion->writer, mark, RESP_ARRAY, count);
}

static void write_map_or_set(struct conversion *conversion, enum resp_aggregate aggregate)
{
    lua_State *lua = conversion->lua;
    size_t mark = resp_open_aggregate(conversion->writer), count = 0;

    for (lua_pushnil(lua); lua_next(lua, -2); count++) {
        lua_pushvalue(lua, -2);
        write_element(conversion, type_at(lua, -1));
        aggregate == RESP_MAP ? write_element(conversion, type_at(lua, -1)) : lua_pop(lua, 1);
    }
    resp_close_aggregate(conversion->writer, mark, aggregate, count);
}

static void write_big_number(struct resp_writer *writer, struct bytes digits)
{
    struct buffer *buffer = &writer->output->buffer;

    resp_write_big_number(writer, digits);
    for (char *end = buffer->data + buffer->size - 2, *at = end - digits.size; at < end; at++)
        if (*at == '\r' || *at == '\n') *at = ' ';
}

static bool write_verbatim(lua_State *lua, struct resp_writer *writer)
{
    int table = lua_gettop(lua);

    if (!push_field(lua, table, "format", LUA_TSTRING) || !push_field(lua, table, "string", LUA_TSTRING)) return false;
    resp_write_verbatim(writer, lua_tostring(lua, -2), to_bytes(lua, -1));
    return true;
}

/* Returns false if no field makes the table anything but an array. */
static bool write_special(struct conversion *conversion, int table)
{
    lua_State *lua = conversion->lua;
    struct resp_writer *writer = conversion->writer;

    if (push_field(lua, table, "err", LUA_TSTRING))
        resp_write_error(writer, to_bytes(lua, -1));
    else if (push_field(lua, table, "ok", LUA_TSTRING))
        resp_write_status(writer, to_bytes(lua, -1));
    else if (push_field(lua, table, "double", LUA_TNUMBER))
        resp_write_double(writer, lua_tonumber(lua, -1));
    else if (push_field(lua, table, "big_number", LUA_TSTRING))
        write_big_number(writer, to_bytes(lua, -1));
    else if (push_field(lua, table, "map", LUA_TTABLE))
        write_map_or_set(conversion, RESP_MAP);
    else if (push_field(lua, table, "set", LUA_TTABLE))
        write_map_or_set(conversion, RESP_SET);
    else
        return push_field(lua, table, "verbatim_string", LUA_TTABLE) && write_verbatim(lua, writer);
    return true;
}

static void write_table(struct conversion *conversion)
{
    lua_State *lua = conversion->lua;
    struct resp_writer *writer = conversion->writer;
    int table = lua_gettop(lua);

    if (conversion->depth == REPLY_DEPTH_MAX || !lua_checkstack(lua, STACK_PER_LEVEL)) {
        resp_write_error(writer, BYTES("ERR reached lua stack limit"));
        return;
    }
    ticks_poll(lua);
    conversion->depth++;
    if (!may_have_fields(lua, table) || !write_special(conversion, table)) write_array(conversion, table);
    conversion->depth--;
    lua_settop(lua, table);
}

static void write_boolean(lua_State *lua, struct resp_writer *writer)
{
    bool value = lua_toboolean(lua, -1);

    if (engine_of(lua)->host->version == RESP3)
        resp_write_boolean(writer, value);
    else
        value ? resp_write_integer(writer, 1) : resp_write_null(writer);
}

static void write_value(struct conversion *conversion, int type)
{
    lua_State *lua = conversion->lua;
    struct resp_writer *writer = conversion->writer;

    switch (type) {
    case LUA_TSTRING: resp_write_bulk(writer, to_bytes(lua, -1)); break;
    case LUA_TBOOLEAN: write_boolean(lua, writer); break;
    case LUA_TTABLE: write_table(conversion); break;
    case LUA_TNUMBER: resp_write_integer(writer, check_integer(lua, -1)); break;
    default: resp_write_null(writer);
    }
}

void write_reply(lua_State *lua, struct resp_writer *writer)
{
    write_value(&(struct conversion){lua, writer, writer->output->buffer.size, 0}, type_at(lua, -1));
}
