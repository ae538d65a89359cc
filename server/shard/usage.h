/* usage.h: the 24 bits of an entry that eviction goes by. Under an LFU policy they hold the minute of the last use and
 * a logarithmic count of uses, as in Redis; otherwise the second of the last use.
 *
 * Thread: whoever holds the shard. */
#pragma once

#include "server/commands/call.h"
#include "server/types/entry.h"

static inline bool usage_counts_frequency(const struct settings *settings)
{
    int64_t policy = settings->maxmemory_policy;
    return policy == EVICT_ALLKEYS_LFU || policy == EVICT_VOLATILE_LFU;
}

void usage_start(const struct call *call, struct entry *entry);
void usage_note(const struct call *call, struct entry *entry);

int64_t usage_idle_seconds(const struct call *call, const struct entry *entry);
unsigned usage_frequency(const struct call *call, const struct entry *entry);
void usage_set_idle_seconds(const struct call *call, struct entry *entry, int64_t seconds);
void usage_set_frequency(const struct call *call, struct entry *entry, unsigned frequency);
