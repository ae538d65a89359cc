/* footprint.h: the process's memory as the allocator and the kernel see it, for INFO and MEMORY.
 *
 * Thread: any. A build with a sanitizer has no jemalloc, and so no allocator figures. */
#pragma once

#include "net/buffer.h"

struct footprint {
    int64_t used, peak, resident;
    int64_t allocator_allocated, allocator_active, allocator_resident; /* Up to 100 ms old, as in Redis. */
    const char *allocator;
};

struct footprint footprint_measure(void);

static inline double footprint_ratio(int64_t part, int64_t whole) { return (double)part / (double)MAX(whole, 1); }

/* Appends the allocator's own report. */
void footprint_describe_allocator(struct buffer *text);

/* Has the allocator give its unused pages back to the kernel, in the background. */
void footprint_purge(void);

/* A fork leaves the allocator's background thread behind. */
void footprint_resume_after_fork(void);
