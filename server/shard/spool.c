#include "server/shard/spool.h"

#include <stdatomic.h>

enum { SMALL_MAX = 1 << 20 };

static _Atomic int64_t memory;

int64_t spool_memory(void) { return memory; }

static int64_t exempt_part(size_t capacity) { return capacity > SMALL_MAX ? (int64_t)capacity : 0; }

void spool_grow(struct buffer *spool, size_t extra)
{
    /* Other shards judge memory meanwhile, so at least the growth is announced beforehand. */
    int64_t before = exempt_part(spool->capacity), announced = exempt_part(3 * (spool->capacity + extra));

    memory += announced;
    buffer_grow(spool, extra);
    memory += exempt_part(spool->capacity) - before - announced;
}

void spool_free(struct buffer *spool)
{
    int64_t before = exempt_part(spool->capacity);

    buffer_free(spool);
    memory -= before;
}

void spool_empty(struct buffer *spool)
{
    spool->size = 0;
    if (UNLIKELY(spool->capacity > SMALL_MAX)) spool_free(spool);
}
