/* pacing_rule.h: whether the watchers of one slot should take turns. A state machine without I/O or clock.
 *
 * It measures how fast they commit when left free. If many abort one another, it paces them, and keeps an account of
 * the commits that this gains or loses against the measured rate. An overdrawn account ends the pacing, and the next
 * trial comes later each time. Pacing that pays is interrupted ever more rarely, to measure again.
 *
 * Thread: its owner's. Zeroed, it has seen nothing and does not pace. */
#pragma once

#include "net/base.h"

enum attempt_outcome {
    ATTEMPT_COMMITTED,
    ATTEMPT_CONFLICTED, /* Another client's transaction aborted it. */
    ATTEMPT_ABANDONED,  /* Any other end, or a turn that ran out. */
};

struct attempt {
    enum attempt_outcome outcome;
    int64_t ended_us;
    int64_t span_us;   /* From WATCH to its end; INT64_MAX if unknown. */
    int64_t queued_us; /* For how long somebody has been waiting for a turn, since the previous attempt ended. */
};

struct pacing_rule {
    bool is_pacing;
    bool is_calm; /* Conflicts were rare in the latest sample, and nothing is worth remembering. */

    struct pacing_sample {
        int64_t since_us, latest_us, shortest_span_us;
        unsigned commits, conflicts;
    } sample;

    double free_commits_per_us, credit_commits;
    int64_t until_us;      /* When pacing is interrupted, or else when the next trial may start. */
    unsigned wins, losses; /* Trials in a row. */
};

void pacing_rule_step(struct pacing_rule *rule, struct attempt attempt);
