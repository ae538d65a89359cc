#include "scripting/libraries/scratch.h"

#include <lauxlib.h>

void scratch_grow(struct scratch *scratch, size_t used, size_t needed)
{
    size_t capacity = MAX(needed, 2 * scratch->capacity);

    luaL_checkstack(scratch->lua, 1, NULL);
    scratch->data = memcpy(lua_newuserdatauv(scratch->lua, capacity, 0), scratch->data, used);
    scratch->capacity = capacity;
    lua_replace(scratch->lua, scratch->anchor);
}
