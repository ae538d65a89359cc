#include "net/arena.h"

#include "net/memory.h"

enum { BLOCK_MIN = 1024, BLOCK_MAX = 16384 };

struct arena_block {
    struct arena_block *previous;
    size_t size;
    char data[];
};

void arena_grow(struct arena *arena, size_t size)
{
    size_t usual = arena->blocks ? MIN(4 * arena->blocks->size, BLOCK_MAX) : BLOCK_MIN;
    size_t total = mem_good_size(MAX(usual, sizeof(struct arena_block) + size + 8));
    struct arena_block *block = mem_alloc(total);

    block->previous = arena->blocks;
    block->size = total;
    *arena = (struct arena){.blocks = block, .next = block->data, .room = total - sizeof *block};
}

void arena_free(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *previous; block; block = previous) {
        previous = block->previous;
        mem_free(block);
    }
    *arena = (struct arena){0};
}

void arena_adopt(struct arena *arena, struct arena *from)
{
    if (!from->blocks) return;
    struct arena_block *oldest = from->blocks;
    while (oldest->previous) oldest = oldest->previous;
    oldest->previous = arena->blocks;
    arena->blocks = from->blocks;
    *from = (struct arena){0};
}

struct bytes *arena_copy_all(struct arena *arena, const struct bytes *items, size_t count)
{
    struct bytes *copies = arena_alloc(arena, count * sizeof *copies);
    for (size_t i = 0; i < count; i++) copies[i] = arena_copy(arena, items[i]);
    return copies;
}
