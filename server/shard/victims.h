/* victims.h: finds the key that a shard would miss least, by sampling, and remembers the runners-up.
 *
 * Thread: whoever holds the shard. */
#pragma once

#include "server/commands/call.h"
#include "server/types/entry.h"

enum { CANDIDATES_MAX = 16, TABLE_DRAWS_MAX = 256 };

/* Names a key by its hash, so that nobody has to tell the pool when the key moves or goes. */
struct candidate {
    int64_t rank; /* The highest goes first. */
    uint64_t hash;
    int database_index, slot;
};

/* Zeroed, it knows of no key. */
struct victims {
    enum eviction_policy policy;
    size_t candidate_count, draw_count;
    struct candidate candidates[CANDIDATES_MAX]; /* In ascending rank. */
    uint16_t table_draws[TABLE_DRAWS_MAX];       /* Tables to sample next, drawn in proportion to their keys. */
};

struct victim {
    struct entry *entry; /* NULL if this round of samples found none. */
    /* For comparing shards: one more means twice as long unused, half as long to live, or one step less frequent. */
    double coldness;
};

/* The keys that the policy may evict. Any thread may ask, of any shard. */
int64_t victims_count(const struct shard *shard);

/* Points the call at the victim's database and slot. The shard must have a key that may be evicted. */
struct victim victims_choose(struct victims *victims, struct call *call);
