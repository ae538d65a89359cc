#include "server/types/zset.h"

#include "net/memory.h"
#include "server/types/undo.h"
#include "server/types/value.h"

bool zset_find(const struct zset *zset, struct bytes member, struct zset_place *place)
{
    if (zset_is_tree(zset)) {
        place->hash = table_hash(member);
        place->record = zset_tree_find(zset->tree, place->hash, member);
        if (!place->record) return false;
        place->score = place->record->score;
    } else {
        if (!zset->packed || !zset_packed_find(zset->packed, member, &place->in_packed)) return false;
        place->score = zset_packed_score(zset->packed, place->in_packed.rank);
    }
    return true;
}

size_t zset_rank(const struct zset *zset, const struct zset_place *place)
{
    return zset_is_tree(zset) ? zset_tree_rank(place->record) : place->in_packed.rank;
}

size_t zset_count_before(const struct zset *zset, const struct zset_bound *bound)
{
    if (zset_is_tree(zset)) return zset_tree_count_before(zset->tree, bound);
    return zset->packed ? zset_packed_locate(zset->packed, bound).rank : 0;
}

struct zset_iterator zset_iterate(const struct zset *zset, size_t first_rank, size_t count,
                                  enum zset_direction direction)
{
    struct zset_iterator iterator = {.zset = *zset, .direction = direction, .remaining = count};
    size_t start = direction == ZSET_ASCENDING ? first_rank : first_rank + count - 1;

    if (!count) return iterator;
    ASSERT(first_rank + count <= zset_count(zset));
    if (zset_is_tree(zset))
        iterator.in_tree = zset_tree_seek(zset->tree, start);
    else
        iterator.in_packed = zset_packed_seek(zset->packed, start);
    return iterator;
}

bool zset_next(struct zset_iterator *iterator, struct zset_element *element)
{
    if (!iterator->remaining) return false;
    iterator->remaining--;
    if (iterator->in_tree.leaf) {
        *element = zset_record_element(zset_leaf_record(iterator->in_tree.leaf, iterator->in_tree.index));
        if (iterator->remaining) zset_tree_step(&iterator->in_tree, iterator->direction);
    } else {
        *element = zset_packed_element(iterator->zset.packed, iterator->in_packed);
        if (iterator->remaining) zset_packed_step(iterator->zset.packed, &iterator->in_packed, iterator->direction);
    }
    return true;
}

static struct zset_element next_of_iterator(void *iterator)
{
    struct zset_element element = {0};

    zset_next(iterator, &element);
    return element;
}

struct zset_element zset_at(const struct zset *zset, size_t rank)
{
    struct zset_iterator iterator = zset_iterate(zset, rank, 1, ZSET_ASCENDING);
    return next_of_iterator(&iterator);
}

struct visitor {
    zset_visit_fn *visit;
    void *context;
};

static void visit_record(void *record, void *context)
{
    const struct visitor *visitor = context;
    visitor->visit(zset_record_element(record), visitor->context);
}

uint64_t zset_scan(const struct zset *zset, uint64_t cursor, size_t count, zset_visit_fn *visit, void *context)
{
    struct zset_element element;

    if (zset_is_tree(zset))
        return table_scan(&zset->tree->records, cursor, count, visit_record, &(struct visitor){visit, context});
    for (struct zset_iterator all = zset_iterate_all(zset); zset_next(&all, &element);) visit(element, context);
    return 0;
}

static struct zset_tree *tree_of(struct zset_iterator elements)
{
    return zset_tree_build(elements.remaining, next_of_iterator, &elements);
}

static bool can_pack(size_t count, size_t member_size, struct zset_limits limits)
{
    return count <= MIN(limits.count, ZSET_PACKED_COUNT_MAX) &&
           member_size <= MIN(limits.member_size, ZSET_PACKED_MEMBER_MAX);
}

void zset_expect(struct zset *zset, size_t count, size_t member_size, struct zset_limits limits)
{
    if (can_pack(count, member_size, limits) || !count || zset_is_tree(zset)) return;

    struct zset_tree *tree = tree_of(zset_iterate_all(zset));
    zset_free(zset);
    zset->tree = tree;
}

/* Only a tree is followed, and it stays one. */

static void take_element_out(void *zset, const void *element)
{
    struct zset_place place;
    if (zset_find(zset, ((const struct zset_element *)element)->member, &place)) zset_remove(zset, &place);
}

static void put_element_back(void *zset, const void *note)
{
    const struct zset_element *element = note;
    struct zset_place place;

    if (zset_find(zset, element->member, &place))
        zset_rescore(zset, &place, element->score);
    else
        zset_tree_insert(((struct zset *)zset)->tree, place.hash, *element);
}

