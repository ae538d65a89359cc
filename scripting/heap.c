#include "scripting/heap.h"

#include <stdlib.h>
#include <string.h>

enum { SMALL_MAX = HEAP_CLASS_STEP * HEAP_CLASS_COUNT, SPARE_SIZE_MAX = 256 * 1024 };

struct spare_block {
    struct spare_block *next;
};

static size_t class_of(size_t size) { return (size - 1) / HEAP_CLASS_STEP; }
static size_t size_of(size_t size_class) { return (size_class + 1) * HEAP_CLASS_STEP; }

static inline void *take(struct heap *heap, size_t size)
{
    if (UNLIKELY(size > SMALL_MAX)) return malloc(size);

    size_t size_class = class_of(size);
    struct spare_block *block = heap->spare[size_class];
    if (UNLIKELY(!block)) return malloc(size_of(size_class));
    heap->spare[size_class] = block->next;
    heap->spare_size -= size_of(size_class);
    return block;
}

static inline void give_back(struct heap *heap, struct spare_block *block, size_t size)
{
    if (UNLIKELY(size > SMALL_MAX || heap->spare_size >= SPARE_SIZE_MAX)) {
        free(block);
        return;
    }
    size_t size_class = class_of(size);
    block->next = heap->spare[size_class];
    heap->spare[size_class] = block;
    heap->spare_size += size_of(size_class);
}

static bool has_room(const struct heap *heap, size_t size)
{
    return heap->used <= heap->limit && size <= heap->limit - heap->used;
}

__attribute__((noinline)) static void *resize(struct heap *heap, void *block, size_t old_size, size_t new_size)
{
    void *moved = block;

    if (new_size > old_size && !has_room(heap, new_size - old_size)) return NULL;
    if (old_size > SMALL_MAX && new_size > SMALL_MAX) {
        moved = realloc(block, new_size);
    } else if (class_of(old_size) != class_of(new_size) && (moved = take(heap, new_size))) {
        memcpy(moved, block, MIN(old_size, new_size));
        give_back(heap, block, old_size);
    }
    if (moved) heap->used += new_size - old_size;
    return moved;
}

void *heap_reallocate(void *context, void *block, size_t old_size, size_t new_size)
{
    struct heap *heap = context;

    if (!block) {
        if (!new_size || UNLIKELY(!has_room(heap, new_size))) return NULL;
        if (LIKELY(block = take(heap, new_size))) heap->used += new_size;
        return block;
    }
    if (new_size) return resize(heap, block, old_size, new_size);
    heap->used -= old_size;
    give_back(heap, block, old_size);
    return NULL;
}

void heap_free_spare(struct heap *heap)
{
    for (size_t size_class = 0; size_class < HEAP_CLASS_COUNT; size_class++)
        while (heap->spare[size_class]) free(take(heap, size_of(size_class)));
}
