/* memory.h: counted allocation. Running out of memory ends the process, so nothing here returns NULL.
 *
 * Thread: any; one thread may free what another allocated. */
#pragma once

#include "net/base.h"

__attribute__((malloc, returns_nonnull)) void *mem_alloc(size_t size);
__attribute__((malloc, returns_nonnull)) void *mem_zalloc(size_t size);
/* `size` must be a multiple of `alignment`, a power of two. */
__attribute__((malloc, returns_nonnull)) void *mem_alloc_aligned(size_t alignment, size_t size);
/* Zeroed and on cache lines of its own, for state that different threads write. */
__attribute__((malloc, returns_nonnull)) void *mem_zalloc_isolated(size_t size);
__attribute__((returns_nonnull)) void *mem_realloc(void *pointer, size_t size);
__attribute__((malloc, returns_nonnull)) void *mem_duplicate(const void *source, size_t size);
void mem_free(void *pointer);

/* The bytes that an allocation really takes; 0 for NULL. */
size_t mem_size(const void *pointer);

/* Rounds up to jemalloc's size class, so that asking for the result wastes nothing. */
static inline size_t mem_good_size(size_t size)
{
    size_t step = size <= 128 ? 16 : (size_t)1 << (61 - __builtin_clzll(size - 1));
    return (size + step - 1) & ~(step - 1);
}

/* Bytes in use by the process: exact for the calling thread, within a few kilobytes for each busy other one. */
size_t mem_used(void);

/* The most that mem_used() has been, as exactly as other threads see it. */
size_t mem_peak(void);

/* Publishes this thread's part of mem_used(). Threads call it before they sleep. */
void mem_settle(void);
