/* counter.h: a statistic with one writer at a time and any number of readers. It costs what a plain integer does. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct counter {
    _Atomic int64_t value;
};

static inline int64_t counter_get(const struct counter *counter)
{
    return atomic_load_explicit(&counter->value, memory_order_relaxed);
}

static inline void counter_set(struct counter *counter, int64_t value)
{
    atomic_store_explicit(&counter->value, value, memory_order_relaxed);
}

static inline void counter_add(struct counter *counter, int64_t amount)
{
    counter_set(counter, counter_get(counter) + amount);
}
