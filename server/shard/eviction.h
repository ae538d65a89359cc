/* eviction.h: keeps the node as a whole within maxmemory, although each shard can evict only its own keys.
 *
 * A shard evicts between batches, so never inside a transaction or script. It publishes a bid, which says how little
 * it would miss its next victim, and leaves the work to any shard that bids clearly more. If writes outrun eviction,
 * wherever that happens, the shard holds its batches back for a moment.
 *
 * Thread: whoever holds the shard, except where it says otherwise. */
#pragma once

#include "server/shard/victims.h"

struct eviction {
    /* Any thread. */
    _Atomic double coldness; /* Of its latest victim. This and the number of its keys make its bid. */
    _Atomic int64_t looked_unix_ms;
    _Atomic bool is_asked; /* Another shard has left the work to this one. */

    _Alignas(CACHE_LINE) int64_t due_unix_ms;
    int64_t tolerated_excess; /* Beyond it, batches are held back. */
    int64_t paused_since_us;  /* 0 unless they are. */
    struct victims victims;
};

static inline bool eviction_has_paused(const struct eviction *eviction)
{
    return eviction->paused_since_us && eviction->due_unix_ms != NO_DEADLINE;
}

/* The buffers that maxmemory leaves out: a snapshot's, and changes on their way elsewhere. Any thread may ask. */
int64_t eviction_uncounted_memory(const struct node *node);

/* Whether the node is over its limit with nothing left to evict. Any thread may ask. */
bool eviction_has_failed(const struct node *node);
/* The same, or it is over by a tenth. For work that eviction does not hold back. */
bool eviction_is_outrun(const struct node *node);

/* Evicts from the call's shard while the node is over its limit and it is this shard's turn, for a fraction of a
 * millisecond at most. Sees to it that the rest is done without further traffic. */
void eviction_run_slice(const struct call *base);

/* Runs a slice, and says whether the next batch has to wait. If so, the shard is due again shortly. */
bool eviction_holds_back(const struct call *base);
