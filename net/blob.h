/* blob.h: a large string that several owners share, so that sending it copies nothing.
 *
 * Thread:    any thread may retain, read and release.
 * Invariant: a blob changes only while it has one owner. */
#pragma once

#include <stdatomic.h>

#include "net/bytes.h"

struct blob {
    _Atomic size_t owners;
    size_t size, capacity;
    char data[];
};

struct blob *blob_create(struct bytes content);
struct blob *blob_create_with_room(struct bytes content, size_t capacity);
void blob_release(struct blob *blob);

/* Trades one share of `blob` for a blob that the caller alone owns, with the same content, extended by zeros to
 * `size` if it is shorter. Growth leaves room to spare, so that appending takes constant time on average. */
struct blob *blob_make_writable(struct blob *blob, size_t size);

static inline struct blob *blob_retain(struct blob *blob)
{
    atomic_fetch_add_explicit(&blob->owners, 1, memory_order_relaxed);
    return blob;
}

static inline struct bytes blob_bytes(const struct blob *blob) { return (struct bytes){blob->data, blob->size}; }

/* A share of `candidate` if `content` is that very blob, and otherwise a copy. The candidate may be NULL. */
static inline struct blob *blob_share_or_create(struct blob *candidate, struct bytes content)
{
    bool is_same = candidate && content.data == candidate->data && content.size == candidate->size;
    return is_same ? blob_retain(candidate) : blob_create(content);
}
