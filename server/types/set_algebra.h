/* set_algebra.h: the union, intersection and difference of sets.
 *
 * Thread:   whoever holds the shard.
 * Lifetime: a member lasts only while it is being visited. */
#pragma once

#include "server/types/set.h"

/* At least one. An operation may reorder them. */
struct set_operands {
    const struct set **sets;
    size_t count;
};

/* Takes each member of a result once, in ascending order if all operands are arrays of integers. */
struct set_sink {
    set_visit_fn *visit; /* NULL only counts. */
    void *context;
    size_t count;
    size_t limit; /* An intersection stops at this count, unless it is 0. */
};

typedef void set_operation_fn(struct set_operands operands, struct set_sink *sink);

void set_union(struct set_operands operands, struct set_sink *sink);
void set_intersection(struct set_operands operands, struct set_sink *sink);
void set_difference(struct set_operands operands, struct set_sink *sink);
