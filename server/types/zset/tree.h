/* tree.h: a large sorted set: a counted B+ tree whose leaves hold the elements themselves, and a table from each
 * member to its record there. A member is stored once and needs no allocation of its own, a range is read from
 * consecutive leaves, and a rank is found by climbing from the record, with no comparison.
 *
 * Thread:   whoever owns the sorted set.
 * Lifetime: records and cursors last until the next change. */
#pragma once

#include "server/types/table.h"
#include "server/types/zset/node.h"

struct zset_tree {
    bool is_tree;           /* True. Both forms start with this. */
    struct zset_node *root; /* NULL if there is no element. */
    struct table records;
    size_t leaf_count, long_member_count, long_member_bytes;
};

struct zset_tree_cursor {
    struct zset_leaf *leaf;
    size_t index;
};

/* From `count` elements, which must ascend. */
typedef struct zset_element zset_supply_fn(void *context);
struct zset_tree *zset_tree_build(size_t count, zset_supply_fn *supply, void *context);
void zset_tree_free(struct zset_tree *tree);
size_t zset_tree_memory(const struct zset_tree *tree);

/* `hash` is always the member's table_hash. */
struct zset_record *zset_tree_find(const struct zset_tree *tree, uint64_t hash, struct bytes member);

size_t zset_tree_rank(const struct zset_record *record);
size_t zset_tree_count_before(const struct zset_tree *tree, const struct zset_bound *bound);

/* There must be an element at the rank, and one to step to. */
struct zset_tree_cursor zset_tree_seek(const struct zset_tree *tree, size_t rank);
void zset_tree_step(struct zset_tree_cursor *cursor, enum zset_direction direction);

void zset_tree_insert(struct zset_tree *tree, uint64_t hash, struct zset_element element);
void zset_tree_rescore(struct zset_tree *tree, uint64_t hash, struct zset_record *record, double score);
void zset_tree_remove(struct zset_tree *tree, uint64_t hash, struct zset_record *record);
void zset_tree_remove_range(struct zset_tree *tree, size_t first_rank, size_t count);
