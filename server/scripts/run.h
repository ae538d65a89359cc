/* run.h: runs a script or function for EVAL, FCALL and their kin, and is its host: decides which commands it may
 * call, and runs them.
 *
 * The slot rule: a script may touch undeclared keys, but only in its own slot, which is that of its declared keys,
 * or else of the first key that it touches. The flag allow-cross-slot-keys lifts that.
 *
 * Thread: whoever holds call->shard. */
#pragma once

#include "scripting/engine.h"
#include "server/commands/call.h"

/* Where the keys start in "EVAL script numkeys key ... arg ...". */
enum { SCRIPT_KEY_COUNT_AT = 2, SCRIPT_KEYS_AT = 3 };

struct runnable {
    enum engine_kind kind;
    int routine; /* In the engine of call->shard. */
    struct bytes name;
    unsigned flags;
};

struct interpreter;

/* Returns false after sending an error. */
bool parse_key_count(struct call *call, const char *if_not_a_number, int *key_count);

/* Sends the reply. */
void script_run(struct call *call, struct runnable runnable, int key_count);
/* The same for a routine in another interpreter than the shard's. */
void script_run_in(struct interpreter *interpreter, struct call *call, struct runnable runnable, int key_count);
