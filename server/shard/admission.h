/* admission.h: the one place that decides whether a write may run now: alone, queued, at EXEC, or from a script.
 *
 * Thread: any. The call need not be on a shard. */
#pragma once

#include "server/commands/call.h"
#include "server/worker.h"

/* Whether anything may be refused at all. Every reason in admission_judge has to show here. */
static inline bool admission_is_limited(const struct node *node)
{
    return UNLIKELY(node->settings->maxmemory || node->write_bars);
}

#define ERR_LOADING "LOADING Redis is loading the dataset in memory"
#define ERR_MASTER_DOWN "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."

static inline bool admission_is_too_stale(const struct node *node)
{
    return node->write_bars & BAR_STALE && !node->settings->replica_serve_stale_data;
}

const char *admission_judge(const struct call *call, unsigned command_flags);

/* The error for work with these command flags, or NULL if it may run. What is replayed always may. */
static inline const char *admission_refusal(const struct call *call, unsigned command_flags)
{
    return admission_is_limited(call->node) ? admission_judge(call, command_flags) : NULL;
}

/* The same for a client's command that is about to be queued. */
static inline const char *admission_refusal_to_queue(struct node *node, unsigned command_flags)
{
    if (!admission_is_limited(node)) return NULL;
    return admission_judge(&(struct call){.node = node, .settings = node->settings}, command_flags);
}

const char *admission_draw_log_space(const struct call *call, size_t size);

/* For a write on a shard whose effects will take about `size` bytes. A unit that has begun to write may go on. */
static inline const char *admission_refusal_to_log(const struct call *call, size_t size)
{
    const struct effects *effects = &call->worker->effects;
    return UNLIKELY((int64_t)(effects->commands.size + size) > effects->room) ? admission_draw_log_space(call, size)
                                                                              : NULL;
}

/* For a transaction or script that begins: it is judged now, once, for all the calls that descend from this one. */
void admission_begin_unit(struct call *call);
