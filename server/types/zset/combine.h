/* combine.h: the union, intersection and difference of sorted sets and plain sets, whose members all score 1.
 *
 * Thread:   whoever holds the shard.
 * Lifetime: a result borrows members from its inputs, so it lasts until one of them changes. */
#pragma once

#include "net/arena.h"
#include "net/buffer.h"
#include "server/types/set.h"
#include "server/types/zset.h"

/* At most one of the two has members. */
struct zset_input {
    struct zset zset;
    struct set set;
    double weight;
};

enum zset_aggregate { AGGREGATE_SUM, AGGREGATE_MIN, AGGREGATE_MAX, AGGREGATE_COUNT };

struct zset_inputs {
    struct zset_input *items;
    size_t count;
    enum zset_aggregate aggregate;
};

/* Elements in order. Start it zeroed. */
struct zset_result {
    struct buffer elements;
    struct arena members; /* Those that could not be borrowed. */
};

/* These may reorder the inputs. */
void zset_union(struct zset_inputs inputs, struct zset_result *result);
void zset_intersection(struct zset_inputs inputs, struct zset_result *result);
void zset_difference(struct zset_inputs inputs, struct zset_result *result);
size_t zset_intersection_count(struct zset_inputs inputs, size_t limit);

void zset_result_free(struct zset_result *result);

static inline size_t zset_result_count(const struct zset_result *result)
{
    return result->elements.size / sizeof(struct zset_element);
}

static inline struct zset_element *zset_result_elements(const struct zset_result *result)
{
    return (void *)result->elements.data;
}
