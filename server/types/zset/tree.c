#include "server/types/zset/tree.h"

#include "net/memory.h"

enum {
    LEAF_UNITS = ZSET_NODE_SIZE / ZSET_UNIT,
    HEADER_UNITS = (offsetof(struct zset_leaf, order) + ZSET_LEAF_COUNT_MAX) / ZSET_UNIT,
    LEAF_ROOM = LEAF_UNITS - HEADER_UNITS,
    RECORD_HEADER_SIZE = offsetof(struct zset_record, data),
    /* Sharing with a sibling before splitting keeps leaves about 80% full, where splitting alone gives 69%. */
    SHARING_ROOM_MIN = LEAF_ROOM / 6,
    MERGE_BELOW = LEAF_ROOM / 3,
    MERGED_MAX = LEAF_ROOM * 3 / 4,
};

_Static_assert(LEAF_UNITS == 8 * sizeof(__uint128_t), "one bit for each unit");

/* Room for a record that is in no leaf. */
union loose_record {
    struct zset_record record;
    char bytes[RECORD_HEADER_SIZE + ZSET_INLINE_MAX];
};

static struct bytes member_of(const void *record) { return zset_record_member(record); }

static size_t units_of(const struct zset_record *record)
{
    size_t size = record->size == ZSET_LONG_MEMBER ? sizeof(struct bytes) : record->size;
    return (RECORD_HEADER_SIZE + size + ZSET_UNIT - 1) / ZSET_UNIT;
}

static struct zset_record *copy_record(void *to, const struct zset_record *record)
{
    bytes_copy(to, (struct bytes){(const char *)record, units_of(record) * ZSET_UNIT});
    return to;
}

static void free_long_member(struct zset_tree *tree, const struct zset_record *record)
{
    if (LIKELY(record->size != ZSET_LONG_MEMBER)) return;

    struct bytes member = zset_record_member(record);
    tree->long_member_count--;
    tree->long_member_bytes -= mem_good_size(member.size);
    mem_free((char *)member.data);
}

/* One leaf. Nothing here tells the branches or the table. */

static __uint128_t unit_mask(size_t first, size_t count) { return (((__uint128_t)1 << count) - 1) << first; }

static struct zset_leaf *create_leaf(struct zset_tree *tree)
{
    struct zset_leaf *leaf = mem_alloc_aligned(ZSET_NODE_SIZE, ZSET_NODE_SIZE);

    *leaf = (struct zset_leaf){.node.is_leaf = true, .free_units = unit_mask(HEADER_UNITS, LEAF_ROOM)};
    tree->leaf_count++;
    return leaf;
}

static size_t room_in(const struct zset_leaf *leaf)
{
    return (size_t)__builtin_popcountll((uint64_t)leaf->free_units) +
           (size_t)__builtin_popcountll((uint64_t)(leaf->free_units >> 64));
}

static size_t used_in(const struct zset_leaf *leaf) { return LEAF_ROOM - room_in(leaf); }

/* Copies a record into the first gap that is wide enough. NULL if there is none. */
static struct zset_record *leaf_insert(struct zset_leaf *leaf, size_t index, const struct zset_record *record)
{
    size_t units = units_of(record);
    __uint128_t starts = leaf->free_units;

    for (size_t i = 1; i < units; i++) starts &= starts >> 1;
    if (!starts || leaf->node.count == ZSET_LEAF_COUNT_MAX) return NULL;

    int first = (uint64_t)starts ? __builtin_ctzll((uint64_t)starts) : 64 + __builtin_ctzll((uint64_t)(starts >> 64));
    leaf->free_units &= ~unit_mask((size_t)first, units);
    memmove(leaf->order + index + 1, leaf->order + index, leaf->node.count++ - index);
    leaf->order[index] = (uint8_t)first;
    return copy_record(zset_leaf_record(leaf, index), record);
}

static void leaf_remove(struct zset_leaf *leaf, size_t index, size_t count)
{
    for (size_t i = index; i < index + count; i++)
        leaf->free_units |= unit_mask(leaf->order[i], units_of(zset_leaf_record(leaf, i)));
    leaf->node.count -= count;
    memmove(leaf->order + index, leaf->order + index + count, leaf->node.count - index);
}

/* Records lie in no order, so a search would otherwise wait for one cache line after another. */
static void prefetch_leaf(const struct zset_leaf *leaf)
{
    for (size_t offset = 0; offset < ZSET_NODE_SIZE; offset += CACHE_LINE)
        __builtin_prefetch((const char *)leaf + offset);
}

/* Searching. */

