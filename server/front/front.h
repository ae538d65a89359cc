/* front.h: a worker's connections, and its turns: the batches that they make, handed to the shards in one step.
 *
 * Thread: the worker's. */
#pragma once

#include "net/chain.h"
#include "server/front/idle.h"
#include "server/mail.h"
#include "server/node.h"

struct front {
    struct chain ready;     /* Connections with something to do. */
    struct chain unflushed; /* Connections with something to send, or to close. */
    bool has_just_sent;     /* The latest front_flush found any. */
    int64_t now_unix_ms;
    struct idle_watch idle;

    /* The turn under way, by shard. */
    uint64_t shards;
    bool has_window_across_shards;
    struct mail_list batches[THREADS_MAX];
    size_t op_counts[THREADS_MAX];
};

/* Serves some of the ready connections and hands their batches over. Returns the shards that the worker is to visit. */
uint64_t front_take_turn(struct worker *worker);

/* Starts sending. */
void front_flush(struct worker *worker);
