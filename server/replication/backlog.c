#include "server/replication/backlog.h"

#include "net/memory.h"

enum { BLOCK_SIZE = 32 * 1024, BLOCKS_AT_FIRST = 16 };

static char **place_of(const struct backlog *backlog, int64_t offset)
{
    return &backlog->blocks[(size_t)(offset / BLOCK_SIZE) & (backlog->capacity - 1)];
}

static int64_t next_block(int64_t offset) { return offset - offset % BLOCK_SIZE + BLOCK_SIZE; }

static void grow(struct backlog *backlog)
{
    struct backlog old = *backlog;

    backlog->capacity = MAX(2 * old.capacity, BLOCKS_AT_FIRST);
    backlog->blocks = mem_zalloc(backlog->capacity * sizeof *backlog->blocks);
    for (int64_t at = old.start; at < old.end; at = next_block(at)) *place_of(backlog, at) = *place_of(&old, at);
    mem_free(old.blocks);
}

void backlog_append(struct backlog *backlog, struct bytes bytes)
{
    while (bytes.size) {
        if ((size_t)(backlog->end / BLOCK_SIZE - backlog->start / BLOCK_SIZE) >= backlog->capacity) grow(backlog);

        char **block = place_of(backlog, backlog->end);
        size_t size = MIN(bytes.size, (size_t)(next_block(backlog->end) - backlog->end));
        if (!*block) *block = mem_alloc(BLOCK_SIZE);
        memcpy(*block + backlog->end % BLOCK_SIZE, bytes.data, size);
        backlog->end += (int64_t)size;
        bytes = bytes_slice(bytes, size, bytes.size);
    }
}

void backlog_trim(struct backlog *backlog, int64_t offset)
{
    for (; next_block(backlog->start) <= offset; backlog->start = next_block(backlog->start)) {
        mem_free(*place_of(backlog, backlog->start));
        *place_of(backlog, backlog->start) = NULL;
    }
}

void backlog_restart(struct backlog *backlog, int64_t offset)
{
    for (size_t i = 0; i < backlog->capacity; i++) mem_free(backlog->blocks[i]);
    mem_free(backlog->blocks);
    *backlog = (struct backlog){.start = offset, .end = offset};
}

size_t backlog_gather(const struct backlog *backlog, int64_t offset, struct iovec *vectors, size_t limit)
{
    size_t count = 0;

    for (; offset < backlog->end && count < limit; offset = next_block(offset))
        vectors[count++] = (struct iovec){*place_of(backlog, offset) + offset % BLOCK_SIZE,
                                          (size_t)(MIN(next_block(offset), backlog->end) - offset)};
    return count;
}
