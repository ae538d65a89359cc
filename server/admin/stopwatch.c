#include "server/admin/stopwatch.h"

#include <time.h>

#include "net/memory.h"
#include "net/random.h"
#include "server/worker.h"

enum {
    PERIOD_NS = 10000000,
    SAMPLES_BEFORE_SKIPPING = 32, /* In each period. */
    SKIPS_MAX = 255,
    SKIPPED_NS_MAX = 30000, /* What the skipped calls take together, if they are like the last sample. */
};

static int64_t sure_ns;

/* The coarse clock moves once a tick, to a time that may itself be almost a tick ago. */
__attribute__((constructor)) static void learn_tick(void)
{
    struct timespec tick;

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    sure_ns = 2 * tick.tv_nsec;
}

int64_t stopwatch_sure_ns(void) { return sure_ns; }

static void plan(struct call_sampler *sampler, int64_t skips, int64_t unaccounted)
{
    counter_set(&sampler->skips_left, skips);
    counter_set(&sampler->skips_planned, skips + unaccounted);
}

int64_t sampler_take(struct call_sampler *sampler, int64_t ns, int64_t now_ns, bool may_skip)
{
    int64_t calls = counter_get(&sampler->skips_planned) - counter_get(&sampler->skips_left);

    calls = MAX(calls, 1); /* A reset may have come in between. */
    /* A long call stands for itself alone, since the skipped ones would have been caught. */
    if (ns >= sure_ns) {
        plan(sampler, 0, calls - 1);
        return 1;
    }
    if (now_ns - sampler->period_start_ns > PERIOD_NS) {
        sampler->period_start_ns = now_ns;
        sampler->period_samples = 0;
    }
    bool is_frequent = ++sampler->period_samples > SAMPLES_BEFORE_SKIPPING;
    uint64_t most = may_skip && is_frequent ? (uint64_t)MIN(SKIPPED_NS_MAX / (ns + 1), SKIPS_MAX) : 0;
    plan(sampler, (int64_t)random_below(most + 1), 0);
    return calls;
}

struct durations *stopwatch_durations(struct stopwatch *stopwatch, const struct command *command)
{
    if (!stopwatch->durations[command->id]) stopwatch->durations[command->id] = mem_zalloc(sizeof(struct durations));
    return stopwatch->durations[command->id];
}

void stopwatch_free(struct stopwatch *stopwatch)
{
    for (size_t id = 0; id < COMMANDS_MAX; id++) mem_free(stopwatch->durations[id]);
}

bool stopwatches_total(const struct node *node, const struct command *command, struct durations *total)
{
    for (unsigned i = 0; i < node->worker_count; i++) {
        const struct durations *durations = node->workers[i]->stopwatch.durations[command->id];
        if (durations) durations_merge(total, durations);
    }
    return total->total_ns;
}

void stopwatches_reset(struct node *node)
{
    for (unsigned i = 0; i < node->worker_count; i++) {
        struct stopwatch *stopwatch = &node->workers[i]->stopwatch;

        plan(&stopwatch->of_transactions, 0, 0);
        for (size_t id = 0; id < command_count(); id++) {
            plan(&stopwatch->samplers[id], 0, 0);
            if (stopwatch->durations[id]) durations_clear(stopwatch->durations[id]);
        }
    }
}
