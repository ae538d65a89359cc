#include "scripting/errors.h"

#include "scripting/convert.h"
#include "scripting/state.h"

#define FROM_COMMAND_FIELD "ignore_error_stats_update"

void push_error(lua_State *lua, struct bytes code_and_text)
{
    push_bytes(lua, code_and_text);
    wrap_in_table(lua, "err");
}

void raise_error(lua_State *lua, const char *code_and_text)
{
    push_error(lua, bytes_of(code_and_text));
    lua_error(lua);
    __builtin_unreachable();
}

void push_command_error(lua_State *lua, struct bytes code_and_text)
{
    push_error(lua, code_and_text);
    lua_pushboolean(lua, true);
    lua_setfield(lua, -2, FROM_COMMAND_FIELD);
}

static void fail(struct engine *engine, struct bytes code, struct bytes text, bool from_command)
{
    engine->error_text.size = 0;
    buffer_append(&engine->error_text, code);
    buffer_append(&engine->error_text, text);
    engine->failure = (struct script_failure){buffer_bytes(&engine->error_text), from_command};
}

bool fail_with_table(lua_State *lua, int index)
{
    if (!push_field(lua, index, "err", LUA_TSTRING)) return false;

    bool from_command = push_field(lua, index, FROM_COMMAND_FIELD, LUA_TBOOLEAN);
    if (from_command) lua_pop(lua, 1);
    fail(engine_of(lua), BYTES(""), to_bytes(lua, -1), from_command);
    lua_pop(lua, 1);
    return true;
}

/* The innermost Lua code: the error may come from a function in C that it called. */
static void note_place(lua_State *lua, struct buffer *place)
{
    lua_Debug frame;

    for (int level = 1; lua_getstack(lua, level, &frame) && lua_getinfo(lua, "Sl", &frame); level++) {
        if (frame.currentline < 0) continue;
        buffer_printf(place, "%.*s:%d", BYTES_PRINTF(bytes_of(frame.source)), frame.currentline);
        return;
    }
}

int fail_with_raised(lua_State *lua)
{
    struct engine *engine = engine_of(lua);
    int type = lua_type(lua, 1);

    engine->error_place.size = 0;
    note_place(lua, &engine->error_place);
    if (type == LUA_TTABLE) {
        if (fail_with_table(lua, 1)) return 0;
        if (push_field(lua, 1, "err", LUA_TNUMBER))
            fail(engine, BYTES(""), to_bytes(lua, -1), false);
        else
            fail(engine, BYTES("ERR "), BYTES("unknown error"), false);
    } else if (lua_isstring(lua, 1)) {
        fail(engine, BYTES("ERR "), to_bytes(lua, 1), false);
    } else {
        const char *truth = lua_toboolean(lua, 1) ? "true" : "false";
        fail(engine, BYTES("ERR "), bytes_of(type == LUA_TBOOLEAN ? truth : lua_typename(lua, type)), false);
    }
    return 0;
}
