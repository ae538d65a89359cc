/* heap.h: a Lua state's memory, with a limit of its own. It is no part of mem_used(), so it evicts no key.
 *
 * Every run makes a few small tables and strings that the collector soon frees, so small blocks are kept for reuse.
 *
 * Thread: that of the state. */
#pragma once

#include "net/base.h"

enum { HEAP_CLASS_STEP = 16, HEAP_CLASS_COUNT = 16 };

struct heap {
    size_t used, limit;
    size_t spare_size;
    struct spare_block *spare[HEAP_CLASS_COUNT];
};

/* A lua_Alloc whose context is a heap. */
void *heap_reallocate(void *context, void *block, size_t old_size, size_t new_size);

void heap_free_spare(struct heap *heap);
