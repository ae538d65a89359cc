/* interpreter.h: one shard's Lua: an engine for scripts, with those it has compiled, and one for functions.
 * Zeroed, it is empty; each engine is made when first needed.
 *
 * Thread: whoever holds the shard; any may read `memory`. */
#pragma once

#include "scripting/engine.h"
#include "server/commands/call.h"
#include "server/scripts/cache.h"

enum { ENGINE_KINDS = ENGINE_FOR_FUNCTIONS + 1 };

struct compiled {
    struct script *script;
    int routine;
    struct link link;
};

struct interpreter {
    _Alignas(CACHE_LINE) struct engine *engines[ENGINE_KINDS];
    struct counter memory[ENGINE_KINDS];
    struct output command_reply; /* Of the last command that a script called. */

    struct table compiled;
    struct chain compiled_in_order;
    size_t sweep_at_count;
};

struct engine *interpreter_engine(struct interpreter *interpreter, enum engine_kind kind,
                                  const struct settings *settings);

/* Brings `memory` up to date after using an engine. */
void interpreter_measure(struct interpreter *interpreter, enum engine_kind kind);

/* Drops an engine and all that was compiled in it. Unless `at_once`, that is freed in the background. */
void interpreter_reset(struct interpreter *interpreter, enum engine_kind kind, bool at_once);

/* Both compile the script if this shard has not yet, and return NULL after sending an error. */
const struct compiled *interpreter_prepare_digest(struct call *call, struct bytes text);
const struct compiled *interpreter_prepare_source(struct call *call, struct bytes source);
