#include "server/admin/rates.h"

#include "net/clock.h"
#include "server/worker.h"

enum { STEP_US = 100000 };

static int64_t count_of(const struct worker *worker, enum rate_kind kind)
{
    const struct counter *counts = worker->stats.counts;
    int64_t commands = 0;

    if (kind == RATE_INPUT_BYTES) return counter_get(&counts[STAT_INPUT_BYTES]);
    if (kind == RATE_OUTPUT_BYTES) return counter_get(&counts[STAT_OUTPUT_BYTES]);
    for (size_t id = 0; id < command_count(); id++) commands += counter_get(&counts[STAT_CALLS + id]);
    return commands;
}

void rates_note(struct worker *worker)
{
    struct rates *rates = &worker->rates;
    int64_t step = clock_read_us(CLOCK_MONOTONIC_COARSE) / STEP_US;

    if (UNLIKELY(step != rates->step)) {
        struct rate_note *note = &rates->notes[step % RATE_STEPS];

        /* The bytes that woke the worker are counted already, and belong to the new step. */
        counter_set(&note->counts[RATE_INPUT_BYTES], rates->input_bytes);
        counter_set(&note->counts[RATE_OUTPUT_BYTES], rates->output_bytes);
        counter_set(&note->counts[RATE_COMMANDS], count_of(worker, RATE_COMMANDS));
        counter_set(&note->step, rates->step = step);
    }
    rates->input_bytes = count_of(worker, RATE_INPUT_BYTES);
    rates->output_bytes = count_of(worker, RATE_OUTPUT_BYTES);
}

static int64_t count_since(const struct worker *worker, enum rate_kind kind, int64_t first_step)
{
    for (int64_t step = first_step; step < first_step + RATE_STEPS; step++) {
        const struct rate_note *note = &worker->rates.notes[step % RATE_STEPS];
        int64_t then = counter_get(&note->counts[kind]);
        if (counter_get(&note->step) == step) return count_of(worker, kind) - then;
    }
    return 0;
}

double rate_per_second(const struct node *node, enum rate_kind kind)
{
    int64_t now_us = clock_read_us(CLOCK_MONOTONIC_COARSE), count = 0;
    int64_t first_step = MAX(now_us / STEP_US - (RATE_STEPS - 1), 0);

    for (unsigned i = 0; i < node->worker_count; i++) count += count_since(node->workers[i], kind, first_step);
    return (double)count * 1e6 / (double)(now_us - first_step * STEP_US);
}

void rates_reset(struct node *node)
{
    for (unsigned i = 0; i < node->worker_count; i++)
        for (size_t j = 0; j < RATE_STEPS; j++) counter_set(&node->workers[i]->rates.notes[j].step, -1);
}
