/* Takes the place of scripting/heap.c, which rounds small blocks up and reuses them out of the sanitizer's sight. */
#include "scripting/heap.h"

#include <stdlib.h>

void *heap_reallocate(void *context, void *block, size_t old_size, size_t new_size)
{
    struct heap *heap = context;

    if (!block) old_size = 0;
    if (new_size > old_size && new_size - old_size > heap->limit - MIN(heap->used, heap->limit)) return NULL;
    heap->used += new_size - old_size;
    return block || new_size ? realloc(block, new_size) : NULL;
}

void heap_free_spare(UNUSED struct heap *heap) {}