static struct zset_tree_cursor cursor_of(const struct zset_record *record)
{
    size_t offset = (uintptr_t)record % ZSET_NODE_SIZE;
    struct zset_leaf *leaf = (void *)((char *)record - offset);
    const uint8_t *place = memchr(leaf->order, (int)(offset / ZSET_UNIT), leaf->node.count);

    return (struct zset_tree_cursor){leaf, (size_t)(place - leaf->order)};
}

static size_t rank_of(struct zset_tree_cursor cursor)
{
    size_t rank = cursor.index;

    for (const struct zset_node *node = &cursor.leaf->node; node->parent; node = &node->parent->node)
        for (size_t slot = 0; slot < node->slot; slot++) rank += node->parent->counts[slot];
    return rank;
}

static inline bool precedes(double score, const struct zset_record *record, const struct zset_bound *bound)
{
    if (zset_score_decides(score, bound)) return score < bound->element.score;
    return zset_tie_precedes(zset_record_member(record), bound);
}

/* The cursor may stand after its leaf's last record. The searches halve without a branch to mispredict. */
static struct zset_tree_cursor locate(const struct zset_tree *tree, const struct zset_bound *bound)
{
    const struct zset_node *node = tree->root;

    while (!node->is_leaf) {
        const struct zset_branch *branch = zset_as_branch(node);
        size_t slot = 0;
        for (size_t size = node->count; size > 1; size -= size / 2) {
            size_t middle = slot + size / 2;
            slot += size / 2 * precedes(branch->scores[middle], branch->firsts[middle], bound);
        }
        node = branch->children[slot];
    }

    struct zset_tree_cursor cursor = {zset_as_leaf(node), 0};
    prefetch_leaf(cursor.leaf);
    for (size_t size = node->count + 1U; size > 1; size -= size / 2) {
        const struct zset_record *record = zset_leaf_record(cursor.leaf, cursor.index + size / 2 - 1);
        cursor.index += size / 2 * precedes(record->score, record, bound);
    }
    return cursor;
}

struct zset_record *zset_tree_find(const struct zset_tree *tree, uint64_t hash, struct bytes member)
{
    return table_find(&tree->records, hash, member, member_of);
}

size_t zset_tree_rank(const struct zset_record *record) { return rank_of(cursor_of(record)); }

size_t zset_tree_count_before(const struct zset_tree *tree, const struct zset_bound *bound)
{
    return tree->root ? rank_of(locate(tree, bound)) : 0;
}

struct zset_tree_cursor zset_tree_seek(const struct zset_tree *tree, size_t rank)
{
    const struct zset_node *node = tree->root;

    while (!node->is_leaf) {
        const struct zset_branch *branch = zset_as_branch(node);
        size_t slot = 0;
        while (rank >= branch->counts[slot]) rank -= branch->counts[slot++];
        node = branch->children[slot];
    }
    return (struct zset_tree_cursor){zset_as_leaf(node), rank};
}

void zset_tree_step(struct zset_tree_cursor *cursor, enum zset_direction direction)
{
    cursor->index += direction == ZSET_ASCENDING ? 1 : SIZE_MAX;
    if (LIKELY(cursor->index < cursor->leaf->node.count)) return;

    cursor->leaf = zset_leaf_neighbour(cursor->leaf, direction);
    prefetch_leaf(cursor->leaf);
    cursor->index = direction == ZSET_ASCENDING ? 0 : cursor->leaf->node.count - 1U;
}

/* Balancing. */

/* Hashes `count` members from `index` on, and starts loading their places in the table. */
static void hash_members(const struct zset_tree *tree, const struct zset_leaf *leaf, size_t index, size_t count,
                         uint64_t hashes[static ZSET_LEAF_COUNT_MAX])
{
    for (size_t i = index; i < index + count; i++) {
        hashes[i] = table_hash(zset_record_member(zset_leaf_record(leaf, i)));
        table_prefetch(&tree->records, hashes[i]);
    }
}

/* Moves as many as fit of `count` records to the neighbour on that side. The caller tells the branches. */
static void move_records(struct zset_tree *tree, struct zset_leaf *from, struct zset_leaf *to, enum zset_direction side,
                         size_t count)
{
    uint64_t hashes[ZSET_LEAF_COUNT_MAX];
    size_t total = from->node.count, moved = 0;
    bool upward = side == ZSET_ASCENDING;

    hash_members(tree, from, upward ? total - count : 0, count, hashes);
    for (; moved < count; moved++) {
        size_t index = upward ? total - 1 - moved : moved;
        struct zset_record *record = zset_leaf_record(from, index);
        struct zset_record *copy = leaf_insert(to, upward ? 0 : to->node.count, record);
        if (!copy) break;
        table_replace(&tree->records, hashes[index], record, copy);
    }
    leaf_remove(from, upward ? total - moved : 0, moved);
}

