/* entry.h: a key with its value and deadline, in one allocation.
 *
 *     header | key | short string, or one aligned word: a blob or an object | timer, if it has one
 *
 * An object is the one-word handle that a type other than string defines, such as `struct hash`. A zeroed handle is
 * an empty value. The handle lives in the entry, so a container may reallocate itself without telling the keyspace.
 *
 * Thread: whoever holds the shard. */
#pragma once

#include "net/blob.h"

enum value_type { TYPE_STRING, TYPE_LIST, TYPE_SET, TYPE_ZSET, TYPE_HASH, TYPE_STREAM, TYPE_JSON, TYPE_COUNT };

#define NO_DEADLINE INT64_MAX

enum { ENTRY_INLINE_MAX = 4095, ENTRY_LONG_KEY = 255 };

struct __attribute__((packed)) entry {
    uint32_t type : 4;
    uint32_t has_word : 1;
    uint32_t has_timer : 1;
    uint32_t mark : 1;     /* For snapshots; see capture.h. */
    uint32_t has_undo : 1; /* Only while a savepoint is set: it knows what the key held before. */
    uint32_t usage : 24;   /* When, or how often, the key was used: what eviction goes by. */
    uint16_t inline_size;
    uint8_t key_size; /* ENTRY_LONG_KEY: the real size precedes the key, in four bytes. */
    char data[];
};

struct __attribute__((packed)) entry_timer {
    int64_t deadline_unix_ms;  /* NO_DEADLINE if only parts of the value expire. */
    uint32_t place : 31;       /* In the keyspace's deadline heap. */
    uint32_t counts_parts : 1; /* It is in the keyspace's count of values whose parts expire. */
};

static inline struct bytes entry_key(const struct entry *entry)
{
    if (LIKELY(entry->key_size < ENTRY_LONG_KEY)) return (struct bytes){entry->data, entry->key_size};
    return (struct bytes){entry->data + sizeof(uint32_t), load_u32(entry->data)};
}

static inline char *entry_after_key(const struct entry *entry)
{
    struct bytes key = entry_key(entry);
    return (char *)key.data + key.size;
}

/* The address of the entry's word. Change the object only if the entry came from key_edit or key_create. */
static inline void *entry_object(const struct entry *entry)
{
    char *after_key = entry_after_key(entry);
    return after_key + (-(uintptr_t)after_key & 7);
}

/* A string's blob, or NULL if it is short. */
static inline struct blob *entry_blob(const struct entry *entry)
{
    return entry->has_word ? *(struct blob **)entry_object(entry) : NULL;
}

static inline struct bytes entry_string(const struct entry *entry)
{
    return entry->has_word ? blob_bytes(entry_blob(entry)) : (struct bytes){entry_after_key(entry), entry->inline_size};
}

static inline struct entry_timer *entry_timer(const struct entry *entry)
{
    char *after_value =
        entry->has_word ? (char *)entry_object(entry) + sizeof(void *) : entry_after_key(entry) + entry->inline_size;
    return (struct entry_timer *)after_value;
}

static inline int64_t entry_deadline(const struct entry *entry)
{
    return entry->has_timer ? entry_timer(entry)->deadline_unix_ms : NO_DEADLINE;
}

/* What an entry has room for. */
struct entry_shape {
    uint16_t inline_size;
    bool has_word, has_timer;
};

static inline struct entry_shape entry_shape(const struct entry *entry)
{
    return (struct entry_shape){entry->inline_size, entry->has_word, entry->has_timer};
}

/* The word is zeroed; a short string and the timer are the caller's to fill. */
struct entry *entry_create(struct bytes key, enum value_type type, struct entry_shape shape);

/* May move the entry. Keeps the timer, the word and as much of a short string as both shapes have room for. */
struct entry *entry_reshape(struct entry *entry, struct entry_shape shape);

/* The bytes of the entry and its value, as value_class.memory estimates them. */
size_t entry_memory(const struct entry *entry, size_t samples);

/* Frees the entry and its value. Any thread may, once the entry is out of the keyspace. */
void entry_free(struct entry *entry);
