/* spool.h: buffers of changes on their way to the log, to replicas or to another node.
 *
 * Evicting a key only adds to such a buffer, so a large one is left out of maxmemory. It must grow and be freed through
 * these functions alone.
 *
 * Thread: a buffer's owner; any for spool_memory. */
#pragma once

#include "net/buffer.h"

void spool_grow(struct buffer *spool, size_t extra);
void spool_free(struct buffer *spool);

/* Keeps a small buffer for its next use. */
void spool_empty(struct buffer *spool);

/* The bytes of all large ones. */
int64_t spool_memory(void);

/* Afterwards any function may append `extra` bytes. */
static inline struct buffer *spool_reserve(struct buffer *spool, size_t extra)
{
    if (UNLIKELY(spool->capacity - spool->size <= extra)) spool_grow(spool, extra);
    return spool;
}

static inline void spool_append(struct buffer *spool, struct bytes bytes)
{
    buffer_append(spool_reserve(spool, bytes.size), bytes);
}
