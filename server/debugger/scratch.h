/* scratch.h: a private node of one shard, which copies each key from the real node when a command first looks for it.
 * It has no clients, log or replicas, so nobody can tell what is done to it.
 *
 * Thread: one that is not a worker, since it waits for each copy. */
#pragma once

#include "server/commands/call.h"

struct scratch;

/* Call this one on `worker`, which will have the copies made. */
struct scratch *scratch_create(struct worker *worker);
void scratch_destroy(struct scratch *scratch);

/* A call that has all of the scratch node in hand. */
struct call scratch_call(struct scratch *scratch);

/* Why a command without keys cannot run on a scratch node, or NULL. */
const char *scratch_refusal(const struct command *command);
