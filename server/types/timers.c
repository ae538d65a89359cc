#include "server/types/timers.h"

#include "net/memory.h"

enum { CHILDREN = 4, UNUSED_AT_START = CHILDREN - 1 };

static size_t page_count(const struct timers *timers) { return howmany(timers->capacity, TIMERS_PER_PAGE); }

static void grow(struct timers *timers)
{
    size_t pages = page_count(timers);

    ASSERT(timers->capacity < UINT32_MAX - TIMERS_PER_PAGE);
    timers->capacity += MIN(MAX(timers->capacity, CHILDREN), TIMERS_PER_PAGE);
    if (page_count(timers) > pages) {
        timers->pages = mem_realloc(timers->pages, (pages + 1) * sizeof(struct timer *));
        timers->pages[pages++] = NULL;
    }
    timers->pages[pages - 1] =
        mem_realloc(timers->pages[pages - 1], MIN(timers->capacity, TIMERS_PER_PAGE) * sizeof(struct timer));
}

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
    if (++timers->count + UNUSED_AT_START > timers->capacity) grow(timers);
    settle(timers, timers->count - 1, (struct timer){due_unix_ms, item});
}

void timers_move(struct timers *timers, uint32_t place, int64_t due_unix_ms)
{
    settle(timers, place, (struct timer){due_unix_ms, timers_at(timers, place)->item});
}

void timers_replace(struct timers *timers, uint32_t place, struct timer timer) { settle(timers, place, timer); }

void timers_remove(struct timers *timers, uint32_t place)
{
    if (place < --timers->count) settle(timers, place, *timers_at(timers, timers->count));
    if (timers->capacity < timers->count + UNUSED_AT_START + 2 * TIMERS_PER_PAGE) return;
    timers->capacity -= TIMERS_PER_PAGE;
    mem_free(timers->pages[page_count(timers)]);
}

void timers_clear(struct timers *timers)
{
    for (size_t i = 0; i < page_count(timers); i++) mem_free(timers->pages[i]);
    mem_free(timers->pages);
    *timers = (struct timers){.placed = timers->placed};
}

size_t timers_memory(const struct timers *timers)
{
    return mem_size(timers->pages) + timers->capacity * sizeof(struct timer);
}
