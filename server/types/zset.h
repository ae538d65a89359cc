/* zset.h: a sorted set: distinct members in the order of their scores (zset/order.h).
 *
 * It starts packed (zset/packed.h) and becomes a tree (zset/tree.h) once it outgrows its limits. Every range is one
 * of ranks, which count from 0; zset_count_before turns a score or a member into one.
 *
 * Thread:   whoever holds the shard.
 * Lifetime: places, iterators and the members that they give last until the next change. */
#pragma once

#include "server/admin/settings.h"
#include "server/types/zset/packed.h"
#include "server/types/zset/tree.h"

/* The handle in an entry. Zeroed, it is empty. */
struct zset {
    union {
        const bool *is_tree;
        struct zset_packed *packed;
        struct zset_tree *tree;
    };
};

/* The most that stays packed. */
struct zset_limits {
    size_t count, member_size;
};

static inline struct zset_limits zset_limits_in(const struct settings *settings)
{
    return (struct zset_limits){(size_t)settings->zset_max_listpack_entries, (size_t)settings->zset_max_listpack_value};
}

/* Where zset_find found a member, so that ranking or changing it needs no second search. */
struct zset_place {
    double score;
    struct zset_packed_cursor in_packed;
    struct zset_record *record;
    uint64_t hash;
};

struct zset_iterator {
    struct zset zset;
    enum zset_direction direction;
    size_t remaining;
    struct zset_packed_cursor in_packed;
    struct zset_tree_cursor in_tree;
};

typedef void zset_visit_fn(struct zset_element element, void *context);

static inline bool zset_is_tree(const struct zset *zset) { return zset->is_tree && *zset->is_tree; }

static inline size_t zset_count(const struct zset *zset)
{
    if (zset_is_tree(zset)) return table_count(&zset->tree->records);
    return zset->packed ? zset->packed->count : 0;
}

bool zset_find(const struct zset *zset, struct bytes member, struct zset_place *place);
size_t zset_rank(const struct zset *zset, const struct zset_place *place);
size_t zset_count_before(const struct zset *zset, const struct zset_bound *bound);

/* The rank must exist. */
struct zset_element zset_at(const struct zset *zset, size_t rank);

/* Walks the `count` ranks from `first_rank` up, which must exist. Descending, it starts with the highest of them. */
struct zset_iterator zset_iterate(const struct zset *zset, size_t first_rank, size_t count,
                                  enum zset_direction direction);
bool zset_next(struct zset_iterator *iterator, struct zset_element *element);

static inline struct zset_iterator zset_iterate_all(const struct zset *zset)
{
    return zset_iterate(zset, 0, zset_count(zset), ZSET_ASCENDING);
}

/* As table_scan. A packed set is visited whole, in order. */
uint64_t zset_scan(const struct zset *zset, uint64_t cursor, size_t count, zset_visit_fn *visit, void *context);

/* Every change is one of these four. The member to insert must be absent; inserting in order is quickest. */
void zset_insert(struct zset *zset, struct zset_element element, struct zset_limits limits);
void zset_rescore(struct zset *zset, const struct zset_place *place, double score);
void zset_remove(struct zset *zset, const struct zset_place *place);
void zset_remove_range(struct zset *zset, size_t first_rank, size_t count);

/* Both fill an empty set. The elements must ascend, and their members must all differ. */
void zset_build(struct zset *zset, const struct zset_element *elements, size_t count, struct zset_limits limits);
void zset_build_from(struct zset *zset, struct zset_iterator source, struct zset_limits limits);

/* Says that a set will reach this count and member size, so that it does not fill the packed form only to leave it. */
void zset_expect(struct zset *zset, size_t count, size_t member_size, struct zset_limits limits);

void zset_free(struct zset *zset);
