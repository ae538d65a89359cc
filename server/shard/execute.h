/* execute.h: makes calls and runs them: for a batch, for a transaction, for a script.
 *
 * Thread: whoever holds the shard. */
#pragma once

#include "server/commands/call.h"

struct batch;
struct op;

/* A call as of now with no command and no client, for the shard's own work and as the parent of others. */
struct call call_on_shard(struct shard *shard, struct worker *worker);

/* A call with the parent's time, place, client, flags and reply writer. Adjust those, then call_run. */
static inline struct call call_child(const struct call *parent, struct request request)
{
    struct call call = *parent;

    call.command = request.command;
    call.argv = request.argv;
    call.argc = request.argc;
    call.changed = call.effects_stated = call.failed = call.blocked = false;
    return call;
}

/* Runs the handler, counts it, and records its effect. A SELECT shows afterwards in call->database_index. */
void call_run(struct call *call);

/* Counts a command that ended without call_run, or that was refused before it ran. */
void call_count(const struct call *call);
void call_count_rejected(const struct call *call);

/* Ends a command, transaction or script: closes its unit of effects and serves the clients that it woke. */
void call_finish_unit(const struct call *call);

/* Whether the call may reach every key: as a node-wide job, or because the only shard has them all. */
bool call_reaches_all_keys(const struct call *call);

void call_select(struct call *call, int database_index);

/* Points the call at a slot, which must be on its shard unless it reaches all keys. Shard i's first slot is i. */
void call_move_to_slot(struct call *call, int slot);

/* Runs one operation of a batch, at the time in `base`, which it keeps fresh. */
void op_run(struct call *base, struct batch *batch, struct op *op);

/* Answers an operation with `error`. What only lets go of a watch or a wait still happens. */
void op_refuse(const struct call *base, struct batch *batch, struct op *op, const char *error);
