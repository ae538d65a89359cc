/* hash.h: fields with values, each of which may have a deadline. The fields are packed records while the
 * hash-max-listpack-* settings allow it, and a table from then on.
 *
 *     varint name size | name | varint (value size * 2 + has timer) | value | entry_timer, if it has one
 *
 * A hash knows no clock: a field stays until it is removed, and the keyspace has that done in time (value.h).
 *
 * Thread:   whoever holds the shard.
 * Changes:  only hash_put, hash_build, hash_set_deadline and hash_remove make any.
 * Lifetime: a field that was read is borrowed until the hash changes. */
#pragma once

#include "server/admin/settings.h"
#include "server/types/entry.h"
#include "server/types/records.h"

/* Zeroed, a hash is empty. */
struct hash {
    struct records *records;
};

struct hash_field {
    struct bytes name, value;
    int64_t deadline_unix_ms; /* Or NO_DEADLINE. */
};

static inline size_t hash_count(const struct hash *hash) { return records_count(hash->records); }

bool hash_get(const struct hash *hash, struct bytes name, struct hash_field *field);

/* Adds the field, and returns true, or replaces the value and deadline that it had. Neither string may lie in the
 * hash. After giving a field of a key a deadline, here or below, call key_schedule_parts. */
bool hash_put(struct hash *hash, struct hash_field field, const struct settings *settings);

/* Fills an empty hash with at least one field, far quicker than hash_put would. The names must all differ. */
void hash_build(struct hash *hash, const struct hash_field *fields, size_t count, const struct settings *settings);

/* Both return whether the field was there. The name may lie in the hash. */
bool hash_set_deadline(struct hash *hash, struct bytes name, int64_t deadline_unix_ms);
bool hash_remove(struct hash *hash, struct bytes name);

/* The earliest deadline of a field, or NO_DEADLINE; in constant time. */
int64_t hash_next_deadline(const struct hash *hash);

/* The name of a field with that deadline, which must not be NO_DEADLINE. */
struct bytes hash_next_to_expire(const struct hash *hash);

/* Walks a hash that does not change meanwhile. Start it as {.hash = hash}. */
struct hash_iterator {
    const struct hash *hash;
    const void *place; /* Of the field that hash_next gave last. */
    struct records_iterator records;
};

/* A place stands for a field until the hash changes. */
static inline struct hash_field hash_field_at(const void *place)
{
    struct hash_field field = {.name = record_name(place), .deadline_unix_ms = NO_DEADLINE};
    uint64_t tag;

    field.value.data = (const char *)varint_read((const uint8_t *)field.name.data + field.name.size, &tag);
    field.value.size = tag / 2;
    if (UNLIKELY(tag % 2))
        field.deadline_unix_ms = ((const struct entry_timer *)(field.value.data + field.value.size))->deadline_unix_ms;
    return field;
}

static inline size_t hash_record_size(const uint8_t *record)
{
    struct bytes name = record_name(record);
    uint64_t tag;
    const uint8_t *value = varint_read((const uint8_t *)name.data + name.size, &tag);

    return (size_t)(value - record) + tag / 2 + (UNLIKELY(tag % 2) ? sizeof(struct entry_timer) : 0);
}

static inline bool hash_next(struct hash_iterator *iterator, struct hash_field *field)
{
    iterator->place = records_next(iterator->hash->records, &iterator->records, hash_record_size);
    if (!iterator->place) return false;

    *field = hash_field_at(iterator->place);
    return true;
}

/* Every field is equally likely. The hash must not be empty. */
const void *hash_random_place(const struct hash *hash);

/* As table_scan, with places for items. A small hash is visited whole, whatever the cursor. */
uint64_t hash_scan(const struct hash *hash, uint64_t cursor, size_t count, table_visit_fn *visit, void *context);

/* The parts of hash_class that need no call. Each `object` is a struct hash. */
const char *hash_encoding(const void *object);
void hash_free(void *object);
size_t hash_allocations(const void *object);
void hash_copy(void *copy, const void *object);
size_t hash_memory(const void *object, size_t samples);
bool hash_is_packed(const void *object);
