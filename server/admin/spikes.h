/* spikes.h: the latency monitor: for each kind of work, the latest seconds in which it took longer than
 * latency-monitor-threshold.
 *
 * Thread: any. */
#pragma once

#include "net/base.h"

struct node;

enum spike_kind {
    SPIKE_COMMAND,
    SPIKE_FAST_COMMAND,
    SPIKE_EXPIRY,
    SPIKE_EVICTION,
    SPIKE_LOG_WRITE,
    SPIKE_LOG_SYNC,
    SPIKE_KINDS
};

enum { SPIKES_KEPT = 160 };

struct spike {
    int64_t unix_s, ms; /* The longest of that second. */
};

struct spike_series {
    size_t count;
    int64_t longest_ms;               /* Also of those that are no longer kept. */
    struct spike spikes[SPIKES_KEPT]; /* The oldest first. */
};

struct spikes *spikes_create(void);

/* Records the work if it took long enough. */
void spike_note(const struct node *node, enum spike_kind kind, int64_t duration_us);

struct spike_series spikes_read(const struct node *node, enum spike_kind kind);

/* Returns whether there were any. */
bool spikes_forget(const struct node *node, enum spike_kind kind);
