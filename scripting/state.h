/* state.h: the inside of an engine, for the files of this folder.
 *
 * Invariants: whatever can raise a Lua error runs inside engine_protect, and owns nothing that the error would leak;
 *             between runs the main stack holds just the values of enum engine_slot. */
#pragma once

#include "scripting/dialect/values.h"
#include "scripting/engine.h"
#include "scripting/heap.h"

enum engine_slot { SLOT_ERROR_HANDLER = 1, SLOT_INVOKE = 2 };

struct engine {
    lua_State *lua;
    enum engine_kind kind;

    /* The run under way. */
    struct script_host *host;
    struct library_draft *draft;  /* Set while a library registers its functions. */
    const char *stop_error;       /* Once set, every instruction raises it. */
    lua_State *_Atomic coroutine; /* The innermost one that runs, for ticks.c. NULL or `lua` if none does. */

    struct debugger *debugger; /* Usually NULL. */

    /* The last error. */
    struct script_failure failure;
    struct buffer error_text, error_place;

    struct heap heap;
};

static inline struct engine *engine_of(lua_State *lua) { return *(struct engine **)lua_getextraspace(lua); }

/* Calls the function on top of the stack with `job` as a light userdata. If that fails, sets engine->failure.
 * `host` may be NULL if none of a script's code will run. */
bool engine_protect(struct engine *engine, struct script_host *host, const void *job);

/* Pushes the compiled source, or raises an error that starts with `context`. */
void engine_load(lua_State *lua, struct bytes source, const char *chunk_name, const char *context);