static void remember(struct zset *handle, undo_fn *reverse, struct zset_element element)
{
    element.member = undo_keep(element.member);
    ON_ROLLBACK(reverse, handle, element);
}

static inline void before_change_at(const struct zset *zset, const struct zset_place *place)
{
    struct zset *handle = undo_handle(zset);
    if (handle) remember(handle, put_element_back, zset_record_element(place->record));
}

void zset_insert(struct zset *zset, struct zset_element element, struct zset_limits limits)
{
    struct zset *handle = undo_handle(zset);

    if (handle) remember(handle, take_element_out, element);
    zset_expect(zset, zset_count(zset) + 1, element.member.size, limits);
    if (zset_is_tree(zset))
        zset_tree_insert(zset->tree, table_hash(element.member), element);
    else
        zset->packed = zset_packed_insert(zset->packed ? zset->packed : zset_packed_create(), element);
}

static struct zset_element next_of_array(void *cursor) { return *(*(const struct zset_element **)cursor)++; }

void zset_build(struct zset *zset, const struct zset_element *elements, size_t count, struct zset_limits limits)
{
    size_t longest = 0;

    for (size_t i = 0; i < count; i++) longest = MAX(longest, elements[i].member.size);
    if (!count)
        *zset = (struct zset){0};
    else if (can_pack(count, longest, limits))
        zset->packed = zset_packed_build(elements, count);
    else
        zset->tree = zset_tree_build(count, next_of_array, (void *)&elements);
}

void zset_build_from(struct zset *zset, struct zset_iterator source, struct zset_limits limits)
{
    size_t count = source.remaining;

    if (!can_pack(count, 0, limits)) {
        zset->tree = tree_of(source);
        return;
    }
    struct zset_element *elements = mem_alloc((count + 1) * sizeof *elements);
    for (size_t i = 0; i < count; i++) elements[i] = next_of_iterator(&source);
    zset_build(zset, elements, count, limits);
    mem_free(elements);
}

void zset_rescore(struct zset *zset, const struct zset_place *place, double score)
{
    before_change_at(zset, place);
    if (zset_is_tree(zset))
        zset_tree_rescore(zset->tree, place->hash, place->record, score);
    else
        zset->packed = zset_packed_rescore(zset->packed, place->in_packed, score);
}

void zset_remove(struct zset *zset, const struct zset_place *place)
{
    before_change_at(zset, place);
    if (zset_is_tree(zset))
        zset_tree_remove(zset->tree, place->hash, place->record);
    else
        zset->packed = zset_packed_remove(zset->packed, place->in_packed, 1);
}

void zset_remove_range(struct zset *zset, size_t first_rank, size_t count)
{
    if (!count) return;
    ASSERT(first_rank + count <= zset_count(zset));

    struct zset *handle = undo_handle(zset);
    if (handle) {
        struct zset_iterator doomed = zset_iterate(zset, first_rank, count, ZSET_DESCENDING);
        for (struct zset_element element; zset_next(&doomed, &element);) remember(handle, put_element_back, element);
    }
    if (zset_is_tree(zset))
        zset_tree_remove_range(zset->tree, first_rank, count);
    else
        zset->packed = zset_packed_remove(zset->packed, zset_packed_seek(zset->packed, first_rank), count);
}

void zset_free(struct zset *zset)
{
    if (zset_is_tree(zset))
        zset_tree_free(zset->tree);
    else
        mem_free(zset->packed);
    *zset = (struct zset){0};
}

/* Redis's names for its small and large forms, which are what tools look for. */
static const char *encoding_of(const void *object) { return zset_is_tree(object) ? "skiplist" : "listpack"; }

static void free_object(void *object) { zset_free(object); }

static bool is_small(const void *object) { return !zset_is_tree(object); }

static size_t allocations_of(const void *object)
{
    const struct zset *zset = object;
    return zset_is_tree(zset) ? zset->tree->leaf_count + zset->tree->long_member_count : 1;
}

static void copy_object(void *copy, const void *object)
{
    const struct zset *from = object;
    struct zset *to = copy;

    if (zset_is_tree(from))
        to->tree = tree_of(zset_iterate_all(from));
    else if (from->packed)
        to->packed = zset_packed_copy(from->packed);
}

static size_t memory_of(const void *object, UNUSED size_t samples)
{
    const struct zset *zset = object;
    return zset_is_tree(zset) ? zset_tree_memory(zset->tree) : mem_size(zset->packed);
}

const struct value_class zset_class = {
    .name = "zset",
    .encoding = encoding_of,
    .free = free_object,
    .allocations = allocations_of,
    .copy = copy_object,
    .memory = memory_of,
    .is_small = is_small,
};
