/* backlog.h: the end of the replication stream, which all replicas read from. Zeroed, it is empty, at offset 0.
 *
 * Thread: its owner's. */
#pragma once

#include <sys/uio.h>

#include "net/bytes.h"

struct backlog {
    int64_t start, end; /* It has the bytes from the one offset up to the other. */
    char **blocks;      /* A ring, in which an offset alone decides a block's place. */
    size_t capacity;
};

void backlog_append(struct backlog *backlog, struct bytes bytes);

/* Frees the blocks that lie wholly before `offset`. */
void backlog_trim(struct backlog *backlog, int64_t offset);

/* Drops all bytes, and goes on at `offset`. */
void backlog_restart(struct backlog *backlog, int64_t offset);

/* Describes the bytes from `offset` on in at most `limit` vectors. Returns how many it used. */
size_t backlog_gather(const struct backlog *backlog, int64_t offset, struct iovec *vectors, size_t limit);
