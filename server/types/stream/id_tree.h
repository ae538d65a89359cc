/* id_tree.h: a B+ tree of items of one size, each beginning with a distinct stream ID. It indexes a stream's blocks
 * and holds the pending lists. Items lie in the leaves, so adding one seldom allocates, and ascending IDs fill the
 * leaves completely.
 *
 * Thread:   whoever owns the stream.
 * Lifetime: an item's address and a cursor last until the next insertion or removal. */
#pragma once

#include "server/types/stream/id.h"

struct id_tree {
    struct id_node *root;
    size_t count;
    uint32_t node_count, item_size;
};

#define ID_TREE_OF(item_type) ((struct id_tree){.item_size = sizeof(item_type)})

/* Returns the item with this ID. If there was none, it is new, and zeroed after the ID. */
void *id_tree_insert(struct id_tree *tree, struct stream_id id);

/* Returns whether there was such an item, and copies it to `removed` unless that is NULL. */
bool id_tree_remove(struct id_tree *tree, struct stream_id id, void *removed);

void id_tree_clear(struct id_tree *tree);

/* These return NULL if there is no such item. */
void *id_tree_find(const struct id_tree *tree, struct stream_id id);
void *id_tree_at_most(const struct id_tree *tree, struct stream_id id);
void *id_tree_at_least(const struct id_tree *tree, struct stream_id id);
void *id_tree_first(const struct id_tree *tree);
static inline void *id_tree_last(const struct id_tree *tree) { return id_tree_at_most(tree, STREAM_ID_MAX); }

struct id_cursor {
    const struct id_tree *tree;
    const struct id_node *leaf;
    unsigned index;
};

/* Walks upwards from the first item whose ID is at least `from`; id_tree_next returns NULL at the end. */
struct id_cursor id_tree_walk(const struct id_tree *tree, struct stream_id from);
void *id_tree_next(struct id_cursor *cursor);

/* Estimated in constant time. */
size_t id_tree_memory(const struct id_tree *tree);