/* Gives a sibling that has room about enough records to even the two out. */
static bool share(struct zset_tree *tree, struct zset_leaf *leaf, enum zset_direction side)
{
    struct zset_leaf *sibling = zset_as_leaf(zset_node_sibling(&leaf->node, side));

    if (!sibling || room_in(sibling) < room_in(leaf) + SHARING_ROOM_MIN) return false;
    move_records(tree, leaf, sibling, side, leaf->node.count * (used_in(leaf) - used_in(sibling)) / used_in(leaf) / 2);
    zset_node_summarize(&leaf->node);
    zset_node_summarize(&sibling->node);
    return true;
}

static void split(struct zset_tree *tree, struct zset_leaf *leaf, enum zset_direction side, size_t count)
{
    struct zset_leaf *sibling = create_leaf(tree);

    move_records(tree, leaf, sibling, side, count);
    zset_node_attach(&tree->root, &sibling->node, &leaf->node, side);
}

static void make_room(struct zset_tree *tree, struct zset_tree_cursor at, bool may_share)
{
    struct zset_leaf *leaf = at.leaf;

    /* A set that grows at one end, as with times for scores, leaves full leaves behind. */
    if (at.index == leaf->node.count && !zset_leaf_neighbour(leaf, ZSET_ASCENDING))
        split(tree, leaf, ZSET_ASCENDING, 1);
    else if (at.index == 0)
        split(tree, leaf, ZSET_DESCENDING, 1);
    else if (!may_share || !(share(tree, leaf, ZSET_DESCENDING) || share(tree, leaf, ZSET_ASCENDING)))
        split(tree, leaf, ZSET_ASCENDING, leaf->node.count / 2U);
}

static void drop_leaf(struct zset_tree *tree, struct zset_leaf *leaf)
{
    tree->leaf_count--;
    zset_node_drop(&tree->root, &leaf->node);
}

/* Empties a leaf into a sibling, if that leaves room to grow. */
static bool merge(struct zset_tree *tree, struct zset_leaf *leaf, enum zset_direction side)
{
    struct zset_leaf *sibling = zset_as_leaf(zset_node_sibling(&leaf->node, side));

    if (!sibling || used_in(leaf) + used_in(sibling) > MERGED_MAX) return false;
    move_records(tree, leaf, sibling, side, leaf->node.count);
    zset_node_summarize(&sibling->node);
    if (leaf->node.count)
        zset_node_summarize(&leaf->node); /* The sibling's gaps were too narrow for the rest. */
    else
        drop_leaf(tree, leaf);
    return true;
}

/* Changing. */

/* Copies a record to its place in the order. The caller tells the table. */
static struct zset_record *link_record(struct zset_tree *tree, const struct zset_record *record)
{
    struct zset_bound bound = {.element = zset_record_element(record)};

    if (!tree->root) tree->root = &create_leaf(tree)->node;
    for (bool may_share = true;; may_share = false) {
        struct zset_tree_cursor at = locate(tree, &bound);
        struct zset_record *copy = leaf_insert(at.leaf, at.index, record);
        if (LIKELY(copy)) {
            zset_leaf_changed(at.leaf, at.index, 1);
            return copy;
        }
        make_room(tree, at, may_share);
    }
}

/* Takes records of one leaf out of the order. The table must no longer point to them. */
static void unlink_records(struct zset_tree *tree, struct zset_tree_cursor from, size_t count)
{
    leaf_remove(from.leaf, from.index, count);
    if (!from.leaf->node.count) {
        drop_leaf(tree, from.leaf);
        return;
    }
    zset_leaf_changed(from.leaf, from.index, -(ptrdiff_t)count);
    if (used_in(from.leaf) < MERGE_BELOW && !merge(tree, from.leaf, ZSET_DESCENDING))
        merge(tree, from.leaf, ZSET_ASCENDING);
}

static struct zset_record *make_record(struct zset_tree *tree, union loose_record *loose, struct zset_element element)
{
    struct bytes member = element.member;

    loose->record.score = element.score;
    if (LIKELY(member.size <= ZSET_INLINE_MAX)) {
        loose->record.size = (uint8_t)member.size;
        bytes_copy(loose->bytes + RECORD_HEADER_SIZE, member);
    } else {
        loose->record.size = ZSET_LONG_MEMBER;
        member.data = mem_duplicate(member.data, member.size);
        memcpy(loose->bytes + RECORD_HEADER_SIZE, &member, sizeof member);
        tree->long_member_count++;
        tree->long_member_bytes += mem_good_size(member.size);
    }
    return &loose->record;
}

