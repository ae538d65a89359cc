/* rates.h: commands and bytes a second, over the last second and a half. No timer drives this: a worker notes its
 * counts when it first wakes in each tenth of a second, and while it sleeps they do not change.
 *
 * Thread: the worker notes; any reads and resets. */
#pragma once

#include "net/counter.h"

struct node;
struct worker;

enum rate_kind { RATE_COMMANDS, RATE_INPUT_BYTES, RATE_OUTPUT_BYTES, RATE_KINDS };

enum { RATE_STEPS = 16 };

struct rates {
    int64_t step, input_bytes, output_bytes; /* As of the worker's previous turn. */
    struct rate_note {
        struct counter step, counts[RATE_KINDS];
    } notes[RATE_STEPS];
};

/* At the start of each turn of the loop. */
void rates_note(struct worker *worker);

double rate_per_second(const struct node *node, enum rate_kind kind);
void rates_reset(struct node *node);
