/* cluster.h: this node's name and the slots that it serves.
 *
 * Thread: any reads; changes are node-wide jobs. */
#pragma once

#include <stdatomic.h>

#include "slots/hash_slot.h"

enum { NODE_ID_SIZE = 40 };

struct cluster {
    char node_id[NODE_ID_SIZE + 1], shard_id[NODE_ID_SIZE + 1];
    _Atomic int owned_count;
    _Atomic uint64_t owned[SLOT_COUNT / 64];
};

void cluster_init(struct cluster *cluster, bool owns_all_slots);
void cluster_set_owned(struct cluster *cluster, int slot, bool is_owned);

static inline bool cluster_owns(const struct cluster *cluster, int slot)
{
    return cluster->owned[slot / 64] >> slot % 64 & 1;
}

/* As in Redis, no key is served until every slot is. */
static inline bool cluster_is_up(const struct cluster *cluster) { return cluster->owned_count == SLOT_COUNT; }

/* Finds the first run of owned slots from `*first` on. */
bool cluster_next_range(const struct cluster *cluster, int *first, int *last);
