/* records.h: the storage of sets and hashes: records that start with their name, as a varint size and the bytes.
 *
 * A few small records are packed into one allocation, in the order of their arrival. Beyond that, each is an
 * allocation of its own in a table. A record reads the same in both forms; only its owner knows what follows the name.
 *
 *     header | packed records, or a struct table | the owner's trailer
 *
 * Thread:   whoever holds the shard.
 * Lifetime: every change may move the header and the records. NULL is an empty collection to those that only read. */
#pragma once

#include "net/varint.h"
#include "server/types/table.h"

enum records_form {
    RECORDS_PACKED,
    RECORDS_INDEXED,
    /* Packed integers in place of records. Each form is the width of its integers in bytes. */
    RECORDS_INT16 = 2,
    RECORDS_INT32 = 4,
    RECORDS_INT64 = 8,
};

/* No setting makes a packed form larger than this. */
enum { RECORDS_PACKED_COUNT_MAX = UINT16_MAX, RECORDS_PACKED_SIZE_MAX = 1 << 30 };

struct records {
    uint32_t size;  /* Of the data, without the trailer. */
    uint16_t count; /* Unless indexed. */
    uint8_t form;
    uint8_t trailer_size;
    _Alignas(8) uint8_t data[];
};

typedef size_t record_size_fn(const uint8_t *record);

static inline struct bytes record_name(const void *record)
{
    uint64_t size;
    const uint8_t *name = varint_read(record, &size);
    return (struct bytes){(const char *)name, size};
}

static inline size_t record_name_size(struct bytes name) { return varint_size(name.size) + name.size; }

/* Returns the address after the name. */
static inline uint8_t *record_write_name(uint8_t *record, struct bytes name)
{
    return (uint8_t *)bytes_copy(varint_write(record, name.size), name);
}

static inline bool records_are_indexed(const struct records *records)
{
    return records && records->form == RECORDS_INDEXED;
}

static inline bool records_are_packed(const struct records *records)
{
    return records && records->form == RECORDS_PACKED;
}

static inline bool records_are_integers(const struct records *records)
{
    return records && records->form >= RECORDS_INT16;
}

static inline struct table *records_table(const struct records *records) { return (void *)records->data; }
static inline void *records_trailer(const struct records *records) { return (void *)(records->data + records->size); }

static inline size_t records_count(const struct records *records)
{
    if (!records) return 0;
    return records_are_indexed(records) ? table_count(records_table(records)) : records->count;
}

/* Not for integers. Inlined, so that `size_of` is too. */
static ALWAYS_INLINE uint8_t *records_find(const struct records *records, struct bytes name, record_size_fn *size_of)
{
    if (!records) return NULL;
    if (records_are_indexed(records)) return table_find(records_table(records), table_hash(name), name, record_name);

    /* Names in one collection tend to share their size and their start, so the last byte tells them apart best. One
     * branch tests both, as sizes alone are hard to predict. Before an empty name lies its size, 0. */
    char last = name.size ? name.data[name.size - 1] : '\0';
    for (const uint8_t *record = records->data, *end = record + records->size; record < end;
         record += size_of(record)) {
        struct bytes other = record_name(record);
        size_t difference = (other.size ^ name.size) | (uint8_t)((other.data + other.size)[-1] ^ last);
        if (UNLIKELY(!difference) && bytes_equal(other, name)) return (uint8_t *)record;
    }
    return NULL;
}

/* Walks records that do not change meanwhile. Start it zeroed; records_next returns NULL at the end. */
struct records_iterator {
    size_t offset;
    struct table_iterator table;
};

static ALWAYS_INLINE const uint8_t *records_next(const struct records *records, struct records_iterator *iterator,
                                                 record_size_fn *size_of)
{
    if (records_are_indexed(records)) return table_next(records_table(records), &iterator->table);
    if (!records || iterator->offset == records->size) return NULL;

    const uint8_t *record = records->data + iterator->offset;
    iterator->offset += records_are_integers(records) ? records->form : size_of(record);
    return record;
}

/* Every record is equally likely. There must be one. */
const uint8_t *records_random(const struct records *records, record_size_fn *size_of);

/* As table_scan. A packed form is visited whole, whatever the cursor. */
uint64_t records_scan(const struct records *records, uint64_t cursor, size_t count, record_size_fn *size_of,
                      table_visit_fn *visit, void *context);

struct records *records_create(enum records_form form);
struct records *records_create_indexed(size_t expected_count);

/* A packed form with room for `count` records of `size` bytes in all, which are the caller's to write. */
struct records *records_create_filled(enum records_form form, size_t count, size_t size);

/* Whether the records could stay packed with `count` of them, if they grew by `growth` bytes. */
static inline bool records_can_pack(const struct records *records, size_t count, size_t growth)
{
    return count <= RECORDS_PACKED_COUNT_MAX && records->size + growth <= RECORDS_PACKED_SIZE_MAX;
}

/* Replaces `old_size` bytes of a packed form by room for `new_size`, and returns the room. Leaves the count alone. */
uint8_t *records_splice(struct records **records, size_t offset, size_t old_size, size_t new_size);

/* These two return `size` bytes that start with the name. The rest is the caller's to write. */
uint8_t *records_add(struct records **records, struct bytes name, size_t size);
uint8_t *records_resize(struct records **records, uint8_t *record, size_t old_size, size_t size);

void records_remove(struct records **records, uint8_t *record, size_t size);

/* Removes `count` records at random, in one pass over all, and visits each before it goes. */
void records_thin_out(struct records **records, size_t count, record_size_fn *size_of, table_visit_fn *visit,
                      void *context);

/* Gives the records a zeroed trailer in place of the one that they had. */
void records_reset_trailer(struct records **records, size_t size);

/* Returns a copy without a trailer, in the indexed form. Not for integers. */
struct records *records_copy_indexed(const struct records *records, record_size_fn *size_of);

/* These serve value_class. A packed copy has the trailer; an indexed one has none. */
struct records *records_copy(const struct records *records, record_size_fn *size_of);
void records_free(struct records *records);
size_t records_allocations(const struct records *records);
size_t records_memory(const struct records *records, size_t samples);
