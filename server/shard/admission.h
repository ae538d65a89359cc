/* admission.h: the one place that decides whether a write may run now: alone, queued, at EXEC, or from a script.
 *
 * Thread: any. The call need not be on a shard. */
#pragma once

#include "server/commands/call.h"
#include "server/node.h"

/* Whether anything may be refused at all. Every reason in admission_judge has to show here. */
static inline bool admission_is_limited(const struct node *node) { return UNLIKELY(node->settings->maxmemory); }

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

/* For a transaction or script that begins: memory is judged now, once, for all the calls that descend from this one. */
void admission_begin_unit(struct call *call);
