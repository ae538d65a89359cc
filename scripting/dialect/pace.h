/* pace.h: keeps a long library call within reach of SCRIPT KILL.
 *
 * Lua runs hooks only between instructions. A C function whose time is not bounded by the size of its input counts
 * its work here, and the count hook then runs as if that many instructions had. */
#pragma once

#include <lua.h>

#include "net/base.h"

struct pace {
    lua_State *lua;
    size_t work;
};

/* The hook may raise an error. */
void pace_run_hook(lua_State *lua);

static inline void pace_add(struct pace *pace, size_t work)
{
    enum { WORK_BETWEEN_HOOKS = 20000 };

    if (LIKELY((pace->work += work) < WORK_BETWEEN_HOOKS)) return;
    pace->work = 0;
    pace_run_hook(pace->lua);
}
