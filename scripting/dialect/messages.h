/* messages.h: the errors of Lua 5.4's compiler and machine in the words of 5.1. */
#pragma once

#include <lua.h>

#define MESSAGE_CANNOT_YIELD "attempt to yield across metamethod/C-call boundary"

enum { MESSAGE_MAX = 256 };

/* Given what Lua is about to format, returns 5.1's text, or NULL with the arguments unread if the two agree. */
const char *messages_reword_runtime_error(char storage[MESSAGE_MAX], const char *format, va_list arguments);

/* Replaces the message on top of the stack. */
void messages_reword_syntax_error(lua_State *lua);
