/* convert.h: replies as Lua values, and Lua values as replies. Nothing here runs a metamethod. */
#pragma once

#include <lua.h>

#include "net/resp_writer.h"

/* Pushes the reply that starts at `resp`, which a command of this server wrote. Returns its end. */
const char *push_reply(lua_State *lua, const char *resp);

/* Writes the value on top of the stack. Raises an error, halfway through, if that outgrows the memory limit. */
void write_reply(lua_State *lua, struct resp_writer *writer);

/* Replaces the value on top of the stack with {field = value}. */
void wrap_in_table(lua_State *lua, const char *field);

/* Pushes a field of the table at the absolute `index`, but only if it has the given type. */
bool push_field(lua_State *lua, int index, const char *field, int type);
