/* replay.h: applies a stream of commands, from the log or from a primary, on all shards at once. The calling thread
 * parses and routes; a transaction is applied whole or not at all, and one that spans shards runs node-wide.
 *
 * Thread: one that is no worker. */
#pragma once

#include "server/commands/call.h"
#include "server/shard/errand.h"

struct replay {
    struct errand_line line;
    unsigned call_flags;
    int database_index; /* Selected at `offset`. */
    int64_t offset;     /* The stream's bytes that have been taken, in whole units. */
    /* If set, sees each command first, and returns true for one that is not for the shards. */
    bool (*intercept)(struct replay *replay, const struct bytes *argv, int argc);

    struct round *round;
    /* The first fault, from whichever thread. Read it after replay_finish. */
    _Atomic bool has_failed;
    struct buffer problem;
};

/* Calls carry CALL_REPLAYED and `call_flags`. */
void replay_init(struct replay *replay, struct node *node, unsigned call_flags);

/* Takes the whole units at the start of `stream`, which begins at replay->offset, and returns their size. They stay
 * borrowed until replay_finish. Stops early after a fault, or once it has passed `enough` bytes. */
size_t replay_feed(struct replay *replay, struct bytes stream, size_t enough);

/* Returns once all that was fed has been applied and published. False if there has been a fault. */
bool replay_finish(struct replay *replay);
