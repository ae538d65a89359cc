/* Leaves and inner nodes are alike: sorted arrays of items. An inner node's items are branches, each with exactly the
 * lowest ID beneath it. Only a root that is a leaf may be empty, or have room for fewer than NODE_ITEMS. */
#include "server/types/stream/id_tree.h"

#include "net/memory.h"

/* One less than a power of two, so that a node with its header fits a size class of the allocator. */
enum { NODE_ITEMS = 31, SPARSE_ITEMS = NODE_ITEMS / 3 };

struct id_node {
    uint16_t count, capacity, item_size;
    bool is_leaf;
    _Alignas(struct stream_id) char items[];
};

struct branch {
    struct stream_id lowest;
    struct id_node *child;
};

static void *item_at(const struct id_node *node, size_t index) { return (char *)node->items + index * node->item_size; }
static struct stream_id id_at(const struct id_node *node, size_t index)
{
    return *(struct stream_id *)item_at(node, index);
}
static struct id_node *child_at(const struct id_node *node, size_t index)
{
    return ((struct branch *)item_at(node, index))->child;
}
static struct branch branch_to(struct id_node *child) { return (struct branch){id_at(child, 0), child}; }
static void set_branch(struct id_node *node, size_t index, struct id_node *child)
{
    *(struct branch *)item_at(node, index) = branch_to(child);
}
static size_t node_size(size_t capacity, size_t item_size) { return sizeof(struct id_node) + capacity * item_size; }

