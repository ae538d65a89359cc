#include "server/cluster/cluster.h"

#include "net/random.h"

void cluster_init(struct cluster *cluster, bool owns_all_slots)
{
    random_hex(cluster->node_id, NODE_ID_SIZE);
    random_hex(cluster->shard_id, NODE_ID_SIZE);
    for (int slot = 0; slot < SLOT_COUNT; slot++) cluster_set_owned(cluster, slot, owns_all_slots);
}

void cluster_set_owned(struct cluster *cluster, int slot, bool is_owned)
{
    if (cluster_owns(cluster, slot) == is_owned) return;
    cluster->owned[slot / 64] ^= 1ULL << slot % 64;
    cluster->owned_count += is_owned ? 1 : -1;
}

bool cluster_next_range(const struct cluster *cluster, int *first, int *last)
{
    while (*first < SLOT_COUNT && !cluster_owns(cluster, *first)) ++*first;
    for (*last = *first; *last + 1 < SLOT_COUNT && cluster_owns(cluster, *last + 1);) ++*last;
    return *first < SLOT_COUNT;
}
