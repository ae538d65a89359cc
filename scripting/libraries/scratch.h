/* scratch.h: working memory for one call of a library function.
 *
 * It counts against the state's limit and an error cannot leak it. Unlike a luaL_Buffer, it can grow while the
 * function walks tables on the stack. */
#pragma once

#include <lua.h>

#include "net/bytes.h"

struct scratch {
    lua_State *lua;
    int anchor; /* The place on the stack that keeps grown memory alive. */
    char *data;
    size_t capacity;
    char initial[1024];
};

static inline void scratch_init(struct scratch *scratch, lua_State *lua, int anchor)
{
    scratch->lua = lua;
    scratch->anchor = anchor;
    scratch->data = scratch->initial;
    scratch->capacity = sizeof scratch->initial;
}

/* Grows to at least `needed` bytes and keeps the first `used`. */
void scratch_grow(struct scratch *scratch, size_t used, size_t needed);
