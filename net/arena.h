/* arena.h: many small allocations that are freed together. Zeroed, an arena is empty and owns nothing. */
#pragma once

#include "net/bytes.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t room;
};

void arena_grow(struct arena *arena, size_t size);
void arena_free(struct arena *arena);

/* Moves every allocation of `from` into `arena`, at the same addresses. */
void arena_adopt(struct arena *arena, struct arena *from);

/* Aligned to 8 bytes and not zeroed. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (UNLIKELY(size >= arena->room)) arena_grow(arena, size);
    char *allocation = arena->next;
    arena->next += size;
    arena->room -= size;
    return allocation;
}

static inline struct bytes arena_copy(struct arena *arena, struct bytes bytes)
{
    char *copy = arena_alloc(arena, bytes.size);
    bytes_copy(copy, bytes);
    return (struct bytes){copy, bytes.size};
}

/* Copies an argument vector and the bytes that it points to. */
struct bytes *arena_copy_all(struct arena *arena, const struct bytes *items, size_t count);
