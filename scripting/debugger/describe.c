#include "scripting/debugger/describe.h"

#include <ctype.h>
#include <stdlib.h>

#include "scripting/state.h"

enum { DEPTH_MAX = 10 };

static bool is_full(const struct transcript *transcript) { return transcript->line.size > transcript->value_size_max; }

static void add(struct transcript *transcript, const char *text) { buffer_append(&transcript->line, bytes_of(text)); }

static void add_quoted(struct transcript *transcript, struct bytes text)
{
    static const char escaped[] = "\\\"\n\r\t\a\b", letters[] = "\\\"nrtab";

    add(transcript, "\"");
    for (size_t i = 0; i < text.size && !is_full(transcript); i++) {
        unsigned char character = (unsigned char)text.data[i];
        const char *special = character ? strchr(escaped, character) : NULL;

        if (special)
            buffer_printf(&transcript->line, "\\%c", letters[special - escaped]);
        else
            buffer_printf(&transcript->line, isprint(character) ? "%c" : "\\x%02x", character);
    }
    add(transcript, "\"");
}

/* Lua values */

static void add_value(struct transcript *transcript, lua_State *lua, int depth);

static bool is_list(lua_State *lua)
{
    double position = 1;

    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        if (lua_type(lua, -2) == LUA_TNUMBER && lua_tonumber(lua, -2) == position++) continue;
        lua_pop(lua, 2);
        return false;
    }
    return true;
}

static void add_table(struct transcript *transcript, lua_State *lua, int depth)
{
    int table = lua_gettop(lua);
    bool shows_keys = !is_list(lua);
    const char *separator = "";

    add(transcript, "{");
    for (lua_pushnil(lua); !is_full(transcript) && lua_next(lua, table); separator = "; ") {
        add(transcript, separator);
        if (shows_keys) {
            add(transcript, "[");
            lua_pushvalue(lua, -2);
            add_value(transcript, lua, depth + 1);
            add(transcript, "]=");
        }
        add_value(transcript, lua, depth + 1);
    }
    add(transcript, "}");
    lua_settop(lua, table);
}

static void add_value(struct transcript *transcript, lua_State *lua, int depth)
{
    int type = lua_type(lua, -1);

    luaL_checkstack(lua, 4, NULL);
    if (depth == DEPTH_MAX)
        add(transcript, "<max recursion level reached! Nested table?>");
    else if (type == LUA_TTABLE)
        add_table(transcript, lua, depth);
    else if (type == LUA_TSTRING)
        add_quoted(transcript, to_bytes(lua, -1));
    else if (type == LUA_TNUMBER)
        add(transcript, lua_tostring(lua, -1));
    else if (type == LUA_TBOOLEAN)
        add(transcript, lua_toboolean(lua, -1) ? "true" : "false");
    else if (type == LUA_TNIL)
        add(transcript, "nil");
    else
        buffer_printf(&transcript->line, "\"%s@%p\"",
                      type == LUA_TLIGHTUSERDATA ? "light-userdata" : lua_typename(lua, type), lua_topointer(lua, -1));
    lua_pop(lua, 1);
}

void describe_value(struct transcript *transcript, lua_State *lua) { add_value(transcript, lua, 0); }

/* Replies */

static const char *add_reply(struct transcript *transcript, const char *resp);

static const char *add_elements(struct transcript *transcript, const char *resp, char type, long count)
{
    bool is_map = type == RESP_MAP, is_set = type == RESP_SET;

    add(transcript, is_map ? "{" : is_set ? "~(" : "[");
    for (long i = 0; i < (is_map ? 2 * count : count) && !is_full(transcript); i++) {
        if (i) add(transcript, is_map && i % 2 ? " => " : ",");
        resp = add_reply(transcript, resp);
    }
    add(transcript, is_map ? "}" : is_set ? ")" : "]");
    return resp;
}

/* Returns the end of the reply, unless the line is full. */
static const char *add_reply(struct transcript *transcript, const char *resp)
{
    const char *line_end = rawmemchr(resp, '\r'), *next = line_end + 2;
    struct bytes line = {resp, (size_t)(line_end - resp)}, content = bytes_slice(line, 1, line.size);
    long count = strchr("$=*%~>", *resp) ? strtol(content.data, NULL, 10) : 0;

    if (count < 0) {
        add(transcript, "NULL");
        return next;
    }
    switch (*resp) {
    case '$':
    case '=': add_quoted(transcript, (struct bytes){next, (size_t)count}); return next + count + 2;
    case '+':
    case '-': add_quoted(transcript, line); break;
    case '_': add(transcript, "(null)"); break;
    case '#': add(transcript, *content.data == 't' ? "#true" : "#false"); break;
    case ',': buffer_printf(&transcript->line, "(double) %.*s", BYTES_PRINTF(content)); break;
    case ':':
    case '(': buffer_append(&transcript->line, content); break;
    default: return add_elements(transcript, next, *resp, count);
    }
    return next;
}

void describe_reply(struct transcript *transcript, const char *resp) { add_reply(transcript, resp); }
