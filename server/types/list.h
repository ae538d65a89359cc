/* list.h: a sequence of strings that is cheap at both ends, and finds an index in logarithmic time.
 *
 * A small list is one chunk. A large one is a spine: an array of chunks, each with the position of its first element.
 * Positions count from an arbitrary origin, so that a change at either end moves only that end's position.
 *
 * Thread:     whoever holds the shard.
 * Invariants: no chunk is empty; a spine has at least two.
 * Lifetime:   elements and walks are borrowed until the list changes, so no change may be given one of its own.
 *             The text of an integer lasts only until its walk goes on. */
#pragma once

#include "server/types/list_chunk.h"

#define LIST_ELEMENT_MAX (UINT32_MAX - 2 * VARINT_MAX_SIZE)

/* Zeroed, a list is empty. Both forms start with `is_spine`. */
struct list {
    union {
        const bool *is_spine;
        struct list_chunk *packed;
        struct list_spine *spine;
    };
};

struct list_link {
    struct list_chunk *chunk;
    int64_t position;
};

struct list_spine {
    bool is_spine;
    size_t count, capacity;
    struct list_link *links; /* Within `storage`. One more than `count`: the last holds only the end's position. */
    struct list_link storage[];
};

/* Reads list-max-listpack-size: a count of elements, or from -1 to -5 a size from 4 to 64 kB. */
static inline struct list_limit list_limit_of(int64_t setting)
{
    if (setting >= 0) return (struct list_limit){MIN(setting, UINT16_MAX), 8192 - sizeof(struct list_chunk)};
    return (struct list_limit){UINT16_MAX, (2048u << -MAX(setting, -5)) - sizeof(struct list_chunk)};
}

static inline bool list_has_spine(const struct list *list) { return list->is_spine && *list->is_spine; }

static inline size_t list_length(const struct list *list)
{
    if (!list_has_spine(list)) return list->packed ? list->packed->count : 0;
    return (size_t)(list->spine->links[list->spine->count].position - list->spine->links[0].position);
}

/* Every change is one of these five. Indexes and counts must be within the list. */
void list_push(struct list *list, enum list_end end, const struct bytes *elements, size_t count,
               struct list_limit limit);
void list_drop(struct list *list, enum list_end end, size_t count);
/* The element becomes number `index`, which may be the length. */
void list_insert(struct list *list, size_t index, struct bytes element, struct list_limit limit);
void list_replace(struct list *list, size_t index, struct bytes element, struct list_limit limit);
/* Removes the first `most` elements from that end that equal `element`, and returns how many there were. */
size_t list_remove_equal(struct list *list, enum list_end end, struct bytes element, size_t most,
                         struct list_limit limit);

struct list_walk {
    struct chunk_cursor cursor;
    const uint8_t *stop;
    const struct list_link *link;
    enum list_end from;
    char digits[INTEGER_TEXT_MAX];
};

/* Walks away from one end of a list that is not empty, starting `skip` elements in. */
struct list_walk list_walk(const struct list *list, enum list_end from, size_t skip);

/* There must be another element. */
static inline struct stored list_next_stored(struct list_walk *walk)
{
    bool forward = walk->from == LIST_HEAD;

    if (UNLIKELY(walk->cursor.at == walk->stop)) {
        walk->link += forward ? 1 : -1;
        walk->cursor = chunk_end(walk->link->chunk, walk->from);
        walk->stop = chunk_end(walk->link->chunk, forward ? LIST_TAIL : LIST_HEAD).at;
    }
    return forward ? chunk_read(&walk->cursor) : chunk_read_back(&walk->cursor);
}

static inline struct bytes list_next(struct list_walk *walk)
{
    return stored_text(list_next_stored(walk), walk->digits);
}

/* Walks past the next element that equals `wanted`, and returns how many came before it. Gives up after `most`, which
 * there must be, and then returns that. */
size_t list_search(struct list_walk *walk, struct bytes wanted, size_t most);

/* An integer is written to `digits`, which has room for INTEGER_TEXT_MAX. */
static inline struct bytes list_get(const struct list *list, enum list_end from, size_t skip, char *digits)
{
    struct list_walk walk = list_walk(list, from, skip);
    return stored_text(list_next_stored(&walk), digits);
}
