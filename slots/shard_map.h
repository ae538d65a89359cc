/* shard_map.h: which shard holds a slot. Slots are dealt out in turn, so a range of them uses every shard. */
#pragma once

#include "slots/hash_slot.h"

struct shard_map {
    unsigned shard_count;
    uint64_t reciprocal; /* Divides by multiplying, which is exact for numbers as small as slots. */
};

static inline struct shard_map shard_map_of(unsigned shard_count)
{
    return (struct shard_map){shard_count, (1ULL << 32) / shard_count + 1};
}

/* The slot's position among those of its shard. */
static inline unsigned shard_map_position(const struct shard_map *map, int slot)
{
    return (unsigned)((uint64_t)slot * map->reciprocal >> 32);
}

static inline unsigned shard_map_owner(const struct shard_map *map, int slot)
{
    return (unsigned)slot - shard_map_position(map, slot) * map->shard_count;
}
