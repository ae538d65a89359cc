#include "server/shard/timers.h"

#include "net/memory.h"

enum { CHILDREN = 4 };

static size_t pages_needed(size_t count) { return howmany(count + CHILDREN - 1, TIMERS_PER_PAGE); }

static void put(struct timers *timers, size_t place, struct timer timer)
{
    *timers_at(timers, place) = timer;
    timers->placed(timer.item, (uint32_t)place);
}

/* Fills the hole at `place` with `timer`, moving the hole up or down until the order holds. */
static void settle(struct timers *timers, size_t place, struct timer timer)
{
    while (place && timers_at(timers, (place - 1) / CHILDREN)->due_unix_ms > timer.due_unix_ms) {
        put(timers, place, *timers_at(timers, (place - 1) / CHILDREN));
        place = (place - 1) / CHILDREN;
    }
    for (size_t first; (first = CHILDREN * place + 1) < timers->count;) {
        const struct timer *children = timers_at(timers, first);
        size_t earliest = 0;

        for (size_t i = 1; i < MIN(CHILDREN, timers->count - first); i++)
            if (children[i].due_unix_ms < children[earliest].due_unix_ms) earliest = i;
        if (children[earliest].due_unix_ms >= timer.due_unix_ms) break;
        put(timers, place, children[earliest]);
        place = first + earliest;
    }
    put(timers, place, timer);
}

void timers_add(struct timers *timers, void *item, int64_t due_unix_ms)
{
    ASSERT(timers->count < UINT32_MAX);
    if (pages_needed(++timers->count) > timers->page_count) {
        timers->pages = mem_realloc(timers->pages, (timers->page_count + 1) * sizeof(struct timer *));
        timers->pages[timers->page_count++] = mem_alloc(TIMERS_PER_PAGE * sizeof(struct timer));
    }
    settle(timers, timers->count - 1, (struct timer){due_unix_ms, item});
}

void timers_move(struct timers *timers, uint32_t place, int64_t due_unix_ms)
{
    settle(timers, place, (struct timer){due_unix_ms, timers_at(timers, place)->item});
}

void timers_remove(struct timers *timers, uint32_t place)
{
    if (place < --timers->count) settle(timers, place, *timers_at(timers, timers->count));
    if (timers->page_count > pages_needed(timers->count) + 1) mem_free(timers->pages[--timers->page_count]);
}

void timers_clear(struct timers *timers)
{
    while (timers->page_count) mem_free(timers->pages[--timers->page_count]);
    mem_free(timers->pages);
    *timers = (struct timers){.placed = timers->placed};
}
