/* node.h: the shape of a counted B+ tree: its branches, and how nodes join and leave. tree.c fills the leaves.
 *
 * Thread:     whoever owns the sorted set.
 * Invariants: no node is empty; a branch knows the element count and the first record of each child. */
#pragma once

#include "server/types/zset/order.h"

enum {
    ZSET_NODE_SIZE = 1024,
    ZSET_FANOUT = 31,
    ZSET_LEAF_COUNT_MAX = 56,
    ZSET_UNIT = 8,        /* A leaf hands out its bytes in these. */
    ZSET_INLINE_MAX = 71, /* A longer member has an allocation of its own. */
    ZSET_LONG_MEMBER = UINT8_MAX,
};

struct zset_record {
    double score;
    uint8_t size; /* ZSET_LONG_MEMBER: the data is a struct bytes. */
    char data[];
};

struct zset_node {
    struct zset_branch *parent;
    uint8_t slot;  /* Among the parent's children. */
    uint8_t count; /* Of records or children. */
    bool is_leaf;
};

/* Records lie in the leaf's own ZSET_NODE_SIZE bytes, and stay where they are while their neighbours come and go.
 * A leaf is aligned to its size, so a record's address tells its leaf. */
struct zset_leaf {
    struct zset_node node;
    __uint128_t free_units;
    uint8_t order[ZSET_LEAF_COUNT_MAX]; /* The unit at which each record starts. */
};

struct zset_branch {
    struct zset_node node;
    double scores[ZSET_FANOUT]; /* Those of `firsts`, so that only a tie has to read a leaf. */
    size_t counts[ZSET_FANOUT];
    struct zset_node *children[ZSET_FANOUT];
    const struct zset_record *firsts[ZSET_FANOUT];
};

/* Makes `node` the neighbour of `sibling` on that side, and takes account of what both now hold. */
void zset_node_attach(struct zset_node **root, struct zset_node *node, struct zset_node *sibling,
                      enum zset_direction side);

/* Takes out and frees a node that has become empty. */
void zset_node_drop(struct zset_node **root, struct zset_node *node);

/* Tells a node's ancestors that its content has changed. */
void zset_node_summarize(struct zset_node *node);

/* The same, but quicker, for a leaf whose count has changed by `growth` at position `index`. */
void zset_leaf_changed(struct zset_leaf *leaf, size_t index, ptrdiff_t growth);

/* The neighbour under the same parent; NULL if there is none. */
struct zset_node *zset_node_sibling(const struct zset_node *node, enum zset_direction side);

/* The neighbour under any parent; NULL if there is none. */
struct zset_leaf *zset_leaf_neighbour(const struct zset_leaf *leaf, enum zset_direction side);

static inline struct zset_leaf *zset_as_leaf(const struct zset_node *node) { return (struct zset_leaf *)node; }

static inline struct zset_branch *zset_as_branch(const struct zset_node *node) { return (struct zset_branch *)node; }

static inline struct zset_record *zset_leaf_record(const struct zset_leaf *leaf, size_t index)
{
    return (void *)((char *)leaf + (size_t)leaf->order[index] * ZSET_UNIT);
}

static inline struct bytes zset_record_member(const struct zset_record *record)
{
    struct bytes member = {record->data, record->size};
    if (UNLIKELY(record->size == ZSET_LONG_MEMBER)) memcpy(&member, record->data, sizeof member);
    return member;
}

static inline struct zset_element zset_record_element(const struct zset_record *record)
{
    return (struct zset_element){zset_record_member(record), record->score};
}
