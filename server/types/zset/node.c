#include "server/types/zset/node.h"

#include "net/memory.h"

_Static_assert(sizeof(struct zset_branch) <= ZSET_NODE_SIZE, "a branch fits a node");

/* What a branch keeps of one child. */
struct summary {
    struct zset_node *child;
    const struct zset_record *first;
    double score;
    size_t count;
};

static struct summary summary_at(const struct zset_branch *branch, size_t slot)
{
    return (struct summary){branch->children[slot], branch->firsts[slot], branch->scores[slot], branch->counts[slot]};
}

static struct summary summary_of(struct zset_node *node)
{
    if (node->is_leaf) {
        const struct zset_record *first = zset_leaf_record(zset_as_leaf(node), 0);
        return (struct summary){node, first, first->score, node->count};
    }
    const struct zset_branch *branch = zset_as_branch(node);
    struct summary summary = {node, branch->firsts[0], branch->scores[0], 0};
    for (size_t slot = 0; slot < node->count; slot++) summary.count += branch->counts[slot];
    return summary;
}

static void put_summary(struct zset_branch *branch, size_t slot, struct summary summary)
{
    branch->children[slot] = summary.child;
    branch->firsts[slot] = summary.first;
    branch->scores[slot] = summary.score;
    branch->counts[slot] = summary.count;
    summary.child->parent = branch;
    summary.child->slot = (uint8_t)slot;
}

void zset_node_summarize(struct zset_node *node)
{
    for (; node->parent; node = &node->parent->node) put_summary(node->parent, node->slot, summary_of(node));
}

void zset_leaf_changed(struct zset_leaf *leaf, size_t index, ptrdiff_t growth)
{
    const struct zset_record *new_first = index == 0 ? zset_leaf_record(leaf, 0) : NULL;

    for (struct zset_node *node = &leaf->node; node->parent; node = &node->parent->node) {
        node->parent->counts[node->slot] += (size_t)growth;
        if (!new_first) continue;
        node->parent->firsts[node->slot] = new_first;
        node->parent->scores[node->slot] = new_first->score;
        if (node->slot) new_first = NULL;
    }
}

struct zset_node *zset_node_sibling(const struct zset_node *node, enum zset_direction side)
{
    size_t slot = side == ZSET_ASCENDING ? node->slot + 1U : node->slot - 1U; /* Wraps before the first. */
    return node->parent && slot < node->parent->node.count ? node->parent->children[slot] : NULL;
}

struct zset_leaf *zset_leaf_neighbour(const struct zset_leaf *leaf, enum zset_direction side)
{
    const struct zset_node *node = &leaf->node, *next;

    for (; !(next = zset_node_sibling(node, side)); node = &node->parent->node)
        if (!node->parent) return NULL;
    while (!next->is_leaf) next = zset_as_branch(next)->children[side == ZSET_ASCENDING ? 0 : next->count - 1];
    return zset_as_leaf(next);
}

/* Moves the children from `first_slot` on to the end of another branch. */
static void move_children(struct zset_branch *from, size_t first_slot, struct zset_branch *to)
{
    for (size_t slot = first_slot; slot < from->node.count; slot++)
        put_summary(to, to->node.count++, summary_at(from, slot));
    from->node.count = (uint8_t)first_slot;
}

void zset_node_attach(struct zset_node **root, struct zset_node *node, struct zset_node *sibling,
                      enum zset_direction side)
{
    if (!sibling->parent) {
        struct zset_branch *top = mem_zalloc(sizeof *top);
        put_summary(top, top->node.count++, summary_of(sibling));
        *root = &top->node;
    } else if (sibling->parent->node.count == ZSET_FANOUT) {
        struct zset_branch *lower = sibling->parent, *upper = mem_zalloc(sizeof *upper);
        move_children(lower, ZSET_FANOUT / 2, upper);
        zset_node_attach(root, &upper->node, &lower->node, ZSET_ASCENDING);
    }

    struct zset_branch *parent = sibling->parent;
    size_t place = sibling->slot + (side == ZSET_ASCENDING);
    for (size_t slot = parent->node.count++; slot > place; slot--)
        put_summary(parent, slot, summary_at(parent, slot - 1));
    put_summary(parent, place, summary_of(node));
    zset_node_summarize(sibling);
}

/* Merges two neighbours, if that leaves room to grow. Either may be NULL. Returns the one that it emptied. */
static struct zset_node *merge_branches(struct zset_node *lower, struct zset_node *upper)
{
    if (!lower || !upper || lower->count + upper->count > ZSET_FANOUT * 3 / 4) return NULL;
    move_children(zset_as_branch(upper), 0, zset_as_branch(lower));
    zset_node_summarize(lower);
    return upper;
}

/* Frees an empty node, and the branches that held nothing else. Returns the branch that is left with one child less. */
static struct zset_node *prune(struct zset_node *node)
{
    struct zset_branch *parent = node->parent;
    size_t slot = node->slot;

    mem_free(node);
    if (!parent) return NULL;
    for (parent->node.count--; slot < parent->node.count; slot++)
        put_summary(parent, slot, summary_at(parent, slot + 1));
    return parent->node.count ? &parent->node : prune(&parent->node);
}

void zset_node_drop(struct zset_node **root, struct zset_node *node)
{
    struct zset_node *branch = prune(node), *top = *root;

    if (!branch) {
        *root = NULL;
        return;
    }
    while (branch) {
        zset_node_summarize(branch);
        struct zset_node *emptied = merge_branches(zset_node_sibling(branch, ZSET_DESCENDING), branch);
        if (!emptied) emptied = merge_branches(branch, zset_node_sibling(branch, ZSET_ASCENDING));
        branch = emptied ? prune(emptied) : NULL;
    }
    while (!top->is_leaf && top->count == 1) {
        top = zset_as_branch(top)->children[0];
        mem_free(top->parent);
        top->parent = NULL;
    }
    *root = top;
}
