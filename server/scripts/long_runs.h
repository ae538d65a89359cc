/* long_runs.h: the scripts that have been running for a while, where other threads can see and kill them.
 *
 * Thread: any. A run stays valid while it is listed, so others touch it only under `lock`. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "net/chain.h"
#include "scripting/engine.h"
#include "server/commands/call.h"

/* A run leaves the first state at most once, so it never both writes for good and is killed. What it writes under a
 * savepoint is harmless. */
enum run_fate { RUN_HARMLESS, RUN_HAS_WRITTEN, RUN_KILLED };

struct long_run {
    const struct call *call;
    enum engine_kind kind;
    struct bytes name;
    _Atomic enum run_fate fate;
    int64_t since_us; /* 0 until it is listed. */
    struct link link;
};

struct long_runs {
    pthread_mutex_t lock;
    struct chain runs; /* Oldest first. */
};

void long_runs_add(struct long_runs *long_runs, struct long_run *run);
void long_runs_remove(struct long_runs *long_runs, struct long_run *run);

/* Kills the runs of a kind that are past the threshold, or if none is, the oldest. Returns an error, or NULL. */
const char *long_runs_kill(struct long_runs *long_runs, enum engine_kind kind, int64_t threshold_ms);

/* What a command gets that waits for such a run. */
const char *busy_error_for(enum engine_kind kind);

/* Call before a write. False if the run has been killed. */
static inline bool run_begin_writing(struct long_run *run)
{
    enum run_fate fate = RUN_HARMLESS;

    if (LIKELY(!run->since_us)) {
        atomic_store_explicit(&run->fate, RUN_HAS_WRITTEN, memory_order_relaxed);
        return true;
    }
    return atomic_compare_exchange_strong(&run->fate, &fate, RUN_HAS_WRITTEN) || fate == RUN_HAS_WRITTEN;
}
