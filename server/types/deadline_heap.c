#include "server/types/deadline_heap.h"

#include "net/memory.h"

/* Four children fill a cache line, and halve the number of items that a change must tell of their new place. */
enum { CHILDREN = 4, CAPACITY_MIN = 4 };

static void put(struct deadline_heap *heap, size_t place, struct deadline_node node, timer_of_fn *timer_of)
{
    heap->nodes[place] = node;
    timer_of(node.item)->place = (uint32_t)place;
}

static void set_capacity(struct deadline_heap *heap, size_t capacity)
{
    ASSERT(capacity <= UINT32_MAX);
    heap->nodes = mem_realloc(heap->nodes, capacity * sizeof *heap->nodes);
    heap->capacity = (uint32_t)capacity;
}

void deadline_heap_replace(struct deadline_heap *heap, uint32_t place, struct deadline_node node, timer_of_fn *timer_of)
{
    const struct deadline_node *nodes = heap->nodes;
    size_t hole = place;

    while (hole && node.deadline_unix_ms < nodes[(hole - 1) / CHILDREN].deadline_unix_ms) {
        put(heap, hole, nodes[(hole - 1) / CHILDREN], timer_of);
        hole = (hole - 1) / CHILDREN;
    }
    for (size_t first; (first = hole * CHILDREN + 1) < heap->count;) {
        size_t earliest = first;
        for (size_t child = first + 1; child < MIN(first + CHILDREN, heap->count); child++)
            if (nodes[child].deadline_unix_ms < nodes[earliest].deadline_unix_ms) earliest = child;
        if (node.deadline_unix_ms <= nodes[earliest].deadline_unix_ms) break;
        put(heap, hole, nodes[earliest], timer_of);
        hole = earliest;
    }
    put(heap, hole, node, timer_of);
}

void deadline_heap_add(struct deadline_heap *heap, struct deadline_node node, timer_of_fn *timer_of)
{
    if (heap->count == heap->capacity) set_capacity(heap, MAX((size_t)heap->count * 3 / 2, CAPACITY_MIN));
    deadline_heap_replace(heap, heap->count++, node, timer_of);
}

void deadline_heap_remove(struct deadline_heap *heap, uint32_t place, timer_of_fn *timer_of)
{
    if (place != --heap->count) deadline_heap_replace(heap, place, heap->nodes[heap->count], timer_of);
    if (heap->count < heap->capacity / 4 && heap->capacity >= 2 * CAPACITY_MIN) set_capacity(heap, heap->capacity / 2);
}

void deadline_heap_free(struct deadline_heap *heap)
{
    mem_free(heap->nodes);
    *heap = (struct deadline_heap){0};
}
