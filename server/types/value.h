/* value.h: what the keyspace needs from each type of value. `object` is the type's handle (entry.h). */
#pragma once

#include "server/types/entry.h"

struct call;

struct value_class {
    const char *name; /* As TYPE reports it. */
    const char *(*encoding)(const void *object);
    /* Must accept a zeroed handle. Runs on the background thread if the value is large. */
    void (*free)(void *object);
    /* Roughly how many allocations `free` would release, in constant time. */
    size_t (*allocations)(const void *object);
    /* Fills the zeroed handle `copy`. */
    void (*copy)(void *copy, const void *object);
    /* Estimates the bytes in use from at most `samples` elements, or from all if that is 0. */
    size_t (*memory)(const void *object, size_t samples);

    /* Whether a savepoint may as well copy the value. If not, or if this is NULL, its changes record their undo. */
    bool (*is_small)(const void *object);

    /* Only for a type whose parts expire. The earliest deadline of a part, or NO_DEADLINE; in constant time. */
    int64_t (*next_deadline)(const void *object);
    /* Removes at most `limit` parts whose deadline has passed, as a command would: it states the effects, calls
     * call_changed, and deletes the key if nothing is left. The keyspace runs this before any command sees the key. */
    void (*expire_parts)(struct call *call, struct entry *entry, size_t limit);
};

extern const struct value_class string_class, list_class, set_class, zset_class, hash_class, stream_class, json_class;

const struct value_class *value_class_of(enum value_type type);

/* Tools know Redis's names, so each form goes by that of its nearest relative. */
const char *value_encoding(const struct entry *entry);
