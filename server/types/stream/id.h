/* id.h: the ID of a stream entry: a time in milliseconds, and a sequence number within it. */
#pragma once

#include "net/number.h"

struct stream_id {
    uint64_t ms, sequence;
};

#define STREAM_ID_MIN ((struct stream_id){0, 0})
#define STREAM_ID_MAX ((struct stream_id){UINT64_MAX, UINT64_MAX})

enum { STREAM_ID_TEXT_MAX = 2 * INTEGER_TEXT_MAX + 1 };

static inline bool id_equal(struct stream_id a, struct stream_id b) { return a.ms == b.ms && a.sequence == b.sequence; }

static inline bool id_less(struct stream_id a, struct stream_id b)
{
    return a.ms < b.ms || (a.ms == b.ms && a.sequence < b.sequence);
}

static inline bool id_is_zero(struct stream_id id) { return id_equal(id, STREAM_ID_MIN); }

/* These two return false if the ID wrapped around. */
static inline bool id_increment(struct stream_id *id) { return ++id->sequence || ++id->ms; }
static inline bool id_decrement(struct stream_id *id) { return id->sequence-- || id->ms--; }

/* Reads "ms-sequence", or "ms" with `default_sequence`. */
bool bytes_to_id(struct bytes text, uint64_t default_sequence, struct stream_id *id);

struct bytes id_to_bytes(char storage[STREAM_ID_TEXT_MAX], struct stream_id id);

/* The text of an ID, valid until the end of the enclosing block. */
#define ID_BYTES(id) id_to_bytes((char[STREAM_ID_TEXT_MAX]){0}, id)
