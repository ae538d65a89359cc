#include "server/shard/usage.h"

#include "net/random.h"

/* A new key starts above zero, so that it is not evicted before it had a chance to be used. */
enum { SECOND_MASK = (1 << 24) - 1, MINUTE_MASK = (1 << 16) - 1, FREQUENCY_MAX = 255, FREQUENCY_AT_START = 5 };

static uint32_t current_second(const struct call *call) { return (uint64_t)call->now_unix_ms / 1000 & SECOND_MASK; }

static uint32_t current_minute(const struct call *call) { return (uint64_t)call->now_unix_ms / 60000 & MINUTE_MASK; }

int64_t usage_idle_seconds(const struct call *call, const struct entry *entry)
{
    return (current_second(call) - entry->usage) & SECOND_MASK;
}

unsigned usage_frequency(const struct call *call, const struct entry *entry)
{
    int64_t idle_minutes = (current_minute(call) - (entry->usage >> 8)) & MINUTE_MASK;
    int64_t period = call->settings->lfu_decay_time,
            decayed = (entry->usage & FREQUENCY_MAX) - (period ? idle_minutes / period : 0);
    return (unsigned)MAX(decayed, 0);
}

void usage_set_idle_seconds(const struct call *call, struct entry *entry, int64_t seconds)
{
    entry->usage = (current_second(call) - MIN(seconds, SECOND_MASK)) & SECOND_MASK;
}

void usage_set_frequency(const struct call *call, struct entry *entry, unsigned frequency)
{
    entry->usage = current_minute(call) << 8 | frequency;
}

void usage_start(const struct call *call, struct entry *entry)
{
    if (usage_counts_frequency(call->settings))
        usage_set_frequency(call, entry, FREQUENCY_AT_START);
    else
        entry->usage = current_second(call);
}

static void count_use(const struct call *call, struct entry *entry)
{
    unsigned frequency = usage_frequency(call, entry);
    uint64_t odds =
        (MAX(frequency, FREQUENCY_AT_START) - FREQUENCY_AT_START) * (uint64_t)call->settings->lfu_log_factor + 1;
    usage_set_frequency(call, entry, frequency + (frequency < FREQUENCY_MAX && random_below(odds) == 0));
}

void usage_note(const struct call *call, struct entry *entry)
{
    if (UNLIKELY(usage_counts_frequency(call->settings)))
        count_use(call, entry);
    else if (entry->usage != current_second(call)) /* A read should not dirty the cache line for nothing. */
        entry->usage = current_second(call);
}
