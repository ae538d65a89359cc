/* durations.h: how long the calls of one command took: their sum, and a histogram whose buckets are a sixteenth of an
 * octave wide.
 *
 * Thread: any. */
#pragma once

#include <stdatomic.h>

#include "net/base.h"

enum { DURATION_STEP_BITS = 4, DURATION_BITS = 36 }; /* Longer than a minute counts as a minute. */
enum { DURATION_BUCKETS = (DURATION_BITS - DURATION_STEP_BITS + 1) << DURATION_STEP_BITS };

struct durations {
    _Atomic int64_t total_ns;
    _Atomic int64_t counts[DURATION_BUCKETS];
};

/* Adds to the histogram alone. */
void durations_count(struct durations *durations, int64_t ns, int64_t calls);
void durations_merge(struct durations *into, const struct durations *from);
void durations_clear(struct durations *durations);

/* How many calls are in the buckets that end at or below `ns`. */
int64_t durations_calls_up_to(const struct durations *durations, int64_t ns);
static inline int64_t durations_calls(const struct durations *durations)
{
    return durations_calls_up_to(durations, INT64_MAX);
}

/* The upper end of the bucket in which that share of the calls is reached. */
int64_t durations_percentile_ns(const struct durations *durations, double percent);
