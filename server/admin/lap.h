/* lap.h: brackets a call for all that observes it: commandstats, SLOWLOG, LATENCY, MONITOR and the slots' figures.
 * stopwatch.h says which calls are timed.
 *
 * Thread: whoever runs the call. */
#pragma once

#include "net/clock.h"
#include "server/messaging/audience.h"
#include "server/worker.h"

struct lap {
    int64_t start_ns;
    size_t output_before;
};

/* Around a call that lap_skips does not. */
struct lap lap_begin(const struct call *call);
void lap_end(const struct call *call, struct lap lap);

static inline bool lap_is_skipped(const struct call *call, struct call_sampler *sampler)
{
    return LIKELY(sampler_skips(sampler)) && !audience_has(call->node, AUDIENCE_MONITORS | AUDIENCE_TIMERS);
}

/* Whether the call runs untimed. If so, lap_check follows it. */
static inline bool lap_skips(const struct call *call)
{
    return lap_is_skipped(call, &call->worker->stopwatch.samplers[call->command->id]);
}

/* A fast command with a key alone has no count and no value to work through, unless it puts one in its reply. */
static inline bool lap_may_be_long(const struct call *call)
{
    enum { SHORT_REPLY_BYTES = 256 * 1024 };
    return call->argc > 2 || !(call->command->flags & CMD_FAST) || call->reply.output->buffer.size > SHORT_REPLY_BYTES;
}

void lap_end_late(const struct call *call);

static inline void lap_check(const struct call *call)
{
    if (lap_may_be_long(call) && call->shard && !(call->flags & CALL_IN_SCRIPT) &&
        UNLIKELY(clock_read_ns(CLOCK_MONOTONIC_COARSE) > call->worker->stopwatch.mark_ns))
        lap_end_late(call);
}

/* The same around a transaction on its shard, which counts as EXEC's time. */
struct transaction_lap {
    int64_t start_ns;
    bool is_timed;
};

void lap_record_transaction(const struct call *exec, struct transaction_lap lap);

static inline struct transaction_lap lap_begin_transaction(const struct call *exec)
{
    struct stopwatch *stopwatch = &exec->worker->stopwatch;
    bool is_timed = !lap_is_skipped(exec, &stopwatch->of_transactions);

    return (struct transaction_lap){is_timed ? clock_steady_ns() : stopwatch->mark_ns, is_timed};
}

static inline void lap_end_transaction(const struct call *exec, struct transaction_lap lap)
{
    if (UNLIKELY(lap.is_timed || exec->worker->stopwatch.mark_ns != lap.start_ns)) lap_record_transaction(exec, lap);
}

/* Says that the time until now is no call's. For a shard's holder, after work of another kind. */
static inline void laps_resume(struct worker *worker) { worker->stopwatch.mark_ns = clock_steady_ns(); }

/* Has every call timed if the settings need that. With every shard in hand, or before the workers start. */
void laps_follow_settings(struct node *node);
