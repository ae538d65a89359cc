/* deadline_heap.h: items in the order of their deadlines, the earliest first.
 *
 * An item carries an entry_timer, in which the heap keeps the item's place up to date. The heap holds deadlines of
 * its own, so that ordering reads no item.
 *
 * Thread: whoever owns the structure that holds the heap. Zeroed, a heap is empty. */
#pragma once

#include "server/types/entry.h"

struct deadline_node {
    int64_t deadline_unix_ms;
    void *item;
};

struct deadline_heap {
    struct deadline_node *nodes;
    uint32_t count, capacity;
};

typedef struct entry_timer *timer_of_fn(const void *item);

static inline int64_t deadline_heap_earliest(const struct deadline_heap *heap)
{
    return heap->count ? heap->nodes[0].deadline_unix_ms : NO_DEADLINE;
}

void deadline_heap_add(struct deadline_heap *heap, struct deadline_node node, timer_of_fn *timer_of);

/* Neither reads the item that was at `place`, so it may have moved or gone. */
void deadline_heap_replace(struct deadline_heap *heap, uint32_t place, struct deadline_node node,
                           timer_of_fn *timer_of);
void deadline_heap_remove(struct deadline_heap *heap, uint32_t place, timer_of_fn *timer_of);

void deadline_heap_free(struct deadline_heap *heap);
