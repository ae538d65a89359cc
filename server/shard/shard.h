/* shard.h: a part of the keyspace, and the inbox of work for it.
 *
 * A shard is run by one worker at a time, which is said to hold it. That is usually its home worker; but a worker
 * with a little work for a shard that nobody holds runs it itself, which is cheaper than waking a thread and being
 * woken in return.
 *
 * Thread:     `lock` guards the inbox and `is_held`. The rest belongs to the holder, so commands take no lock.
 * Invariants: the inbox runs first in, first out;
 *             if it is not empty and the shard is not held, some worker is about to visit, or eviction
 *             has paused the shard and it is due shortly. */
#pragma once

#include <pthread.h>

#include "server/mail.h"
#include "server/shard/eviction.h"
#include "server/shard/keyspace.h"
#include "server/shard/pacing.h"
#include "server/shard/waiters.h"

enum { GUESSES_MAX = 128 };

struct database {
    struct keyspace keyspace;
    struct table watched, awaited; /* Key indexes. They stay in place when SWAPDB exchanges keyspaces. */
};

struct shard {
    pthread_mutex_t lock;
    struct mail_list inbox;
    bool is_held;
    _Atomic int64_t due_unix_ms; /* When the home worker should visit, even with an empty inbox. */

    _Alignas(CACHE_LINE) struct node *node;
    unsigned index; /* Also its home worker's, and its first slot. */
    struct database *databases;
    struct entry *(*fetch_missing)(struct call *call, struct bytes key); /* Only on the debugger's scratch shard. */

    _Alignas(CACHE_LINE) struct mail_list backlog; /* Batches taken from the inbox and not yet begun. */
    struct waiters waiters;
    struct pacing pacing;
    int64_t expiry_due_unix_ms;
    int expiry_database;
    int64_t held_since_us;
    struct counter op_count, longest_hold_us; /* Any thread may read them. */
    struct eviction eviction;
    struct keyspace *guessed; /* The one that may be using `guesses`. */
    struct guess guesses[GUESSES_MAX + 1];
};

struct shard *shard_create(struct node *node, unsigned index);
/* For a shard that has had no watchers or waiters. */
void shard_destroy(struct shard *shard);

/* Appends `lists[i]` to the inbox of each shard i in `shards`, as one step: all shards see all hand-overs in one
 * order. The caller must then visit each shard, or ask a worker to. */
void shards_hand_over(struct node *node, uint64_t shards, struct mail_list *lists);

/* The same for one batch. */
void shard_hand_over(struct shard *shard, struct mail *batch);

/* Whether `worker` should visit the shard itself for this many operations. If not, the home worker has been asked. */
bool shard_suits(struct shard *shard, const struct worker *worker, size_t op_count);

/* Runs the inbox and the chores that are due. Does nothing if another worker holds the shard: that one will. */
void shard_visit(struct shard *shard, struct worker *worker);

/* The rest is for the holder. */

void shard_take_inbox(struct shard *shard);

/* Lets go of a shard, after worker_publish. */
void shard_release(struct shard *shard, struct worker *worker);
