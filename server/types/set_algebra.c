#include "server/types/set_algebra.h"

#include "net/arena.h"
#include "server/types/merge_sort.h"

enum { LOOKUP_STEPS = 10 };

static void emit(struct set_sink *sink, struct bytes member)
{
    if (sink->visit) sink->visit(member, sink->context);
    sink->count++;
}

static bool are_integers(struct set_operands operands)
{
    for (size_t i = 0; i < operands.count; i++)
        if (set_count(operands.sets[i]) && !records_are_integers(operands.sets[i]->records)) return false;
    return true;
}

static struct set_operands operands_from(struct set_operands operands, size_t first)
{
    return (struct set_operands){operands.sets + first, operands.count - first};
}

/* Arrays of integers unite by merging, which needs neither their text nor a search. */

struct integers {
    int64_t *values;
    size_t count;
};

static struct integers integers_of(const struct set *set)
{
    struct integers integers = {mem_alloc((set_count(set) + 1) * sizeof(int64_t)), set_count(set)};

    for (size_t i = 0; i < integers.count; i++) integers.values[i] = set_integer_at(set, i);
    return integers;
}

/* Frees both. */
static struct integers merge_pair(struct integers left, struct integers right)
{
    struct integers merged = {mem_alloc((left.count + right.count + 1) * sizeof(int64_t)), 0};
    size_t i = 0, j = 0;

    while (i < left.count && j < right.count) {
        int64_t one = left.values[i], other = right.values[j];

        merged.values[merged.count++] = MIN(one, other);
        i += one <= other;
        j += one >= other;
    }
    while (i < left.count) merged.values[merged.count++] = left.values[i++];
    while (j < right.count) merged.values[merged.count++] = right.values[j++];
    mem_free(left.values);
    mem_free(right.values);
    return merged;
}

/* By halves, so that no integer takes part in more than a logarithmic number of merges. */
static struct integers merge_all(struct set_operands operands)
{
    if (operands.count == 1) return integers_of(operands.sets[0]);

    struct integers left = merge_all((struct set_operands){operands.sets, operands.count / 2});
    return merge_pair(left, merge_all(operands_from(operands, operands.count / 2)));
}

/* Other sets unite in a table. */

struct gathering {
    struct table members; /* Of struct bytes. */
    struct arena arena;
};

static struct bytes gathered_member(const void *item) { return *(const struct bytes *)item; }

static size_t total_count(struct set_operands operands)
{
    size_t total = 0;

    for (size_t i = 0; i < operands.count; i++) total += set_count(operands.sets[i]);
    return total;
}

/* The sink takes each member when it is first seen. */
static struct gathering gather(struct set_operands operands, struct set_sink *sink)
{
    struct gathering gathering = {0};
    size_t largest = 0;

    for (size_t i = 0; i < operands.count; i++) largest = MAX(largest, set_count(operands.sets[i]));
    table_reserve(&gathering.members, MIN(total_count(operands), 3 * largest));
    for (size_t i = 0; i < operands.count; i++) {
        struct set_iterator iterator = {.set = operands.sets[i]};

        for (struct bytes member; set_next(&iterator, &member);) {
            uint64_t hash = table_hash(member);
            if (table_find(&gathering.members, hash, member, gathered_member)) continue;

            struct bytes *item = arena_alloc(&gathering.arena, sizeof *item);
            *item = records_are_integers(iterator.set->records) ? arena_copy(&gathering.arena, member) : member;
            table_insert(&gathering.members, hash, item, gathered_member);
            emit(sink, member);
        }
    }
    return gathering;
}

static void gathering_free(struct gathering *gathering)
{
    table_clear(&gathering->members, NULL);
    arena_free(&gathering->arena);
}

/* Intersections and differences look the members of the first operand up in the others. */

/* Keeps the places of the first operand whose members are in all of the others, or else in none. With no branch on
 * the outcome, the lookups overlap. */
static size_t sift(struct set_operands operands, bool in_others, const void **places, size_t count)
{
    for (size_t other = 1; other < operands.count && count; other++) {
        size_t kept = 0;

        for (size_t i = 0; i < count; i++) {
            places[kept] = places[i];
            kept += set_shares(operands.sets[other], operands.sets[0], places[i]) == in_others;
        }
        count = kept;
    }
    return count;
}

static void filter(struct set_operands operands, bool in_others, struct set_sink *sink)
{
    struct set_iterator first = {.set = operands.sets[0]};
    const void *places[64];

    for (;;) {
        size_t most = sink->limit ? MIN(COUNT_OF(places), sink->limit - sink->count) : COUNT_OF(places), count = 0;

        while (count < most && set_next_place(&first)) places[count++] = first.place;
        if (!count) return;

        count = sift(operands, in_others, places, count);
        for (size_t i = 0; i < count; i++)
            emit(sink, sink->visit ? set_member_at(first.set, places[i], first.digits) : BYTES(""));
    }
}

/* In steps of about one comparison. Packed records are searched from their start. */
static size_t filter_cost(struct set_operands operands)
{
    size_t lookups = 0;

    for (size_t i = 1; i < operands.count; i++)
        lookups += records_are_packed(operands.sets[i]->records) ? set_count(operands.sets[i]) : LOOKUP_STEPS;
    return set_count(operands.sets[0]) * lookups;
}

/* Leaves out what follows the first operand and is the same set. */
static struct set_operands without_repeats(struct set_operands operands)
{
    size_t kept = 1;

    for (size_t i = 1; i < operands.count; i++)
        if (operands.sets[i] != operands.sets[0]) operands.sets[kept++] = operands.sets[i];
    return (struct set_operands){operands.sets, kept};
}

static bool is_smaller(const void *one, const void *other, UNUSED const void *context)
{
    return set_count(*(const struct set *const *)one) < set_count(*(const struct set *const *)other);
}

void set_union(struct set_operands operands, struct set_sink *sink)
{
    operands = without_repeats(operands);
    if (operands.count == 1) {
        filter(operands, true, sink);
    } else if (are_integers(operands)) {
        struct integers all = merge_all(operands);
        for (size_t i = 0; i < all.count; i++) emit(sink, I64_BYTES(all.values[i]));
        mem_free(all.values);
    } else {
        struct gathering all = gather(operands, sink);
        gathering_free(&all);
    }
}

/* The smallest set has the fewest candidates, and the next smallest reject them soonest. */
void set_intersection(struct set_operands operands, struct set_sink *sink)
{
    merge_sort((void *)operands.sets, operands.count, sizeof(struct set *), is_smaller, NULL);
    filter(without_repeats(operands), true, sink);
}

void set_difference(struct set_operands operands, struct set_sink *sink)
{
    struct set_iterator first = {.set = operands.sets[0]};

    if (without_repeats(operands).count < operands.count) return;
    if (filter_cost(operands) <= 2 * total_count(operands) * LOOKUP_STEPS) {
        filter(operands, false, sink);
    } else {
        struct gathering excluded = gather(operands_from(operands, 1), &(struct set_sink){0});
        for (struct bytes member; set_next(&first, &member);)
            if (!table_find(&excluded.members, table_hash(member), member, gathered_member)) emit(sink, member);
        gathering_free(&excluded);
    }
}
