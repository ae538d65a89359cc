#include "server/types/list_chunk.h"

#include "net/memory.h"

/* Moving this many bytes costs too little to be worth spare room. */
enum { CHEAP_TO_MOVE = 512, NEVER_SHRUNK = 112 };

static struct list_chunk *allocate(size_t least_capacity)
{
    size_t total = mem_good_size(sizeof(struct list_chunk) + least_capacity);
    ASSERT(least_capacity <= UINT32_MAX);

    struct list_chunk *chunk = mem_alloc(total);
    *chunk = (struct list_chunk){.capacity = MIN(total - sizeof *chunk, UINT32_MAX)};
    return chunk;
}

static struct list_chunk *create(const uint8_t *encoded, size_t size, size_t count)
{
    struct list_chunk *chunk = allocate(size);
    memcpy(chunk->data, encoded, size);
    chunk->size = size;
    chunk->count = count;
    return chunk;
}

struct list_chunk *chunk_copy(const struct list_chunk *chunk)
{
    return create(chunk_first(chunk), chunk->size, chunk->count);
}

/* Returns the end of the encoding. */
static uint8_t *write_element(uint8_t *to, struct bytes element)
{
    uint8_t *data = varint_write(to, element.size);
    uint8_t *end = (uint8_t *)bytes_copy(data, element);
    while (data > to) *end++ = *--data;
    return end;
}

size_t chunk_offset(const struct list_chunk *chunk, size_t index)
{
    const uint8_t *at = chunk_first(chunk);

    if (index <= chunk->count / 2u) {
        for (; index; index--) chunk_read(&at);
    } else {
        at += chunk->size;
        for (; index < chunk->count; index++) chunk_read_back(&at);
    }
    return (size_t)(at - chunk_first(chunk));
}

/* Moves the elements so that `size` bytes are free at that end. Spare room in proportion to the content, some of it
 * at the other end, makes any mix of pushes take constant time on average. */
static struct list_chunk *make_room(struct list_chunk *old, enum list_end end, size_t size, struct list_limit limit)
{
    size_t needed = old->size + size;
    size_t wanted = needed <= CHEAP_TO_MOVE ? needed : MAX(needed, MIN(needed + needed / 8, limit.size));
    struct list_chunk *chunk = wanted <= old->capacity ? old : allocate(wanted);
    size_t far_room = needed <= CHEAP_TO_MOVE ? 0 : (chunk->capacity - needed) / 8;
    size_t begin = end == LIST_HEAD ? chunk->capacity - old->size - far_room : far_room;

    memmove(chunk->data + begin, chunk_first(old), old->size);
    chunk->begin = begin;
    chunk->size = old->size;
    chunk->count = old->count;
    if (chunk != old) mem_free(old);
    return chunk;
}

/* Returns a gap for `count` elements of `size` bytes, made by moving the shorter side. */
static uint8_t *open_gap(struct list_chunk **place, size_t offset, size_t size, size_t count, struct list_limit limit)
{
    struct list_chunk *chunk = *place ? *place : allocate(size);
    size_t after = chunk->size - offset;

    if (offset < after) {
        if (chunk->begin < size) chunk = make_room(chunk, LIST_HEAD, size, limit);
        if (offset) memmove(chunk->data + chunk->begin - size, chunk_first(chunk), offset);
        chunk->begin -= size;
    } else {
        if (chunk->capacity - chunk->begin - chunk->size < size) chunk = make_room(chunk, LIST_TAIL, size, limit);
        if (after) memmove(chunk->data + chunk->begin + offset + size, chunk_first(chunk) + offset, after);
    }
    chunk->size += size;
    chunk->count += count;
    *place = chunk;
    return chunk->data + chunk->begin + offset;
}

/* Closes up `count` elements between two offsets by moving the shorter side, and gives back what is mostly unused. */
static void close_gap(struct list_chunk **place, size_t from, size_t to, size_t count)
{
    struct list_chunk *chunk = *place;
    uint8_t *first = chunk->data + chunk->begin;
    size_t after = chunk->size - to;

    if (from < after) {
        if (from) memmove(first + (to - from), first, from);
        chunk->begin += to - from;
    } else if (after) {
        memmove(first + from, first + to, after);
    }
    chunk->size -= to - from;
    chunk->count -= count;

    if (chunk->capacity > NEVER_SHRUNK && chunk->size < chunk->capacity / 4) {
        *place = chunk_copy(chunk);
        mem_free(chunk);
    }
}

size_t chunk_push(struct list_chunk **chunk, enum list_end end, const struct bytes *elements, size_t count,
                  struct list_limit limit)
{
    size_t taken = 0, size = 0;

    while (taken < count && chunk_has_room(*chunk, taken + 1, size + chunk_encoded_size(elements[taken]), limit))
        size += chunk_encoded_size(elements[taken++]);
    if (!taken) return 0;

    uint8_t *to = open_gap(chunk, end == LIST_TAIL && *chunk ? (*chunk)->size : 0, size, taken, limit);
    for (size_t i = 0; i < taken; i++) to = write_element(to, elements[end == LIST_TAIL ? i : taken - 1 - i]);
    return taken;
}

void chunk_insert(struct list_chunk **chunk, size_t offset, struct bytes element, struct list_limit limit)
{
    write_element(open_gap(chunk, offset, chunk_encoded_size(element), 1, limit), element);
}

void chunk_absorb(struct list_chunk **chunk, struct list_chunk **next, struct list_limit limit)
{
    size_t size = (*next)->size, count = (*next)->count;
    memcpy(open_gap(chunk, (*chunk)->size, size, count, limit), chunk_first(*next), size);
    (*next)->size = (*next)->count = 0;
}

void chunk_remove(struct list_chunk **chunk, size_t index, size_t count)
{
    close_gap(chunk, chunk_offset(*chunk, index), chunk_offset(*chunk, index + count), count);
}

size_t chunk_remove_equal(struct list_chunk **chunk, enum list_end end, struct bytes element, size_t most)
{
    uint8_t *first = (*chunk)->data + (*chunk)->begin;
    size_t size = chunk_encoded_size(element), removed = 0, gap = 0;
    const uint8_t *at = end == LIST_HEAD ? first : first + (*chunk)->size;

    /* The gap grows with each match, and travels along: the elements that stay are moved across it. */
    for (size_t left = (*chunk)->count; left && removed < most; left--) {
        const uint8_t *from = at;
        if (bytes_equal(end == LIST_HEAD ? chunk_read(&at) : chunk_read_back(&at), element)) {
            removed++;
            gap += size;
        } else if (gap && end == LIST_HEAD) {
            memmove(first + (from - first) - gap, from, (size_t)(at - from));
        } else if (gap) {
            memmove(first + (at - first) + gap, at, (size_t)(from - at));
        }
    }

    size_t gap_offset = (size_t)(at - first) - (end == LIST_HEAD ? gap : 0);
    if (removed) close_gap(chunk, gap_offset, gap_offset + gap, removed);
    return removed;
}

struct list_chunk *chunk_split(struct list_chunk **chunk, size_t index)
{
    size_t offset = chunk_offset(*chunk, index);
    struct list_chunk *rest = create(chunk_first(*chunk) + offset, (*chunk)->size - offset, (*chunk)->count - index);
    close_gap(chunk, offset, (*chunk)->size, rest->count);
    return rest;
}
