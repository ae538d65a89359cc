#include "server/types/zset/combine.h"

#include <math.h>

#include "server/types/merge_sort.h"

static size_t input_size(const struct zset_input *input) { return zset_count(&input->zset) + set_count(&input->set); }

static bool input_find(const struct zset_input *input, struct bytes member, double *score)
{
    struct zset_place place = {.score = 1};
    bool found = set_count(&input->set) ? set_contains(&input->set, member) : zset_find(&input->zset, member, &place);

    *score = place.score;
    return found;
}

struct walk {
    struct zset_iterator zset;
    struct set_iterator set;
};

static struct walk walk_over(const struct zset_input *input)
{
    return (struct walk){zset_iterate_all(&input->zset), {.set = &input->set}};
}

static bool walk_next(struct walk *walk, struct zset_element *element)
{
    element->score = 1;
    return zset_next(&walk->zset, element) || (set_count(walk->set.set) && set_next(&walk->set, &element->member));
}

/* A set may spell a member inside the walk, where it does not last. */
static struct zset_element lasting(const struct walk *walk, struct zset_element element, struct arena *arena)
{
    if (element.member.data != walk->set.digits) return element;
    ASSERT(element.member.size <= sizeof walk->set.digits);
    element.member = arena_copy(arena, element.member);
    return element;
}

static void append(struct zset_result *result, struct zset_element element)
{
    buffer_append(&result->elements, BYTES_OF_OBJECT(element));
}

static inline bool element_precedes(const void *one, const void *other, UNUSED const void *context)
{
    const struct zset_element *a = one, *b = other;
    return UNLIKELY(a->score == b->score) ? bytes_compare(a->member, b->member) < 0 : a->score < b->score;
}

static void sort_result(struct zset_result *result)
{
    merge_sort(zset_result_elements(result), zset_result_count(result), sizeof(struct zset_element), element_precedes,
               NULL);
}

static bool is_smaller(const void *one, const void *other, UNUSED const void *context)
{
    return input_size(one) < input_size(other);
}

/* Redis too takes the smallest first, and the order decides how a sum is rounded. */
static void sort_by_size(struct zset_inputs inputs)
{
    merge_sort(inputs.items, inputs.count, sizeof *inputs.items, is_smaller, NULL);
}

/* Infinity times zero and infinity minus infinity both count as zero. */
static double zero_if_nan(double value) { return isnan(value) ? 0 : value; }

static double weighted(enum zset_aggregate aggregate, const struct zset_input *input, double score)
{
    return aggregate == AGGREGATE_COUNT ? input->weight : input->weight * score;
}

static double aggregated(enum zset_aggregate aggregate, double total, double score)
{
    if (aggregate == AGGREGATE_MIN) return score < total ? score : total;
    if (aggregate == AGGREGATE_MAX) return score > total ? score : total;
    return zero_if_nan(total + score);
}

/* A union, whose totals lie in an arena. They are chained as they come, which is often nearly in order. */
struct tally {
    struct table by_member;
    struct total {
        struct zset_element element;
        const struct total *next;
    } const *first;
};

static struct bytes member_of(const void *total) { return ((const struct total *)total)->element.member; }

static struct tally tally_up(struct zset_inputs inputs, struct arena *arena)
{
    struct tally tally = {0};
    const struct total **end = &tally.first;
    struct zset_element element;
    size_t largest = 0;

    for (size_t i = 0; i < inputs.count; i++) largest = MAX(largest, input_size(&inputs.items[i]));
    table_reserve(&tally.by_member, largest * MIN(inputs.count, 2));
    for (const struct zset_input *input = inputs.items; input < inputs.items + inputs.count; input++) {
        for (struct walk walk = walk_over(input); walk_next(&walk, &element);) {
            uint64_t hash = table_hash(element.member);
            struct total *total = table_find(&tally.by_member, hash, element.member, member_of);

            element.score = zero_if_nan(weighted(inputs.aggregate, input, element.score));
            if (total) {
                total->element.score = aggregated(inputs.aggregate, total->element.score, element.score);
            } else {
                *end = total = arena_alloc(arena, sizeof *total);
                *total = (struct total){.element = lasting(&walk, element, arena)};
                end = &total->next;
                table_insert(&tally.by_member, hash, total, member_of);
            }
        }
    }
    return tally;
}

void zset_union(struct zset_inputs inputs, struct zset_result *result)
{
    sort_by_size(inputs);

    struct tally tally = tally_up(inputs, &result->members);
    table_clear(&tally.by_member, NULL);
    for (const struct total *total = tally.first; total; total = total->next) append(result, total->element);
    sort_result(result);
}

/* Steps to the first input's next member that all the others have too. */
static bool next_common(struct zset_inputs inputs, struct walk *walk, struct zset_element *element)
{
    while (walk_next(walk, element)) {
        size_t i = 1;

        element->score = zero_if_nan(weighted(inputs.aggregate, inputs.items, element->score));
        for (double score; i < inputs.count && input_find(&inputs.items[i], element->member, &score); i++)
            element->score =
                aggregated(inputs.aggregate, element->score, weighted(inputs.aggregate, &inputs.items[i], score));
        if (i == inputs.count) return true;
    }
    return false;
}

void zset_intersection(struct zset_inputs inputs, struct zset_result *result)
{
    struct zset_element element;

    sort_by_size(inputs);
    for (struct walk walk = walk_over(inputs.items); next_common(inputs, &walk, &element);)
        append(result, lasting(&walk, element, &result->members));
    sort_result(result);
}

size_t zset_intersection_count(struct zset_inputs inputs, size_t limit)
{
    struct zset_element element;
    size_t count = 0;

    sort_by_size(inputs);
    for (struct walk walk = walk_over(inputs.items); count < limit && next_common(inputs, &walk, &element);) count++;
    return count;
}

static bool is_same(const struct zset_input *one, const struct zset_input *other)
{
    return one->zset.packed == other->zset.packed && one->set.records == other->set.records;
}

static bool any_contains(struct zset_inputs inputs, struct bytes member)
{
    double score;

    for (size_t i = 0; i < inputs.count; i++)
        if (input_find(&inputs.items[i], member, &score)) return true;
    return false;
}

void zset_difference(struct zset_inputs inputs, struct zset_result *result)
{
    struct zset_inputs others = {inputs.items + 1, inputs.count - 1, inputs.aggregate};
    size_t size = input_size(inputs.items), others_size = 0;
    struct zset_element element;

    for (size_t i = 0; i < others.count; i++) {
        if (is_same(inputs.items, &others.items[i])) return;
        others_size += input_size(&others.items[i]);
    }
    /* Many small sets are quicker to gather in one table than to ask one by one. */
    bool gathers = size * others.count > size + 2 * others_size;
    struct table gathered = gathers ? tally_up(others, &result->members).by_member : (struct table){0};

    for (struct walk walk = walk_over(inputs.items); walk_next(&walk, &element);) {
        bool is_excluded = gathers
                               ? table_find(&gathered, table_hash(element.member), element.member, member_of) != NULL
                               : any_contains(others, element.member);
        if (!is_excluded) append(result, lasting(&walk, element, &result->members));
    }
    table_clear(&gathered, NULL);
    if (set_count(&inputs.items->set)) sort_result(result);
}

void zset_result_free(struct zset_result *result)
{
    buffer_free(&result->elements);
    arena_free(&result->members);
}
