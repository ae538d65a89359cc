/* describe.h: adds values to a transcript's line. Both stop soon after the line is too long to be shown in full. */
#pragma once

#include <lua.h>

#include "scripting/debugger/transcript.h"

/* Describes and pops the value on top of the stack, without running a metamethod. */
void describe_value(struct transcript *transcript, lua_State *lua);

/* Takes well-formed RESP. */
void describe_reply(struct transcript *transcript, const char *resp);
