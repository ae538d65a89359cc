/* waiters.h: the shard's side of blocking.h: who waits, which keys have news for them, and when they give up.
 *
 * Thread: whoever holds the shard. */
#pragma once

#include "net/chain.h"
#include "net/counter.h"
#include "server/commands/call.h"
#include "server/types/timers.h"

enum waiter_kind { ANY_WAITER, WAITER_MINDING_LOSS, WAITER_KINDS };

struct waiters {
    struct chain signalled; /* Awaited keys that the current unit has changed. */
    struct timers timeouts;

    /* Any thread may read these. */
    struct counter count;
    struct counter key_counts[WAITER_KINDS]; /* Keys that have waiters of each kind. */
};

void waiters_init(struct waiters *waiters);

void waiters_signal(struct shard *shard, struct database *database, struct bytes key);
void waiters_signal_all(struct shard *shard, struct database *database);

/* Runs the commands that wait for signalled keys, and those that they wake in turn. */
void waiters_serve(const struct call *call);

/* Ends each wait on the call's shard for which `judge`, given the waiting call, returns an error. */
void waiters_refuse(const struct call *call, const char *(*judge)(const struct call *waiting));

void waiters_time_out(const struct call *call);

/* Ends the wait of a client that is blocked on the call's shard, with `error`, or as a timeout does if that is NULL.
 * Returns false if it was not waiting. */
bool waiters_release(const struct call *call, struct client *client, const char *error);
