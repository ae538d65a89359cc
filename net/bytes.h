/* bytes.h: a borrowed, binary-safe string. It is not terminated. */
#pragma once

#include <string.h>
#include <strings.h>

#include "net/base.h"

struct bytes {
    const char *data;
    size_t size;
};

#define BYTES(literal) ((struct bytes){"" literal, sizeof(literal) - 1})

/* A variable's own memory, as when a buffer serves as an array of such. */
#define BYTES_OF_OBJECT(object) ((struct bytes){(const char *)&(object), sizeof(__typeof__(object))})

/* The two arguments of "%.*s", cut to a length that suits a message. */
#define BYTES_PRINTF(bytes) (int)MIN((bytes).size, 128), (bytes).data

static inline struct bytes bytes_of(const char *text) { return (struct bytes){text, strlen(text)}; }

static inline struct bytes bytes_slice(struct bytes bytes, size_t from, size_t to)
{
    return (struct bytes){bytes.data + from, to - from};
}

static inline uint64_t load_u64(const void *from)
{
    uint64_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

static inline uint32_t load_u32(const void *from)
{
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

/* Most keys are short, and two overlapping words compare them faster than a call to memcmp. */
static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    if (a.size != b.size) return false;
    if (a.size < 8 || a.size > 16) return !a.size || memcmp(a.data, b.data, a.size) == 0;
    size_t tail = a.size - 8;
    return !((load_u64(a.data) ^ load_u64(b.data)) | (load_u64(a.data + tail) ^ load_u64(b.data + tail)));
}

static inline bool bytes_start_with(struct bytes bytes, struct bytes start)
{
    return bytes.size >= start.size && bytes_equal(bytes_slice(bytes, 0, start.size), start);
}

/* Orders like memcmp, with a prefix before what extends it. */
static inline int bytes_compare(struct bytes a, struct bytes b)
{
    int order = a.size && b.size ? memcmp(a.data, b.data, MIN(a.size, b.size)) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Whether the bytes spell `word` in any letter case. */
static inline bool bytes_is(struct bytes bytes, const char *word)
{
    return bytes.size == strlen(word) && strncasecmp(bytes.data, word, bytes.size) == 0;
}

/* Copies to memory that does not overlap, and returns the end of the copy. Short strings need no call. */
static inline char *bytes_copy(void *destination, struct bytes bytes)
{
    char *to = destination;
    const char *from = bytes.data;
    size_t size = bytes.size;

    if (size > 32) {
        memcpy(to, from, size);
    } else if (size >= 16) {
        memcpy(to, from, 16);
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
    return to + size;
}
