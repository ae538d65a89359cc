/* list_chunk.h: consecutive elements of a list in one allocation, with room to grow at both ends.
 *
 *     header | free | link, payload | link, payload | ... | free
 *
 * An element's tag says how to read its payload. Its link is one byte: that tag xor the one before it, which is 0 for
 * the first. So whoever knows one tag can walk both ways, at a cost of one byte for an element.
 *
 * Thread: whoever owns the list. */
#pragma once

#include <endian.h>

#include "net/number.h"
#include "net/varint.h"

enum list_end { LIST_HEAD, LIST_TAIL };

/* What a chunk may hold. An element that is too large for any chunk gets one of its own. */
struct list_limit {
    uint32_t count, size;
};

struct list_chunk {
    bool is_spine;    /* Always false; see list.h. */
    uint8_t last_tag; /* Which is the link of the end. */
    uint16_t count;
    uint32_t begin, size, capacity;
    uint8_t data[];
};

/* Up to TAG_SHORT_MAX, a tag is the size of a string. The next eight stand for integers of one to eight bytes, highest
 * first. A long string has its size before it, as a varint, and again reversed after it. */
enum { TAG_SHORT_MAX = 246, TAG_LONG = 255 };

/* An element as a chunk holds it. Equal texts have equal forms. */
struct stored {
    struct bytes bytes;
    uint8_t tag;
};

/* An integer's bytes are written to `room`. */
static inline struct stored stored_form(struct bytes text, uint64_t *room)
{
    int64_t value;

    if (text.size > TAG_SHORT_MAX) return (struct stored){text, TAG_LONG};
    if (text.size < 2 || !bytes_to_i64(text, &value)) return (struct stored){text, (uint8_t)text.size};

    size_t size = sizeof value - (size_t)__builtin_clrsbll(value) / 8;
    *room = htobe64((uint64_t)value);
    return (struct stored){{(const char *)(room + 1) - size, size}, (uint8_t)(TAG_SHORT_MAX + size)};
}

static inline bool tag_is_integer(uint8_t tag) { return tag > TAG_SHORT_MAX && tag != TAG_LONG; }

/* Elements tend to share their size and their start, so the last byte tells them apart best. */
static inline bool stored_equal(struct stored in_chunk, struct stored wanted)
{
    size_t size = wanted.bytes.size;
    if (!size) return !in_chunk.tag;

    int difference =
        (in_chunk.tag ^ wanted.tag) | ((in_chunk.bytes.data + in_chunk.bytes.size)[-1] ^ wanted.bytes.data[size - 1]);
    return UNLIKELY(!difference) && bytes_equal(in_chunk.bytes, wanted.bytes);
}

/* An integer is written to `digits`, which has room for INTEGER_TEXT_MAX. */
static inline struct bytes stored_text(struct stored in_chunk, char *digits)
{
    if (!tag_is_integer(in_chunk.tag)) return in_chunk.bytes;

    /* The load starts early, in the header at worst, so as not to pass the end. */
    uint64_t word = be64toh(load_u64(in_chunk.bytes.data + in_chunk.bytes.size - sizeof word));
    size_t spare_bits = 8 * (sizeof word - in_chunk.bytes.size);
    return i64_to_bytes(digits, (int64_t)(word << spare_bits) >> spare_bits);
}

static inline size_t stored_size(struct stored stored)
{
    return 1 + stored.bytes.size + (stored.tag == TAG_LONG ? 2 * varint_size(stored.bytes.size) : 0);
}

/* A point between two elements, or at an end. */
struct chunk_cursor {
    const uint8_t *at;
    uint8_t tag; /* Of the element before it. */
};

static inline const uint8_t *chunk_first(const struct list_chunk *chunk) { return chunk->data + chunk->begin; }

static inline struct chunk_cursor chunk_end(const struct list_chunk *chunk, enum list_end end)
{
    if (end == LIST_HEAD) return (struct chunk_cursor){chunk_first(chunk), 0};
    return (struct chunk_cursor){chunk_first(chunk) + chunk->size, chunk->last_tag};
}

static inline size_t tag_payload_size(uint8_t tag) { return tag > TAG_SHORT_MAX ? tag - TAG_SHORT_MAX : tag; }

/* Reads the element after the cursor, and steps over it. */
static inline struct stored chunk_read(struct chunk_cursor *cursor)
{
    uint8_t tag = cursor->tag ^= *cursor->at;
    const uint8_t *data = cursor->at + 1;
    uint64_t size = tag_payload_size(tag);

    cursor->at = data + size;
    if (UNLIKELY(tag == TAG_LONG)) {
        data = varint_read(data, &size);
        cursor->at = data + size + varint_size(size);
    }
    return (struct stored){{(const char *)data, size}, tag};
}

/* Reads the element before the cursor, and steps back over it. */
static inline struct stored chunk_read_back(struct chunk_cursor *cursor)
{
    uint8_t tag = cursor->tag;
    const uint8_t *end = cursor->at;
    size_t size = tag_payload_size(tag);

    if (UNLIKELY(tag == TAG_LONG)) {
        size = *--end & 127;
        for (int shift = 7; *end & 128; shift += 7) size |= (size_t)(*--end & 127) << shift;
    }
    cursor->at = end - size - (cursor->at - end) - 1;
    cursor->tag ^= *cursor->at;
    return (struct stored){{(const char *)end - size, size}, tag};
}

/* Whether the chunk, which may be NULL, can take `count` more elements of `size` stored bytes. */
static inline bool chunk_has_room(const struct list_chunk *chunk, size_t count, size_t size, struct list_limit limit)
{
    if (chunk) count += chunk->count, size += chunk->size;
    return count == 1 || (count <= limit.count && size <= limit.size);
}

/* Where element `index` starts; for the chunk's count, where the last one ends. */
struct chunk_cursor chunk_seek(const struct list_chunk *chunk, size_t index);

/* The functions below may move `*chunk`. Those that add to it create it if it is NULL, and the others may leave it
 * empty. No element that they are given may lie in the chunk. */

/* Pushes as many of the elements as there is room for, in turn, and returns how many. */
size_t chunk_push(struct list_chunk **chunk, enum list_end end, const struct stored *elements, size_t count,
                  struct list_limit limit);

/* In these two the caller has checked for room. */
void chunk_insert(struct list_chunk **chunk, size_t index, struct stored element, struct list_limit limit);
void chunk_absorb(struct list_chunk **chunk, struct list_chunk **next, struct list_limit limit);

void chunk_remove(struct list_chunk **chunk, size_t index, size_t count);

/* Removes the first `most` elements from that end that equal `element`, and returns how many there were. */
size_t chunk_remove_equal(struct list_chunk **chunk, enum list_end end, struct stored element, size_t most);

/* Moves the elements from `index` on to a new chunk. */
struct list_chunk *chunk_split(struct list_chunk **chunk, size_t index);

struct list_chunk *chunk_copy(const struct list_chunk *chunk);
