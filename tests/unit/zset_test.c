#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>

#include "net/memory.h"
#include "net/random.h"
#include "server/types/value.h"
#include "server/types/zset.h"

#define EXPECT(condition) \
    if (!(condition)) cr_assert_fail("%s", #condition)

enum { NAME_COUNT = 6000, NAME_SIZE_MAX = 100 };

static const struct zset_limits usual_limits = {128, 64}, never_packed = {0, 0};

/* A sorted set beside a sorted array that must always agree with it. */
struct trial {
    struct zset zset;
    struct zset_limits limits;
    struct zset_element model[NAME_COUNT];
    size_t count;
    uint64_t seed;
    size_t name_count, name_size_spread;
    double (*next_score)(struct trial *trial);
    double clock, scores[NAME_COUNT]; /* By name; NaN if it is absent. */
    char names[NAME_COUNT][NAME_SIZE_MAX];
};

static size_t below(struct trial *trial, size_t limit) { return random_next(&trial->seed) % limit; }

static double equal_scores(UNUSED struct trial *trial) { return 7; }
static double rising_scores(struct trial *trial) { return trial->clock++; }
static double falling_scores(struct trial *trial) { return trial->clock--; }

static double mixed_scores(struct trial *trial)
{
    static const double odd[] = {-INFINITY, INFINITY, 0.5, -32769, -32768, 32767, 32768, -2147483649.0, 2147483648.0};
    return below(trial, 100) ? (double)below(trial, 500) - 250 : odd[below(trial, COUNT_OF(odd))];
}

static struct bytes name_at(struct trial *trial, size_t id)
{
    return (struct bytes){trial->names[id], id ? 5 + id * 7 % trial->name_size_spread : 0};
}

static size_t model_rank(const struct trial *trial, struct zset_element element)
{
    size_t low = 0, high = trial->count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (zset_compare(trial->model[middle], element) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void model_remove(struct trial *trial, size_t rank, size_t count)
{
    for (size_t i = rank; i < rank + count; i++)
        trial->scores[(trial->model[i].member.data - (char *)trial->names) / NAME_SIZE_MAX] = NAN;
    trial->count -= count;
    memmove(trial->model + rank, trial->model + rank + count, (trial->count - rank) * sizeof *trial->model);
}

static void model_insert(struct trial *trial, size_t id, double score)
{
    struct zset_element element = {name_at(trial, id), score};
    size_t rank = model_rank(trial, element);

    memmove(trial->model + rank + 1, trial->model + rank, (trial->count++ - rank) * sizeof *trial->model);
    trial->model[rank] = element;
    trial->scores[id] = score;
}

static void change_one(struct trial *trial, bool removes)
{
    size_t id = below(trial, trial->name_count);
    struct bytes member = name_at(trial, id);
    double score = trial->next_score(trial);
    struct zset_place place;
    bool found = zset_find(&trial->zset, member, &place);

    EXPECT(found == !isnan(trial->scores[id]));
    if (found) {
        size_t rank = model_rank(trial, (struct zset_element){member, trial->scores[id]});
        EXPECT(place.score == trial->scores[id] && zset_rank(&trial->zset, &place) == rank);
        model_remove(trial, rank, 1);
        if (trial->next_score == mixed_scores && below(trial, 2)) score = place.score + (double)below(trial, 3) - 1;
    }
    if (removes) {
        if (found) zset_remove(&trial->zset, &place);
        return;
    }
    model_insert(trial, id, score);
    if (found)
        zset_rescore(&trial->zset, &place, score);
    else
        zset_insert(&trial->zset, (struct zset_element){member, score}, trial->limits);
}

static void check_walk(const struct trial *trial, const struct zset *zset, size_t first, size_t count,
                       enum zset_direction direction)
{
    struct zset_iterator iterator = zset_iterate(zset, first, count, direction);
    struct zset_element element;

    for (size_t i = 0; i < count; i++) {
        size_t rank = direction == ZSET_ASCENDING ? first + i : first + count - 1 - i;
        EXPECT(zset_next(&iterator, &element) && zset_compare(element, trial->model[rank]) == 0);
    }
    EXPECT(!zset_next(&iterator, &element));
}

static void check_bound(struct trial *trial)
{
    struct zset_bound bound = {
        .element = {name_at(trial, below(trial, trial->name_count)), trial->next_score(trial)},
        .ignores_score = trial->next_score == equal_scores,
        .ignores_member = trial->next_score != equal_scores,
        .is_after = below(trial, 2),
    };
    size_t expected = 0;

    for (; expected < trial->count; expected++) {
        struct zset_element element = trial->model[expected];
        if (bound.ignores_member) element.member = bound.element.member;
        if (zset_compare(element, bound.element) >= bound.is_after) break;
    }
    EXPECT(zset_count_before(&trial->zset, &bound) == expected);
}

static void count_visit(UNUSED struct zset_element element, void *count) { ++*(size_t *)count; }

static void check_whole(const struct trial *trial)
{
    struct zset copy = {0};
    size_t visited = 0;
    uint64_t cursor = 0;

    zset_class.copy(&copy, &trial->zset);
    check_walk(trial, &copy, 0, trial->count, ZSET_ASCENDING);
    zset_free(&copy);
    zset_build(&copy, trial->model, trial->count, trial->limits);
    check_walk(trial, &copy, 0, trial->count, ZSET_DESCENDING);
    for (size_t rank = 0; rank < trial->count; rank++) {
        struct zset_place place;
        EXPECT(zset_find(&copy, trial->model[rank].member, &place) && zset_rank(&copy, &place) == rank);
    }
    zset_free(&copy);
    check_walk(trial, &trial->zset, 0, trial->count, ZSET_DESCENDING);
    do cursor = zset_scan(&trial->zset, cursor, 10, count_visit, &visited);
    while (cursor);
    EXPECT(visited == trial->count);
}

static void step(struct trial *trial, bool shrinks)
{
    change_one(trial, below(trial, 10) < (shrinks ? 9U : 1U));
    EXPECT(zset_count(&trial->zset) == trial->count);
    if (below(trial, 40)) return;

    size_t first = below(trial, trial->count + 1), count = below(trial, MIN(trial->count - first, 100) + 1);
    check_walk(trial, &trial->zset, first, count, below(trial, 2) ? ZSET_ASCENDING : ZSET_DESCENDING);
    check_bound(trial);
    if (!shrinks) return;
    zset_remove_range(&trial->zset, first, count);
    model_remove(trial, first, count);
}

static void run_trial(struct zset_limits limits, size_t name_count, size_t name_size_spread,
                      double (*next_score)(struct trial *))
{
    struct trial *trial = mem_zalloc(sizeof *trial);

    trial->limits = limits;
    trial->name_count = trial->seed = name_count;
    trial->name_size_spread = name_size_spread;
    trial->next_score = next_score;
    for (size_t id = 0; id < name_count; id++) {
        snprintf(trial->names[id], NAME_SIZE_MAX, "%zu", id);
        trial->scores[id] = NAN;
    }
    for (size_t phase = 0; phase < (size_t)4 * NAME_COUNT / name_count; phase++) {
        for (size_t i = 0; i < name_count; i++) step(trial, phase % 2);
        check_whole(trial);
        if (phase % 8 != 7) continue;
        zset_free(&trial->zset);
        model_remove(trial, 0, trial->count);
    }
    zset_free(&trial->zset);
    mem_free(trial);
}

Test(zset, agrees_with_a_sorted_array_while_packed) { run_trial(usual_limits, 60, 40, mixed_scores); }
Test(zset, agrees_with_a_sorted_array_across_the_limits) { run_trial(usual_limits, 220, 60, mixed_scores); }
Test(zset, agrees_with_a_sorted_array_as_a_tiny_tree) { run_trial(never_packed, 30, 90, mixed_scores); }
Test(zset, agrees_with_a_sorted_array_as_a_deep_tree) { run_trial(usual_limits, NAME_COUNT, 90, mixed_scores); }
Test(zset, agrees_with_a_sorted_array_with_tiny_members) { run_trial(usual_limits, NAME_COUNT, 2, mixed_scores); }
Test(zset, orders_equal_scores_by_member_while_packed) { run_trial(usual_limits, 60, 40, equal_scores); }
Test(zset, orders_equal_scores_by_member_as_a_tree) { run_trial(usual_limits, NAME_COUNT, 90, equal_scores); }
Test(zset, grows_at_its_high_end) { run_trial(usual_limits, NAME_COUNT, 90, rising_scores); }
Test(zset, grows_at_its_low_end) { run_trial(usual_limits, NAME_COUNT, 90, falling_scores); }

Test(zset, takes_little_memory_and_gives_it_back)
{
    enum { PLAYERS = 50000, KEPT = PLAYERS / 10 };
    struct zset zset = {0};
    uint64_t seed = 1;
    char name[32];

    for (int i = 0; i < PLAYERS; i++) {
        snprintf(name, sizeof name, "player:%08d", i);
        zset_insert(&zset, (struct zset_element){bytes_of(name), (double)random_next(&seed)}, usual_limits);
    }
    cr_assert_lt(zset_class.memory(&zset, 0) / PLAYERS, 48);
    while (zset_count(&zset) > KEPT) zset_remove_range(&zset, random_next(&seed) % zset_count(&zset), 1);
    cr_assert_lt(zset_class.memory(&zset, 0) / KEPT, 100);
    zset_free(&zset);
}
