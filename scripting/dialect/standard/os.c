#include <time.h>

#include "scripting/dialect/standard/standard.h"

/* The thread's time, so that the work of other shards does not count. */
static int os_clock(lua_State *lua)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    lua_pushnumber(lua, (double)used.tv_sec + (double)used.tv_nsec / 1e9);
    return 1;
}

int open_os(lua_State *lua)
{
    static const luaL_Reg functions[] = {{"clock", os_clock}, {NULL, NULL}};

    luaL_newlib(lua, functions);
    return 1;
}
