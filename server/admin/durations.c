#include "server/admin/durations.h"

#include <math.h>

enum { STEPS = 1 << DURATION_STEP_BITS };

static size_t bucket_of(int64_t ns)
{
    uint64_t bounded = (uint64_t)MIN(ns, (1LL << DURATION_BITS) - 1);
    size_t shift = (size_t)(63 - __builtin_clzll(bounded | STEPS) - DURATION_STEP_BITS);

    return shift * STEPS + (bounded >> shift);
}

static int64_t bucket_end_ns(size_t bucket)
{
    size_t shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return (int64_t)((bucket - shift * STEPS + 1) << shift) - 1;
}

void durations_count(struct durations *durations, int64_t ns, int64_t calls)
{
    durations->counts[bucket_of(ns)] += calls;
}

void durations_merge(struct durations *into, const struct durations *from)
{
    into->total_ns += from->total_ns;
    for (size_t i = 0; i < DURATION_BUCKETS; i++)
        if (from->counts[i]) into->counts[i] += from->counts[i];
}

void durations_clear(struct durations *durations)
{
    durations->total_ns = 0;
    for (size_t i = 0; i < DURATION_BUCKETS; i++)
        if (durations->counts[i]) durations->counts[i] = 0;
}

int64_t durations_calls_up_to(const struct durations *durations, int64_t ns)
{
    int64_t calls = 0;

    for (size_t i = 0; i < DURATION_BUCKETS && bucket_end_ns(i) <= ns; i++) calls += durations->counts[i];
    return calls;
}

int64_t durations_percentile_ns(const struct durations *durations, double percent)
{
    int64_t rank = llround(percent / 100 * (double)durations_calls(durations));
    size_t bucket = 0;

    for (int64_t reached = durations->counts[0]; reached < MAX(rank, 1) && bucket + 1 < DURATION_BUCKETS;)
        reached += durations->counts[++bucket];
    return bucket_end_ns(bucket);
}
