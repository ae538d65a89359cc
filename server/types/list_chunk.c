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

/* An offset counts bytes from the first element, so it survives a move of the chunk. */
static size_t offset_of(const struct list_chunk *chunk, struct chunk_cursor cursor)
{
    return (size_t)(cursor.at - chunk_first(chunk));
}

/* Mends the link at an offset, now that another element is before it. */
static void relink(struct list_chunk *chunk, size_t offset, uint8_t old_tag, uint8_t tag)
{
    *(offset < chunk->size ? &chunk->data[chunk->begin + offset] : &chunk->last_tag) ^= old_tag ^ tag;
}

/* Copies the last `count` elements, which start at `from`. */
static struct list_chunk *copy_from(const struct list_chunk *chunk, struct chunk_cursor from, size_t count)
{
    size_t size = chunk->size - offset_of(chunk, from);
    struct list_chunk *copy = allocate(size);

    memcpy(copy->data, from.at, size);
    copy->size = size;
    copy->count = count;
    copy->last_tag = chunk->last_tag;
    relink(copy, 0, from.tag, 0);
    return copy;
}

struct list_chunk *chunk_copy(const struct list_chunk *chunk)
{
    return copy_from(chunk, chunk_end(chunk, LIST_HEAD), chunk->count);
}

/* Returns the end of what it wrote. */
static uint8_t *write_element(uint8_t *to, uint8_t previous_tag, struct stored element)
{
    *to++ = previous_tag ^ element.tag;

    uint8_t *data = UNLIKELY(element.tag == TAG_LONG) ? varint_write(to, element.bytes.size) : to;
    uint8_t *end = (uint8_t *)bytes_copy(data, element.bytes);
    while (data > to) *end++ = *--data;
    return end;
}

struct chunk_cursor chunk_seek(const struct list_chunk *chunk, size_t index)
{
    bool is_near_head = index <= chunk->count / 2u;
    struct chunk_cursor cursor = chunk_end(chunk, is_near_head ? LIST_HEAD : LIST_TAIL);

    if (is_near_head)
        for (; index; index--) chunk_read(&cursor);
    else
        for (; index < chunk->count; index++) chunk_read_back(&cursor);
    return cursor;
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
    chunk->last_tag = old->last_tag;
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

/* Closes up `count` elements between two cursors by moving the shorter side, and gives back what is mostly unused. */
static void close_gap(struct list_chunk **place, struct chunk_cursor start, struct chunk_cursor end, size_t count)
{
    struct list_chunk *chunk = *place;
    size_t from = offset_of(chunk, start), to = offset_of(chunk, end);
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
    relink(chunk, from, end.tag, start.tag);

    if (chunk->capacity > NEVER_SHRUNK && chunk->size < chunk->capacity / 4) {
        *place = chunk_copy(chunk);
        mem_free(chunk);
    }
}

size_t chunk_push(struct list_chunk **chunk, enum list_end end, const struct stored *elements, size_t count,
                  struct list_limit limit)
{
    size_t taken = 0, size = 0;

    while (taken < count && chunk_has_room(*chunk, taken + 1, size + stored_size(elements[taken]), limit))
        size += stored_size(elements[taken++]);
    if (!taken) return 0;

    size_t offset = end == LIST_TAIL && *chunk ? (*chunk)->size : 0;
    uint8_t *to = open_gap(chunk, offset, size, taken, limit);
    uint8_t old_tag = offset ? (*chunk)->last_tag : 0, tag = old_tag;
    for (size_t i = 0; i < taken; i++) {
        struct stored element = elements[end == LIST_TAIL ? i : taken - 1 - i];
        to = write_element(to, tag, element);
        tag = element.tag;
    }
    relink(*chunk, offset + size, old_tag, tag);
    return taken;
}

void chunk_insert(struct list_chunk **chunk, size_t index, struct stored element, struct list_limit limit)
{
    if (!*chunk) *chunk = allocate(stored_size(element));

    struct chunk_cursor cursor = chunk_seek(*chunk, index);
    size_t offset = offset_of(*chunk, cursor);
    write_element(open_gap(chunk, offset, stored_size(element), 1, limit), cursor.tag, element);
    relink(*chunk, offset + stored_size(element), cursor.tag, element.tag);
}

void chunk_absorb(struct list_chunk **chunk, struct list_chunk **next, struct list_limit limit)
{
    size_t seam = (*chunk)->size, size = (*next)->size;
    uint8_t tag = (*chunk)->last_tag;

    memcpy(open_gap(chunk, seam, size, (*next)->count, limit), chunk_first(*next), size);
    (*chunk)->last_tag = (*next)->last_tag;
    relink(*chunk, seam, 0, tag);
    (*next)->size = (*next)->count = (*next)->last_tag = 0;
}

void chunk_remove(struct list_chunk **chunk, size_t index, size_t count)
{
    struct chunk_cursor start = chunk_seek(*chunk, index), end = start;

    if (count == 1)
        chunk_read(&end);
    else
        end = chunk_seek(*chunk, index + count);
    close_gap(chunk, start, end, count);
}

/* Where the last `most` elements that equal `element` start. */
static struct chunk_cursor seek_last_equal(const struct list_chunk *chunk, struct stored element, size_t most)
{
    struct chunk_cursor cursor = chunk_end(chunk, LIST_TAIL), found = cursor;

    while (most && cursor.at > chunk_first(chunk)) {
        if (!stored_equal(chunk_read_back(&cursor), element)) continue;
        found = cursor;
        most--;
    }
    return found;
}

size_t chunk_remove_equal(struct list_chunk **chunk, enum list_end end, struct stored element, size_t most)
{
    struct chunk_cursor read = end == LIST_HEAD ? chunk_end(*chunk, end) : seek_last_equal(*chunk, element, most);
    struct chunk_cursor kept = read;
    size_t removed = 0;

    /* The gap grows with each match, and travels along: the elements that stay are moved across it. */
    for (const uint8_t *stop = chunk_end(*chunk, LIST_TAIL).at; read.at < stop && removed < most;) {
        const uint8_t *from = read.at;

        if (stored_equal(chunk_read(&read), element)) {
            removed++;
        } else if (removed) {
            uint8_t *link = memmove((uint8_t *)kept.at, from, (size_t)(read.at - from));
            *link = kept.tag ^ read.tag;
            kept = (struct chunk_cursor){link + (read.at - from), read.tag};
        } else {
            kept = read;
        }
    }
    if (removed) close_gap(chunk, kept, read, removed);
    return removed;
}

struct list_chunk *chunk_split(struct list_chunk **chunk, size_t index)
{
    struct chunk_cursor cursor = chunk_seek(*chunk, index);
    struct list_chunk *rest = copy_from(*chunk, cursor, (*chunk)->count - index);

    close_gap(chunk, cursor, chunk_end(*chunk, LIST_TAIL), rest->count);
    return rest;
}
