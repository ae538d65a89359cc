/* scripts.h: all of a node's scripting state.
 *
 * Thread: as each part's header says. */
#pragma once

#include "server/node.h"
#include "server/scripts/functions.h"
#include "server/scripts/interpreter.h"
#include "server/scripts/long_runs.h"
#include "server/shard/shard.h"

#define ERR_NO_SCRIPT "NOSCRIPT No matching script. Please use EVAL."

struct scripts {
    struct script_cache cache;
    struct functions functions;
    struct long_runs long_runs;
    _Atomic int scratch_session_count; /* Of the debugger. */

    /* Checks the syntax for SCRIPT LOAD, which holds no shard. */
    pthread_mutex_t checker_lock;
    struct interpreter checker;

    struct interpreter interpreters[]; /* By shard. */
};

struct scripts *scripts_create(unsigned shard_count);

/* Any thread may call these two. The first returns false after appending an error reply's text. */
bool scripts_load(const struct call *call, struct bytes source, struct digest *digest, struct buffer *error);
int64_t scripts_engine_memory(const struct node *node, enum engine_kind kind);

/* Needs every shard. */
void scripts_flush(struct node *node, bool at_once);

void reply_and_free_error(struct call *call, struct buffer *error);

static inline struct interpreter *call_interpreter(const struct call *call)
{
    return &call->node->scripts->interpreters[call->shard->index];
}
