/* hyperloglog.h: Redis's HyperLogLog strings, byte for byte, and the estimate that it draws from them.
 *
 *     "HYLL" | encoding | three unused bytes | cached estimate: eight bytes, lowest first, top bit set if stale | body
 *
 * The body holds 16384 registers. Dense, each takes six bits, lowest first. Sparse, they come in runs:
 *
 *     00nnnnnn             n + 1 zeros
 *     01nnnnnn nnnnnnnn    n + 1 zeros
 *     1vvvvvnn             n + 1 registers of value v + 1
 *
 * Any client can write such a string, so a body is never trusted. Every function but the first takes a string that
 * passed hll_is_recognized.
 *
 * Thread: any; there is no state. */
#pragma once

#include "net/bytes.h"

enum {
    HLL_REGISTERS = 16384,
    HLL_HEADER_SIZE = 16,
    HLL_DENSE_SIZE = HLL_HEADER_SIZE + HLL_REGISTERS * 6 / 8,
    HLL_MAX_SIZE = HLL_HEADER_SIZE + HLL_REGISTERS * 2, /* Beyond this, a sparse string has too many runs. */
};

/* What an element contributes: register `index` is to be at least `value`. */
struct hll_mark {
    unsigned index, value;
};

struct hll_registers {
    uint8_t values[HLL_REGISTERS];
};

struct hll_run {
    unsigned value, length;
    unsigned size; /* In bytes. */
};

bool hll_is_recognized(struct bytes string);
bool hll_is_dense(struct bytes string);
struct hll_mark hll_mark_of(struct bytes element);

/* Returns false if the cached estimate is stale. */
bool hll_cached_estimate(struct bytes string, int64_t *estimate);
void hll_cache_estimate(char *header, int64_t estimate);
void hll_forget_estimate(char *header);

/* These two return false if the string is corrupt. Merging raises `registers` to those of the string. */
bool hll_estimate(struct bytes string, int64_t *estimate);
bool hll_merge(struct hll_registers *registers, struct bytes string);
int64_t hll_registers_estimate(const struct hll_registers *registers);

unsigned hll_dense_get(const char *string, unsigned index);
void hll_dense_set(char *string, struct hll_mark mark);

/* The run at an offset within a sparse string. */
struct hll_run hll_run_at(struct bytes string, size_t offset);

/* A working copy of a string, whose size may change. */
struct hll_draft {
    size_t size;
    size_t resume_offset; /* A run near the last change, so that ascending changes need not search from the start. */
    unsigned resume_index;
    char data[HLL_MAX_SIZE];
};

enum hll_outcome { HLL_UNCHANGED, HLL_CHANGED, HLL_CORRUPT };

static inline struct bytes hll_draft_bytes(const struct hll_draft *draft)
{
    return (struct bytes){draft->data, draft->size};
}

/* A sparse string of zeros. */
struct bytes hll_empty(void);

/* These two return false if they find the string corrupt. */
bool hll_draft_open(struct hll_draft *draft, struct bytes string);
bool hll_draft_make_dense(struct hll_draft *draft);

/* Turns dense rather than grow beyond `sparse_max_size`. Leaves the cached estimate alone. */
enum hll_outcome hll_draft_raise(struct hll_draft *draft, struct hll_mark mark, size_t sparse_max_size);

/* Both give the draft these registers, into which it must have been merged. The first stays sparse if it can. */
void hll_draft_raise_all(struct hll_draft *draft, const struct hll_registers *registers, size_t sparse_max_size);
void hll_draft_set_dense(struct hll_draft *draft, const struct hll_registers *registers);
