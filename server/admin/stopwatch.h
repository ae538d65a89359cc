/* stopwatch.h: times a worker's calls for less than the two clock reads each that would slow a GET by a sixth.
 *
 * A command that is rare or slow is timed at every call. Of one that is frequent and quick, calls are picked at random,
 * and each stands for those skipped before it. A skipped call that turns out long is caught all the same: after it,
 * the coarse clock has passed the mark, which is the latest precise reading and at most a few hundred quick calls old.
 *
 * Thread: the worker's. Any may total and reset. */
#pragma once

#include "net/counter.h"
#include "server/admin/durations.h"
#include "server/commands/command.h"

struct call_sampler {
    struct counter skips_left, skips_planned; /* Their difference is the calls that no sample stands for yet. */
    int64_t period_start_ns, period_samples;
};

struct stopwatch {
    int64_t mark_ns; /* Only work on shards moves it, and nothing inside a script. */
    int64_t told_ns; /* The mark when stopwatch_has_run_on last said so. */
    struct call_sampler samplers[COMMANDS_MAX];
    struct call_sampler of_transactions;
    struct durations *_Atomic durations[COMMANDS_MAX]; /* NULL until the command is first timed. */
};

/* Counts a call, and returns whether it may go untimed. */
static inline bool sampler_skips(struct call_sampler *sampler)
{
    counter_add(&sampler->skips_left, -1);
    return counter_get(&sampler->skips_left) >= 0;
}

/* Takes note of a timed call and plans the next. Returns how many calls it stands for. */
int64_t sampler_take(struct call_sampler *sampler, int64_t ns, int64_t now_ns, bool may_skip);

/* No call that takes this long escapes the coarse clock. */
int64_t stopwatch_sure_ns(void);

/* Whether a millisecond is known to have passed since this last returned true. */
static inline bool stopwatch_has_run_on(struct stopwatch *stopwatch)
{
    if (LIKELY(stopwatch->mark_ns - stopwatch->told_ns < 1000000)) return false;
    stopwatch->told_ns = stopwatch->mark_ns;
    return true;
}

struct durations *stopwatch_durations(struct stopwatch *stopwatch, const struct command *command);
void stopwatch_free(struct stopwatch *stopwatch);

/* Adds up all workers' figures for a command in `total`, which must be zeroed. Returns false if none has any. */
bool stopwatches_total(const struct node *node, const struct command *command, struct durations *total);
void stopwatches_reset(struct node *node);
