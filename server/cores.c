#include "server/cores.h"

#include <sched.h>

#include "net/clock.h"
#include "server/worker.h"

/* A yield that lasts longer than a worker's turn has gone to a thread that gives nothing back. */
enum { LONG_YIELD_US = 1000, RELUCTANCE_US = 20000 };

static _Alignas(CACHE_LINE) struct counter cores[THREADS_MAX]; /* Where each worker last ran, counted from 1. */
static _Thread_local int64_t next_yield_us;

static bool shares_core(const struct worker *worker)
{
    int64_t core = sched_getcpu() + 1;

    if (counter_get(&cores[worker->index]) != core) counter_set(&cores[worker->index], core);
    for (unsigned i = 0; i < worker->node->worker_count; i++)
        if (i != worker->index && counter_get(&cores[i]) == core) return true;
    return false;
}

void cores_give_way(struct worker *worker)
{
    if (!shares_core(worker)) return;

    int64_t start_us = clock_steady_us();
    if (start_us < next_yield_us) return;
    sched_yield();
    int64_t end_us = clock_steady_us();
    if (end_us - start_us > LONG_YIELD_US) next_yield_us = end_us + RELUCTANCE_US;
    loop_wait(worker->loop, 0); /* What has arrived meanwhile makes the turn a fuller one. */
}
