/* errors.h: errors as Redis's scripts know them: tables of the form {err = "CODE text"}. */
#pragma once

#include <lua.h>

#include "net/bytes.h"

void push_error(lua_State *lua, struct bytes code_and_text);
_Noreturn void raise_error(lua_State *lua, const char *code_and_text);

/* Pushes an error that a command replied with, marked as Redis marks it. */
void push_command_error(lua_State *lua, struct bytes code_and_text);

/* If the table at `index` is an error, makes it the engine's failure. */
bool fail_with_table(lua_State *lua, int index);

/* The message handler of every run: makes what was raised the engine's failure, and notes where it happened. */
int fail_with_raised(lua_State *lua);
