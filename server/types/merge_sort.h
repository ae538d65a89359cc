/* merge_sort.h: a stable sort that is inlined together with its comparison, which makes it twice as quick as qsort.
 * Items that are in order already take linear time. */
#pragma once

#include <string.h>

#include "net/memory.h"

typedef bool precedes_fn(const void *one, const void *other, const void *context);

/* Merges the runs that meet at `middle`. */
static ALWAYS_INLINE void merge_runs(char *to, const char *left, const char *middle, const char *end, size_t size,
                                     precedes_fn *precedes, const void *context)
{
    const char *right = middle;

    if (right < end && precedes(right, right - size, context)) {
        for (; left < middle && right < end; to += size) {
            size_t right_step = size * precedes(right, left, context);
            memcpy(to, right_step ? right : left, size);
            right += right_step;
            left += size - right_step;
        }
    }
    for (; left < middle; left += size, to += size) memcpy(to, left, size);
    for (; right < end; right += size, to += size) memcpy(to, right, size);
}

static ALWAYS_INLINE void merge_sort(void *items, size_t count, size_t size, precedes_fn *precedes, const void *context)
{
    size_t total = count * size, ordered = size;
    char *from = items;

    while (ordered < total && !precedes(from + ordered, from + ordered - size, context)) ordered += size;
    if (ordered >= total) return;

    char *spare = mem_alloc(total), *to = spare;
    for (size_t run = size; run < total; run *= 2) {
        for (size_t at = 0; at < total; at += 2 * run)
            merge_runs(to + at, from + at, from + MIN(at + run, total), from + MIN(at + 2 * run, total), size, precedes,
                       context);
        SWAP(from, to);
    }
    if (from == spare) memcpy(items, spare, total);
    mem_free(spare);
}
