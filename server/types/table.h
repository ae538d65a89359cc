/* table.h: a hash table of pointers to items that carry their own key. It serves the keyspace and large collections.
 *
 * Items lie in the order of their hashes, in segments of at most a few kilobytes. A segment grows, shrinks, splits
 * and merges on its own, so no step takes long however large the table is, and a position in hash order is a cursor
 * that survives any change. An item costs about ten bytes.
 *
 * Thread:    whoever owns the structure that holds the table.
 * Ownership: the caller allocates and frees items, which must be 8-byte aligned. Zeroed, a table is empty. */
#pragma once

#include "net/bytes.h"

/* A cell is an item's address below FRAGMENT_BITS of its hash; cells ascend, with free ones between them. */
struct table {
    union {
        uint64_t *cells;
        struct table_directory *directory;
    };
    uint16_t homes;    /* Cells at which a search can start. The rest take the overflow of the last ones. */
    uint16_t capacity; /* The last cell is always free, and ends every search. */
    uint16_t count;
    uint8_t depth; /* Leading hash bits that all items of a segment share, or that index the directory. */
    bool is_directory;
};

struct table_directory {
    size_t count;
    struct table segments[]; /* A segment of smaller depth fills several places; the first one has its count. */
};

enum { TABLE_FRAGMENT_BITS = 19, TABLE_ADDRESS_BITS = 64 - TABLE_FRAGMENT_BITS, TABLE_CURSOR_BITS = 39 };

#define TABLE_FREE_CELL UINT64_MAX

typedef struct bytes table_key_fn(const void *item);
typedef void table_visit_fn(void *item, void *context);

/* Seeded at random when the process starts. */
uint64_t table_hash(struct bytes key);

/* Prepares an empty table for about `count` items. A table that has to grow instead is slow to fill from another one,
 * whose items all come in the order of their hashes. */
void table_reserve(struct table *table, size_t count);

/* The item's key must not be in the table. */
void table_insert(struct table *table, uint64_t hash, void *item, table_key_fn *key_of);

/* These two take an item that is in the table. Neither reads it, so it may have been reallocated. */
void table_remove(struct table *table, uint64_t hash, const void *item);
void table_replace(struct table *table, uint64_t hash, const void *item, void *replacement);

/* Calls `release`, unless it is NULL, on every item, and leaves the table empty. */
void table_clear(struct table *table, void (*release)(void *item));

/* Every item is equally likely. NULL if there is none. */
void *table_random(const struct table *table);

/* Visits about `count` items from `cursor` on (0 at first) and returns the next cursor, 0 at the end. An item that is
 * in the table from the first call to the last is visited. `visit` must not change the table. */
uint64_t table_scan(const struct table *table, uint64_t cursor, size_t count, table_visit_fn *visit, void *context);

/* Walks a table that does not change meanwhile. Start it zeroed; table_next returns NULL at the end. */
struct table_iterator {
    size_t segment, cell;
};
void *table_next(const struct table *table, struct table_iterator *iterator);

/* Bytes that the table takes, without its items. */
size_t table_memory(const struct table *table);

static inline size_t table_count(const struct table *table)
{
    return table->is_directory ? table->directory->count : table->count;
}

static inline void *table_cell_item(uint64_t cell)
{
    return (void *)(uintptr_t)(cell << TABLE_FRAGMENT_BITS >> (TABLE_FRAGMENT_BITS - 3)); // NOLINT(*-int-to-ptr)
}

static inline const struct table *table_segment(const struct table *table, uint64_t hash)
{
    return table->is_directory ? &table->directory->segments[hash >> (64 - table->depth)] : table;
}

static inline uint64_t table_fragment(const struct table *segment, uint64_t hash)
{
    return hash << segment->depth >> TABLE_ADDRESS_BITS;
}

static inline uint64_t *table_home(const struct table *segment, uint64_t fragment)
{
    return segment->cells + (fragment * segment->homes >> TABLE_FRAGMENT_BITS);
}

/* The first cell from the fragment's home on that is free or holds no smaller fragment. */
static inline uint64_t *table_seek(const struct table *segment, uint64_t fragment)
{
    uint64_t *cell = table_home(segment, fragment);
    while (*cell < fragment << TABLE_ADDRESS_BITS) cell++;
    return cell;
}

static inline void *table_find(const struct table *table, uint64_t hash, struct bytes key, table_key_fn *key_of)
{
    const struct table *segment = table_segment(table, hash);
    if (!segment->cells) return NULL;

    uint64_t fragment = table_fragment(segment, hash);
    for (uint64_t *cell = table_seek(segment, fragment);
         *cell >> TABLE_ADDRESS_BITS == fragment && *cell != TABLE_FREE_CELL; cell++)
        if (LIKELY(bytes_equal(key_of(table_cell_item(*cell)), key))) return table_cell_item(*cell);
    return NULL;
}

/* To overlap the cache misses of many lookups: table_prefetch for each, then prefetch each table_guess.
 * Always inlined, because gcc sees no effect in a function that only prefetches, and drops the call. */
static ALWAYS_INLINE void table_prefetch(const struct table *table, uint64_t hash)
{
    const struct table *segment = table_segment(table, hash);
    if (!segment->cells) return;

    const uint64_t *home = table_home(segment, table_fragment(segment, hash));
    __builtin_prefetch(home);
    __builtin_prefetch(home + 4);
}

/* The item that table_find would examine first, found without reading any item; or NULL. */
static inline void *table_guess(const struct table *table, uint64_t hash)
{
    const struct table *segment = table_segment(table, hash);
    if (!segment->cells) return NULL;

    uint64_t fragment = table_fragment(segment, hash), cell = *table_seek(segment, fragment);
    return cell >> TABLE_ADDRESS_BITS == fragment && cell != TABLE_FREE_CELL ? table_cell_item(cell) : NULL;
}
