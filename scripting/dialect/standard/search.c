/* string.find, match, gmatch and gsub. Unlike in 5.4, an empty match counts right after another match. */
#include "scripting/dialect/characters.h"
#include "scripting/dialect/standard/pattern.h"
#include "scripting/dialect/standard/standard.h"

/* memmem takes long to set up, so it gets only a search whose first byte keeps misleading. */
static const char *find_plain(struct bytes subject, struct bytes wanted)
{
    enum { FALSE_STARTS_MAX = 32 };
    const char *at = subject.data, *end = at + subject.size;

    for (int tries = 0; wanted.size && tries < FALSE_STARTS_MAX; tries++, at++) {
        at = memchr(at, wanted.data[0], (size_t)(end - at));
        if (!at || (size_t)(end - at) < wanted.size) return NULL;
        if (at[wanted.size - 1] == wanted.data[wanted.size - 1] && !memcmp(at, wanted.data, wanted.size)) return at;
    }
    return memmem(at, (size_t)(end - at), wanted.data, wanted.size);
}

static size_t offset_of(const struct matcher *matcher, struct bytes part)
{
    return (size_t)(part.data - matcher->start);
}

/* In a pattern without captures, the whole match stands for the first. */
static void push_capture(const struct matcher *matcher, int index, struct bytes match)
{
    lua_State *lua = matcher->pace.lua;
    const struct capture *capture = &matcher->captures[index];

    if (index >= matcher->capture_count) {
        if (index) RAISE(lua, "invalid capture index");
        lua_pushlstring(lua, match.data, match.size);
    } else if (!capture->end) {
        RAISE(lua, "unfinished capture");
    } else if (capture->is_position) {
        lua_pushinteger(lua, capture->start - matcher->start + 1);
    } else {
        lua_pushlstring(lua, capture->start, (size_t)(capture->end - capture->start));
    }
}

static int push_captures(const struct matcher *matcher, int at_least, struct bytes match)
{
    int count = MAX(matcher->capture_count, at_least);

    if (count > LUA_MINSTACK / 2) luaL_checkstack(matcher->pace.lua, count, "too many captures");
    for (int i = 0; i < count; i++) push_capture(matcher, i, match);
    return count;
}

static size_t starting_offset(lua_State *lua, struct bytes subject)
{
    lua_Integer position = optional_integer(lua, 3, 1);

    if (position < 0) position += (lua_Integer)subject.size + 1;
    return position < 1 ? 0 : MIN((size_t)position - 1, subject.size);
}

static int find_or_match(lua_State *lua, bool with_positions)
{
    struct bytes subject = check_bytes(lua, 1), pattern = check_bytes(lua, 2), match;
    size_t from = starting_offset(lua, subject);
    struct matcher matcher;

    matcher_init(&matcher, lua, subject);
    if (with_positions && (lua_toboolean(lua, 4) || !strpbrk(pattern.data, "^$*+?.([%-"))) {
        match = (struct bytes){find_plain(bytes_slice(subject, from, subject.size), pattern), pattern.size};
        matcher.capture_count = 0;
    } else {
        bool anchored = *pattern.data == '^';
        match = matcher_search(&matcher, from, pattern.data + anchored, anchored);
    }
    if (!match.data) {
        lua_pushnil(lua);
        return 1;
    }
    if (!with_positions) return push_captures(&matcher, 1, match);
    lua_pushinteger(lua, (lua_Integer)offset_of(&matcher, match) + 1);
    lua_pushinteger(lua, (lua_Integer)(offset_of(&matcher, match) + match.size));
    return 2 + push_captures(&matcher, 0, match);
}

int string_find(lua_State *lua) { return find_or_match(lua, true); }

int string_match(lua_State *lua) { return find_or_match(lua, false); }

static size_t offset_to_resume_at(const struct matcher *matcher, struct bytes match)
{
    return offset_of(matcher, match) + MAX(match.size, 1);
}

static int next_match(lua_State *lua)
{
    enum { SUBJECT = lua_upvalueindex(1), PATTERN = lua_upvalueindex(2), OFFSET = lua_upvalueindex(3) };
    struct matcher matcher;

    matcher_init(&matcher, lua, check_bytes(lua, SUBJECT));
    struct bytes match =
        matcher_search(&matcher, (size_t)check_integer(lua, OFFSET), check_bytes(lua, PATTERN).data, false);
    if (!match.data) return 0;
    lua_pushinteger(lua, (lua_Integer)offset_to_resume_at(&matcher, match));
    lua_copy(lua, -1, OFFSET);
    return push_captures(&matcher, 1, match);
}

int string_gmatch(lua_State *lua)
{
    luaL_checkstring(lua, 1);
    luaL_checkstring(lua, 2);
    lua_settop(lua, 2);
    lua_pushinteger(lua, 0);
    lua_pushcclosure(lua, next_match, 3);
    return 1;
}

enum { REPLACEMENT = 3 };

/* A percent sign before anything but a digit stands for that character, even the terminator. */
static void add_template(struct matcher *matcher, luaL_Buffer *out, struct bytes match)
{
    struct bytes template = check_bytes(matcher->pace.lua, REPLACEMENT);

    pace_add(&matcher->pace, template.size);
    for (const char *at = template.data; at < template.data + template.size; at++) {
        if (*at != '%' || !character_is(*++at, CLASS_DIGIT)) {
            luaL_addchar(out, *at);
        } else if (*at == '0') {
            add_bytes(out, match);
        } else {
            push_capture(matcher, *at - '1', match);
            add_top(out);
        }
    }
}

static void add_computed(struct matcher *matcher, luaL_Buffer *out, struct bytes match)
{
    lua_State *lua = matcher->pace.lua;

    if (lua_istable(lua, REPLACEMENT)) {
        push_capture(matcher, 0, match);
        lua_gettable(lua, REPLACEMENT);
    } else {
        lua_pushvalue(lua, REPLACEMENT);
        lua_call(lua, push_captures(matcher, 1, match), 1);
    }
    if (lua_isstring(lua, -1)) {
        add_top(out);
    } else if (lua_toboolean(lua, -1)) {
        RAISE(lua, "invalid replacement value (a %s)", luaL_typename(lua, -1));
    } else {
        lua_pop(lua, 1);
        add_bytes(out, match);
    }
}

int string_gsub(lua_State *lua)
{
    struct bytes subject = check_bytes(lua, 1);
    const char *pattern = luaL_checkstring(lua, 2);
    lua_Integer most = optional_int(lua, 4, LUA_MAXINTEGER), count = 0;
    bool anchored = *pattern == '^', is_template = lua_isstring(lua, REPLACEMENT);
    size_t copied = 0, from = 0;
    struct matcher matcher;
    luaL_Buffer out;

    luaL_argcheck(lua, is_template || lua_istable(lua, REPLACEMENT) || lua_isfunction(lua, REPLACEMENT), REPLACEMENT,
                  "string/function/table expected");
    matcher_init(&matcher, lua, subject);
    luaL_buffinit(lua, &out);
    for (; count < (anchored ? MIN(most, 1) : most); count++) {
        struct bytes match = matcher_search(&matcher, from, pattern + anchored, anchored);

        if (!match.data) break;
        add_bytes(&out, bytes_slice(subject, copied, offset_of(&matcher, match)));
        (is_template ? add_template : add_computed)(&matcher, &out, match);
        copied = offset_of(&matcher, match) + match.size;
        from = offset_to_resume_at(&matcher, match);
    }
    add_bytes(&out, bytes_slice(subject, copied, subject.size));
    luaL_pushresult(&out);
    lua_pushinteger(lua, count);
    return 2;
}
