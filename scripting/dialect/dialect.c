#include "scripting/dialect/dialect.h"

#include "scripting/dialect/internals.h"
#include "scripting/dialect/messages.h"
#include "scripting/dialect/source.h"
#include "scripting/dialect/standard/standard.h"
#include "scripting/libraries/libraries.h"

void dialect_open(lua_State *lua)
{
    static const luaL_Reg libraries[] = {
        {"_G", open_base},           {"coroutine", open_coroutine}, {"math", open_math}, {"os", open_os},
        {"string", open_string},     {"table", open_table},         {"bit", open_bit},   {"cjson", open_cjson},
        {"cmsgpack", open_cmsgpack}, {"struct", open_struct},
    };

    internals_prepare(lua);
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        lua_pushcfunction(lua, libraries[i].func);
        lua_call(lua, 0, 1);
        lua_setglobal(lua, libraries[i].name);
    }
}

struct load {
    struct bytes source;
    const char *chunk_name;
    int status;
};

static int translate_and_load(lua_State *lua)
{
    struct load *load = lua_touserdata(lua, 1);
    size_t size;

    source_push_translation(lua, load->source);
    const char *text = lua_tolstring(lua, -1, &size);
    load->status = luaL_loadbufferx(lua, text, size, load->chunk_name, "t");
    if (load->status == LUA_ERRSYNTAX) messages_reword_syntax_error(lua);
    return 1;
}

int dialect_load(lua_State *lua, struct bytes source, const char *chunk_name)
{
    struct load load = {source, chunk_name, LUA_OK};

    lua_pushcfunction(lua, translate_and_load);
    lua_pushlightuserdata(lua, &load);
    int status = lua_pcall(lua, 1, 1, 0);
    return status == LUA_OK ? load.status : status;
}