void zset_tree_insert(struct zset_tree *tree, uint64_t hash, struct zset_element element)
{
    union loose_record loose = {.bytes = {0}};
    table_insert(&tree->records, hash, link_record(tree, make_record(tree, &loose, element)), member_of);
}

/* Enters a leaf that was filled on the side into the order, after `last`, and into the table. */
static void link_leaf(struct zset_tree *tree, struct zset_leaf *leaf, struct zset_leaf *last)
{
    uint64_t hashes[ZSET_LEAF_COUNT_MAX];

    hash_members(tree, leaf, 0, leaf->node.count, hashes);
    if (last)
        zset_node_attach(&tree->root, &leaf->node, &last->node, ZSET_ASCENDING);
    else
        tree->root = &leaf->node;
    for (size_t i = 0; i < leaf->node.count; i++)
        table_insert(&tree->records, hashes[i], zset_leaf_record(leaf, i), member_of);
}

struct zset_tree *zset_tree_build(size_t count, zset_supply_fn *supply, void *context)
{
    struct zset_tree *tree = mem_zalloc(sizeof *tree);
    struct zset_leaf *last = NULL, *leaf = count ? create_leaf(tree) : NULL;
    union loose_record loose = {.bytes = {0}};

    tree->is_tree = true;
    table_reserve(&tree->records, count);
    while (count--) {
        const struct zset_record *record = make_record(tree, &loose, supply(context));

        while (!leaf_insert(leaf, leaf->node.count, record)) {
            link_leaf(tree, leaf, last);
            last = leaf;
            leaf = create_leaf(tree);
        }
    }
    if (leaf) link_leaf(tree, leaf, last);
    return tree;
}

void zset_tree_rescore(struct zset_tree *tree, uint64_t hash, struct zset_record *record, double score)
{
    struct zset_tree_cursor at = cursor_of(record);
    union loose_record loose;

    /* A small increment often leaves a record between the same neighbours. */
    size_t passed = score > record->score ? at.index + 1 : at.index - 1; /* Wraps before the first. */
    if (passed < at.leaf->node.count) {
        double limit = zset_leaf_record(at.leaf, passed)->score;
        if (passed > at.index ? score < limit : score > limit) {
            record->score = score;
            if (at.index == 0) zset_leaf_changed(at.leaf, 0, 0);
            return;
        }
    }
    copy_record(&loose, record)->score = score;
    table_replace(&tree->records, hash, record, &loose);
    unlink_records(tree, at, 1);
    table_replace(&tree->records, hash, &loose, link_record(tree, &loose.record));
}

static void forget_record(struct zset_tree *tree, uint64_t hash, const struct zset_record *record)
{
    table_remove(&tree->records, hash, record);
    free_long_member(tree, record);
}

void zset_tree_remove(struct zset_tree *tree, uint64_t hash, struct zset_record *record)
{
    forget_record(tree, hash, record);
    unlink_records(tree, cursor_of(record), 1);
}

void zset_tree_remove_range(struct zset_tree *tree, size_t first_rank, size_t count)
{
    uint64_t hashes[ZSET_LEAF_COUNT_MAX];

    while (count) {
        struct zset_tree_cursor from = zset_tree_seek(tree, first_rank);
        size_t run = MIN(count, from.leaf->node.count - from.index);

        hash_members(tree, from.leaf, from.index, run, hashes);
        for (size_t i = from.index; i < from.index + run; i++)
            forget_record(tree, hashes[i], zset_leaf_record(from.leaf, i));
        unlink_records(tree, from, run);
        count -= run;
    }
}

static void free_node(struct zset_tree *tree, struct zset_node *node)
{
    for (size_t i = 0; i < node->count; i++) {
        if (!node->is_leaf)
            free_node(tree, zset_as_branch(node)->children[i]);
        else if (tree->long_member_count)
            free_long_member(tree, zset_leaf_record(zset_as_leaf(node), i));
    }
    mem_free(node);
}

void zset_tree_free(struct zset_tree *tree)
{
    if (tree->root) free_node(tree, tree->root);
    table_clear(&tree->records, NULL);
    mem_free(tree);
}

size_t zset_tree_memory(const struct zset_tree *tree)
{
    size_t branch_estimate = howmany(tree->leaf_count, ZSET_FANOUT * 2 / 3);
    return mem_size(tree) + (tree->leaf_count + branch_estimate) * ZSET_NODE_SIZE + tree->long_member_bytes +
           table_memory(&tree->records);
}
