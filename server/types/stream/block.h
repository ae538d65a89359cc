/* block.h: consecutive entries of a stream, packed in one allocation.
 *
 *     header | the first entry's field names | records -> free room <- a mark for each record
 *
 * A record is its ID less the block's first, then its values; it repeats no field names if they are the first entry's.
 * Marks give the records' offsets, for binary search and for walking backwards. Deleting only flags the mark.
 *
 * Thread: whoever owns the stream. */
#pragma once

#include "net/varint.h"
#include "server/types/stream/id.h"

/* The most bytes that an entry's names and values may have together. */
enum { STREAM_ENTRY_MAX = 1 << 30 };

/* The largest block that can take any further entry, and still have an offset for it. */
enum { BLOCK_APPENDABLE_MAX = STREAM_ENTRY_MAX + STREAM_ENTRY_MAX / 2 };

/* When a block is full: the settings stream-node-max-entries and stream-node-max-bytes. 0 is no limit. */
struct block_limits {
    size_t entries, bytes;
};

/* An entry to be added. */
struct new_entry {
    struct stream_id id;
    const struct bytes *words; /* Names and values by turns. */
    size_t field_count;        /* At least 1. */
};

/* An entry being read. It points into the stream, and lasts until that changes. */
struct stream_entry {
    struct stream_id id;
    size_t field_count;
    const uint8_t *names; /* NULL if they lie among the values. */
    const uint8_t *values;
};

struct stream_block {
    struct stream_id first_id, last_id; /* Of its records, deleted or not. */
    uint32_t size, capacity;            /* Of `data`; the size leaves out the marks. */
    uint32_t record_count, live_count;
    uint32_t first_live;
    uint32_t name_count;
    uint64_t listpack_size;
    uint8_t data[];
};

struct block_mark {
    uint32_t offset : 31;
    uint32_t is_deleted : 1;
};

/* The bytes of the names and values, with one more for each, so that empty ones count too. */
size_t new_entry_size(const struct new_entry *entry);

/* A block with that one entry, and room for `expected_size` bytes in all. */
struct stream_block *block_create(const struct new_entry *entry, size_t expected_size);
/* The same with only the entry's names and ID, which must be the ID of the first entry that is appended. */
struct stream_block *block_create_empty(const struct new_entry *entry, size_t expected_size);
struct stream_block *block_copy(const struct stream_block *block);

bool block_accepts(const struct stream_block *block, const struct new_entry *entry, struct block_limits limits);

/* These three may move the block. The second is for a caller who knows whether the entry has the block's names. */
struct stream_block *block_append(struct stream_block *block, const struct new_entry *entry);
struct stream_block *block_append_as(struct stream_block *block, const struct new_entry *entry, bool shares_names);
struct stream_block *block_shrink_to_fit(struct stream_block *block);

void block_delete(struct stream_block *block, size_t index);

/* These reverse block_delete, and the appends since the block had the header `earlier`. */
void block_undelete(struct stream_block *block, size_t index);
void block_rewind(struct stream_block *block, const struct stream_block *earlier);

/* How many records have an ID below `id`. */
size_t block_count_below(const struct stream_block *block, struct stream_id id);
struct stream_id block_id_at(const struct stream_block *block, size_t index);
struct stream_entry block_entry_at(const struct stream_block *block, size_t index);

static inline struct block_mark *block_mark(const struct stream_block *block, size_t index)
{
    return (struct block_mark *)(void *)(block->data + block->capacity) - 1 - index;
}

static inline struct bytes block_read_word(const uint8_t **from)
{
    uint64_t size;
    const uint8_t *data = varint_read(*from, &size);
    *from = data + size;
    return (struct bytes){(const char *)data, size};
}

/* Call once for each field. */
static inline void stream_entry_next_field(struct stream_entry *entry, struct bytes *name, struct bytes *value)
{
    *name = block_read_word(entry->names ? &entry->names : &entry->values);
    *value = block_read_word(&entry->values);
}
