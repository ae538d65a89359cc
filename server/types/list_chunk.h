/* list_chunk.h: consecutive elements of a list in one allocation, with room to grow at both ends.
 *
 *     header | free | size, bytes, size reversed | size, bytes, size reversed | ... | free
 *
 * Sizes are varints. An offset counts bytes from the first element, so it survives a move of the chunk.
 *
 * Thread: whoever owns the list. */
#pragma once

#include "net/bytes.h"
#include "net/varint.h"

enum list_end { LIST_HEAD, LIST_TAIL };

/* What a chunk may hold. An element that is too large for any chunk gets one of its own. */
struct list_limit {
    uint32_t count, size;
};

struct list_chunk {
    bool is_spine; /* Always false; see list.h. */
    uint16_t count;
    uint32_t begin, size, capacity;
    uint8_t data[];
};

static inline size_t chunk_encoded_size(struct bytes element) { return element.size + 2 * varint_size(element.size); }
static inline const uint8_t *chunk_first(const struct list_chunk *chunk) { return chunk->data + chunk->begin; }

/* Reads the element that starts at `*at`, and steps over it. */
static inline struct bytes chunk_read(const uint8_t **at)
{
    uint64_t size;
    const uint8_t *data = varint_read(*at, &size);
    *at = data + size + (data - *at);
    return (struct bytes){(const char *)data, size};
}

/* Reads the element that ends at `*at`, and steps back over it. */
static inline struct bytes chunk_read_back(const uint8_t **at)
{
    const uint8_t *end = *at - 1;
    size_t size = *end & 127;
    for (int shift = 7; UNLIKELY(*end & 128); shift += 7) size |= (size_t)(*--end & 127) << shift;
    *at = end - size - (*at - end);
    return (struct bytes){(const char *)end - size, size};
}

/* Whether the chunk, which may be NULL, can take `count` more elements of `size` encoded bytes. */
static inline bool chunk_has_room(const struct list_chunk *chunk, size_t count, size_t size, struct list_limit limit)
{
    if (chunk) count += chunk->count, size += chunk->size;
    return count == 1 || (count <= limit.count && size <= limit.size);
}

/* Where element `index` starts; for the chunk's count, where the last one ends. */
size_t chunk_offset(const struct list_chunk *chunk, size_t index);

/* The functions below may move `*chunk`. Those that add to it create it if it is NULL, and the others may leave it
 * empty. No element that they are given may lie in the chunk. */

/* Pushes as many of the elements as there is room for, in turn, and returns how many. */
size_t chunk_push(struct list_chunk **chunk, enum list_end end, const struct bytes *elements, size_t count,
                  struct list_limit limit);

/* In these two the caller has checked for room. */
void chunk_insert(struct list_chunk **chunk, size_t offset, struct bytes element, struct list_limit limit);
void chunk_absorb(struct list_chunk **chunk, struct list_chunk **next, struct list_limit limit);

void chunk_remove(struct list_chunk **chunk, size_t index, size_t count);

/* Removes the first `most` elements from that end that equal `element`, and returns how many there were. */
size_t chunk_remove_equal(struct list_chunk **chunk, enum list_end end, struct bytes element, size_t most);

/* Moves the elements from `index` on to a new chunk. */
struct list_chunk *chunk_split(struct list_chunk **chunk, size_t index);

struct list_chunk *chunk_copy(const struct list_chunk *chunk);
