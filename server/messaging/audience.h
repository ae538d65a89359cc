/* audience.h: who listens to a node just now, as the bits of node->audience. While there is nobody, messaging costs
 * the common path one branch on that word.
 *
 * Thread: any reads; each bit is written under the lock of the part that it stands for. */
#pragma once

#include "server/node.h"

enum audience {
    AUDIENCE_SUBSCRIBERS = 1 << 0,
    AUDIENCE_EVENTS = 1 << 1, /* A subscription that a keyspace event could match. */
    AUDIENCE_TRACKERS = 1 << 2,
    AUDIENCE_PREFIXES = 1 << 3, /* Trackers in broadcast mode. */
    AUDIENCE_MONITORS = 1 << 4,
    AUDIENCE_TIMERS = 1 << 5, /* A setting that needs every call timed. */
};

static inline bool audience_has(const struct node *node, unsigned kinds)
{
    return UNLIKELY(atomic_load_explicit(&node->audience, memory_order_relaxed) & kinds);
}

static inline void audience_set(struct node *node, enum audience kind, bool is_present)
{
    if (audience_has(node, kind) != is_present) node->audience ^= kind;
}