/* How many of the node's IDs are at most `id`. Most work is on the newest, so that end is tried first. */
static unsigned count_up_to(const struct id_node *node, struct stream_id id)
{
    unsigned low = 0, high = node->count;

    if (!high || !id_less(id, id_at(node, high - 1))) return high;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (id_less(id, id_at(node, middle)))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The branch under which `id` is, or would go. */
static unsigned branch_for(const struct id_node *node, struct stream_id id)
{
    unsigned count = count_up_to(node, id);
    return count ? count - 1 : 0;
}

static struct id_node *create_node(struct id_tree *tree, bool is_leaf, uint16_t capacity)
{
    uint16_t item_size = is_leaf ? (uint16_t)tree->item_size : sizeof(struct branch);
    struct id_node *node = mem_alloc(node_size(capacity, item_size));

    *node = (struct id_node){.capacity = capacity, .item_size = item_size, .is_leaf = is_leaf};
    tree->node_count++;
    return node;
}

static void free_node(struct id_tree *tree, struct id_node *node)
{
    mem_free(node);
    tree->node_count--;
}

/* Moves the items of `from`, starting with `first`, to the end of `to`. */
static void move_items(struct id_node *to, struct id_node *from, unsigned first)
{
    size_t count = from->count - first;

    memcpy(item_at(to, to->count), item_at(from, first), count * from->item_size);
    to->count += count;
    from->count = first;
}

/* Returns room for an item at `index`. A full node splits, and `*sibling` gets the part that follows it. */
static void *open_gap(struct id_tree *tree, struct id_node *node, unsigned index, bool on_right_edge,
                      struct id_node **sibling)
{
    if (node->count == NODE_ITEMS) {
        unsigned kept = on_right_edge && index == NODE_ITEMS ? NODE_ITEMS : NODE_ITEMS / 2;
        *sibling = create_node(tree, node->is_leaf, NODE_ITEMS);
        move_items(*sibling, node, kept);
        if (index >= kept) {
            node = *sibling;
            index -= kept;
        }
    }
    memmove(item_at(node, index + 1), item_at(node, index), (size_t)(node->count++ - index) * node->item_size);
    return item_at(node, index);
}

static void close_gap(struct id_node *node, unsigned index)
{
    memmove(item_at(node, index), item_at(node, index + 1), (size_t)(--node->count - index) * node->item_size);
}

static void *insert_under(struct id_tree *tree, struct id_node *node, struct stream_id id, bool on_right_edge,
                          struct id_node **sibling)
{
    if (node->is_leaf) {
        unsigned index = count_up_to(node, id);
        if (index && id_equal(id_at(node, index - 1), id)) return item_at(node, index - 1);

        struct stream_id *item = memset(open_gap(tree, node, index, on_right_edge, sibling), 0, node->item_size);
        *item = id;
        tree->count++;
        return item;
    }

    unsigned index = branch_for(node, id);
    struct id_node *child = child_at(node, index), *split = NULL;
    void *item = insert_under(tree, child, id, on_right_edge && index + 1 == node->count, &split);

    set_branch(node, index, child);
    if (split) *(struct branch *)open_gap(tree, node, index + 1, on_right_edge, sibling) = branch_to(split);
    return item;
}

void *id_tree_insert(struct id_tree *tree, struct stream_id id)
{
    struct id_node *root = tree->root ? tree->root : create_node(tree, true, 1), *split = NULL;

    if (root->count == root->capacity && root->capacity < NODE_ITEMS) {
        root->capacity = 2 * root->capacity + 1;
        root = mem_realloc(root, node_size(root->capacity, root->item_size));
    }
    tree->root = root;

    void *item = insert_under(tree, root, id, true, &split);
    if (split) {
        tree->root = create_node(tree, false, NODE_ITEMS);
        set_branch(tree->root, tree->root->count++, root);
        set_branch(tree->root, tree->root->count++, split);
    }
    return item;
}

/* Merges the child at `index` with the next one, if there is one and their items fit a node. */
static bool merge_children(struct id_tree *tree, struct id_node *node, unsigned index)
{
    if (index + 1 == node->count) return false;

    struct id_node *left = child_at(node, index), *right = child_at(node, index + 1);
    if (left->count + right->count > NODE_ITEMS) return false;

    move_items(left, right, 0);
    free_node(tree, right);
    close_gap(node, index + 1);
    return true;
}

static bool remove_under(struct id_tree *tree, struct id_node *node, struct stream_id id, void *removed)
{
    unsigned index = count_up_to(node, id);
    if (!index--) return false;

    if (node->is_leaf) {
        if (!id_equal(id_at(node, index), id)) return false;
        if (removed) memcpy(removed, item_at(node, index), node->item_size);
        close_gap(node, index);
        return true;
    }

    struct id_node *child = child_at(node, index);
    if (!remove_under(tree, child, id, removed)) return false;
    if (!child->count) {
        free_node(tree, child);
        close_gap(node, index);
        return true;
    }
    set_branch(node, index, child);
    if (child->count <= SPARSE_ITEMS && !merge_children(tree, node, index) && index)
        merge_children(tree, node, index - 1);
    return true;
}

bool id_tree_remove(struct id_tree *tree, struct stream_id id, void *removed)
{
    if (!tree->count || !remove_under(tree, tree->root, id, removed)) return false;

    tree->count--;
    while (!tree->root->is_leaf && tree->root->count == 1) {
        struct id_node *child = child_at(tree->root, 0);
        free_node(tree, tree->root);
        tree->root = child;
    }
    return true;
}

static void free_under(struct id_tree *tree, struct id_node *node)
{
    for (unsigned i = 0; !node->is_leaf && i < node->count; i++) free_under(tree, child_at(node, i));
    free_node(tree, node);
}

void id_tree_clear(struct id_tree *tree)
{
    if (tree->root) free_under(tree, tree->root);
    tree->root = NULL;
    tree->count = 0;
}

void *id_tree_at_most(const struct id_tree *tree, struct stream_id id)
{
    if (!tree->count) return NULL;

    for (const struct id_node *node = tree->root;;) {
        unsigned count = count_up_to(node, id);
        if (!count) return NULL;
        if (node->is_leaf) return item_at(node, count - 1);
        node = child_at(node, count - 1);
    }
}

void *id_tree_find(const struct id_tree *tree, struct stream_id id)
{
    struct stream_id *item = id_tree_at_most(tree, id);
    return item && id_equal(*item, id) ? item : NULL;
}

static const struct id_node *first_leaf(const struct id_node *node)
{
    while (!node->is_leaf) node = child_at(node, 0);
    return node;
}

void *id_tree_first(const struct id_tree *tree) { return tree->count ? item_at(first_leaf(tree->root), 0) : NULL; }

struct id_cursor id_tree_walk(const struct id_tree *tree, struct stream_id from)
{
    const struct id_node *node = tree->root, *following = NULL;
    if (!tree->count) return (struct id_cursor){tree, NULL, 0};

    while (!node->is_leaf) {
        unsigned index = branch_for(node, from);
        if (index + 1 < node->count) following = child_at(node, index + 1);
        node = child_at(node, index);
    }
    unsigned index = id_decrement(&from) ? count_up_to(node, from) : 0;
    if (index < node->count) return (struct id_cursor){tree, node, index};
    return (struct id_cursor){tree, following ? first_leaf(following) : NULL, 0};
}

/* Leaves are not linked: one descent for each costs little, and leaves less to keep right. */
void *id_tree_next(struct id_cursor *cursor)
{
    if (cursor->leaf && cursor->index == cursor->leaf->count) {
        struct stream_id from = id_at(cursor->leaf, cursor->index - 1);
        if (!id_increment(&from)) return NULL;
        *cursor = id_tree_walk(cursor->tree, from);
    }
    return cursor->leaf ? item_at(cursor->leaf, cursor->index++) : NULL;
}

void *id_tree_at_least(const struct id_tree *tree, struct stream_id id)
{
    struct id_cursor cursor = id_tree_walk(tree, id);
    return id_tree_next(&cursor);
}

size_t id_tree_memory(const struct id_tree *tree)
{
    return tree->root ? tree->node_count * mem_size(first_leaf(tree->root)) : 0;
}
