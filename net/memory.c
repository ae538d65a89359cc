#include "net/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "net/log.h"

/* Threads count on their own and publish in steps, so that allocating rarely writes a shared cache line. */
enum { UNPUBLISHED_MAX = 32 * 1024 };

static _Alignas(CACHE_LINE) _Atomic int64_t published, peak;
static _Thread_local int64_t unpublished;

void mem_settle(void)
{
    if (!unpublished) return;

    int64_t used = atomic_fetch_add_explicit(&published, unpublished, memory_order_relaxed) + unpublished, most = peak;
    while (used > most && !atomic_compare_exchange_weak(&peak, &most, used)) continue;
    unpublished = 0;
}

size_t mem_peak(void) { return (size_t)peak; }

static void count(int64_t bytes)
{
    unpublished += bytes;
    if (UNLIKELY(llabs(unpublished) > UNPUBLISHED_MAX)) mem_settle();
}

static void *counted(void *pointer, size_t size)
{
    if (UNLIKELY(!pointer)) log_fatal("Out of memory allocating %zu bytes", size);
    count((int64_t)malloc_usable_size(pointer));
    return pointer;
}

void *mem_alloc(size_t size) { return counted(malloc(size), size); }

void *mem_zalloc(size_t size) { return counted(calloc(1, size), size); }

void *mem_alloc_aligned(size_t alignment, size_t size) { return counted(aligned_alloc(alignment, size), size); }

void *mem_zalloc_isolated(size_t size)
{
    size = roundup(size, CACHE_LINE);
    return memset(mem_alloc_aligned(CACHE_LINE, size), 0, size);
}

void *mem_realloc(void *pointer, size_t size)
{
    count(-(int64_t)mem_size(pointer));
    return counted(realloc(pointer, MAX(size, 1)), size);
}

void *mem_duplicate(const void *source, size_t size)
{
    return size ? memcpy(mem_alloc(size), source, size) : mem_alloc(1);
}

void mem_free(void *pointer)
{
    if (!pointer) return;
    count(-(int64_t)malloc_usable_size(pointer));
    free(pointer);
}

size_t mem_size(const void *pointer) { return pointer ? malloc_usable_size((void *)pointer) : 0; }

size_t mem_used(void)
{
    int64_t used = atomic_load_explicit(&published, memory_order_relaxed) + unpublished;
    return (size_t)MAX(used, 0);
}
