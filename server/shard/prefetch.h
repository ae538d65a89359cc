/* prefetch.h: on a large keyspace, cache misses are most of a command's cost. Fetching for many commands at once
 * lets the misses overlap, and what that finds spares each command its own search.
 *
 * Thread: whoever holds the shard. */
#pragma once

#include "server/shard/batch.h"
#include "server/shard/shard.h"

/* Fetches the keys of `op` and of those after it, on into the backlog. Returns how many operations that covered. */
size_t prefetch_ahead(struct shard *shard, const struct op *op, struct mail *next_batch);
