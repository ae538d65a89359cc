/* timers.h: items in the order in which they fall due. A four-way heap in pages, so that growing never copies much.
 * It serves keys, the fields of a large hash, and blocked clients.
 *
 * Thread: whoever owns the structure that holds it. With `placed` set and the rest zeroed, it is empty. */
#pragma once

#include "net/base.h"

struct timer {
    int64_t due_unix_ms;
    void *item;
};

enum { TIMERS_PER_PAGE = 256 };

struct timers {
    void (*placed)(void *item, uint32_t place); /* Tells an item where its timer now is. */
    struct timer **pages;
    uint32_t count, capacity; /* The first page starts small. */
};

void timers_add(struct timers *timers, void *item, int64_t due_unix_ms);
void timers_move(struct timers *timers, uint32_t place, int64_t due_unix_ms);
/* Neither of these reads the item that was at `place`, so it may have moved or gone. */
void timers_replace(struct timers *timers, uint32_t place, struct timer timer);
void timers_remove(struct timers *timers, uint32_t place);

void timers_clear(struct timers *timers);
size_t timers_memory(const struct timers *timers);

/* Place 0 falls due first. */
static inline struct timer *timers_at(const struct timers *timers, size_t place)
{
    size_t shifted = place + 3; /* Puts four siblings on one cache line. */
    return &timers->pages[shifted / TIMERS_PER_PAGE][shifted % TIMERS_PER_PAGE];
}

static inline int64_t timers_next_due(const struct timers *timers)
{
    return timers->count ? timers_at(timers, 0)->due_unix_ms : INT64_MAX;
}
