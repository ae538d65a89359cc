#include <criterion/criterion.h>

#include "net/memory.h"
#include "net/random.h"
#include "server/types/stream/group.h"
#include "server/types/value.h"

#define CHECK(condition)                                    \
    do {                                                    \
        if (!(condition)) cr_assert_fail("%s", #condition); \
    } while (0)

enum { MOST_FIELDS = 3, MODEL_MAX = 4000 };

static uint64_t seed = 1;
static struct stream *handle, *stream;

static uint64_t below(uint64_t limit) { return random_next(&seed) % limit; }
/* A number less than `reach` before `number`. */
static uint64_t near(uint64_t number, uint64_t reach) { return number - below(MIN(number + 1, reach)); }

static void open_stream(void) { stream = stream_open(&handle); }
static void free_stream(void) { stream_class.free(&handle); }

/* Numbers stand for IDs in the models, several to a millisecond. */
static struct stream_id id_of(uint64_t number) { return (struct stream_id){number / 5 * 1000, number % 5 * 100}; }

/* An entry's content follows from its number. Most have the same names. */
static struct new_entry entry_of(uint64_t number, struct bytes words[2 * MOST_FIELDS])
{
    static const char text[300] = "1234567 a value that is long enough to be cut at many places";
    size_t field_count = number % 7 ? 2 : 1 + number % MOST_FIELDS;

    for (size_t i = 0; i < field_count; i++) {
        words[2 * i] = (struct bytes){text + i, number % 11 ? 4 : 0};
        words[2 * i + 1] = (struct bytes){text, (number + i) % (number % 13 ? 20 : sizeof text)};
    }
    return (struct new_entry){id_of(number), words, field_count};
}

static void append(uint64_t number, struct block_limits limits)
{
    struct bytes words[2 * MOST_FIELDS];
    struct new_entry entry = entry_of(number, words);
    stream_append(stream, &entry, limits);
}

static void check_entry(struct stream_entry entry, uint64_t number)
{
    struct bytes words[2 * MOST_FIELDS], name, value;
    struct new_entry expected = entry_of(number, words);

    CHECK(id_equal(entry.id, expected.id) && entry.field_count == expected.field_count);
    for (size_t i = 0; i < entry.field_count; i++) {
        stream_entry_next_field(&entry, &name, &value);
        CHECK(bytes_equal(name, words[2 * i]) && bytes_equal(value, words[2 * i + 1]));
    }
}

/* The model of a stream: which numbers it has. */
static bool present[MODEL_MAX];

static void check_range(const struct stream *checked, uint64_t low, uint64_t high, enum walk_direction direction)
{
    struct stream_cursor cursor = stream_walk(checked, (struct id_range){id_of(low), id_of(high)}, direction);
    struct stream_entry entry;

    for (uint64_t step = 0; low + step <= high; step++) {
        uint64_t number = direction == OLDEST_FIRST ? low + step : high - step;
        if (!present[number]) continue;
        CHECK(stream_next(&cursor, &entry));
        check_entry(entry, number);
    }
    CHECK(!stream_next(&cursor, &entry));
}

static uint64_t first_present(void)
{
    const bool *first = memchr(present, true, sizeof present);
    return first ? (uint64_t)(first - present) : 0;
}

static uint64_t last_present(void)
{
    const bool *last = memrchr(present, true, sizeof present);
    return last ? (uint64_t)(last - present) : 0;
}

static size_t trim_at_random(size_t length)
{
    struct stream_trim trim = {.max_length = SIZE_MAX, .whole_blocks = below(2)};
    if (below(2))
        trim.max_length = near(length, 12);
    else
        trim.min_id = id_of(first_present() + below(20));

    size_t removed = stream_trim(stream, &trim);
    for (size_t i = 0; i <= removed; i++) {
        bool is_due = length - i > trim.max_length || (i < length && id_less(id_of(first_present()), trim.min_id));
        CHECK(i < removed ? is_due : !is_due || trim.whole_blocks);
        if (i < removed) present[first_present()] = false;
    }
    return removed;
}

TestSuite(stream, .init = open_stream, .fini = free_stream);

static void agree_with_model(struct block_limits limits)
{
    size_t length = 0;

    for (uint64_t last = 0; last + 3 < MODEL_MAX;) {
        uint64_t action = below(100), number = near(last, below(2) ? 5 : MODEL_MAX);
        struct stream_entry entry;

        if (action < 55) {
            append(last += 1 + below(2), limits);
            present[last] = true;
            length++;
        } else if (action < 80) {
            CHECK(stream_delete(stream, id_of(number)) == present[number]);
            length -= present[number];
            present[number] = false;
        } else if (action < 83) {
            length -= trim_at_random(length);
        } else if (action < 88) {
            /* As XSETID can: later entries get IDs below those of deleted ones. */
            stream_set_history(stream, (struct stream_history){.last_id = id_of(last = last_present())});
        } else {
            check_range(stream, near(number, 60), near(number, 5), below(2));
        }
        CHECK(stream->length == length && id_equal(stream->first_id, id_of(first_present())));
        CHECK(stream_find(stream, id_of(number), &entry) == present[number]);
        if (present[number]) check_entry(entry, number);
    }

    struct stream *copy = NULL;
    stream_class.copy(&copy, &handle);
    cr_assert_eq(stream_trim(stream, &(struct stream_trim){.max_length = 0}), length);
    cr_assert_eq(stream->blocks.count, 0);
    check_range(copy, 0, MODEL_MAX - 1, OLDEST_FIRST);
    check_range(copy, 0, MODEL_MAX - 1, NEWEST_FIRST);
    stream_class.free(&copy);
}

Test(stream, agrees_with_a_model_in_tiny_blocks) { agree_with_model((struct block_limits){.entries = 3}); }
Test(stream, agrees_with_a_model_in_blocks_limited_by_size) { agree_with_model((struct block_limits){.bytes = 500}); }
Test(stream, agrees_with_a_model_in_unlimited_blocks) { agree_with_model((struct block_limits){0}); }

Test(stream, an_approximate_trim_takes_whole_blocks_within_its_limit)
{
    for (uint64_t number = 1; number <= 100; number++) append(number, (struct block_limits){.entries = 10});

    cr_assert_eq(stream_trim(stream, &(struct stream_trim){.max_length = 35, .whole_blocks = true, .limit = 29}), 20);
    cr_assert_eq(stream_trim(stream, &(struct stream_trim){.max_length = 35, .whole_blocks = true}), 40);
    cr_assert_eq(stream_trim(stream, &(struct stream_trim){SIZE_MAX, id_of(80), .whole_blocks = true}), 10);
}

enum { CONSUMERS = 4 };

/* The model of a pending list: each number's consumer, counted from 1. */
static uint64_t owners[MODEL_MAX];

static void check_pending(const struct group *group)
{
    struct id_cursor all = id_tree_walk(&group->pending, STREAM_ID_MIN), own[CONSUMERS + 1];
    struct consumer *consumers[CONSUMERS + 1];

    for (int i = 1; i <= CONSUMERS; i++) {
        consumers[i] = consumer_find(group, I64_BYTES(i));
        own[i] = id_tree_walk(&consumers[i]->pending, STREAM_ID_MIN);
    }
    for (uint64_t number = 0; number < MODEL_MAX; number++) {
        if (!owners[number]) continue;
        const struct delivery *delivery = id_tree_next(&all);
        const struct stream_id *id = id_tree_next(&own[owners[number]]);
        CHECK(delivery && id && id_equal(delivery->id, id_of(number)) && id_equal(*id, id_of(number)));
        CHECK(delivery->consumer == consumers[owners[number]] && delivery->count == number);
    }
    CHECK(!id_tree_next(&all));
    for (int i = 1; i <= CONSUMERS; i++) CHECK(!id_tree_next(&own[i]));
}

Test(stream, pending_lists_agree_with_a_model)
{
    struct group *group = group_create(stream, BYTES("group"), (struct group_position){0});
    for (int i = 1; i <= CONSUMERS; i++) consumer_create(group, I64_BYTES(i), 0);

    for (int round = 0; round < 10; round++) {
        for (int step = 0; step < MODEL_MAX; step++) {
            uint64_t number = below(MODEL_MAX), owner = below(10) < (round % 3 ? 8U : 1U) ? 1 + below(CONSUMERS) : 0;
            if (owner)
                group_deliver(group,
                              (struct delivery){id_of(number), consumer_find(group, I64_BYTES(owner)), 0, number});
            else
                CHECK(group_acknowledge(group, id_of(number)) == (owners[number] != 0));
            owners[number] = owner;
        }
        uint64_t leaver = 1 + below(CONSUMERS);
        consumer_destroy(group, consumer_find(group, I64_BYTES(leaver)));
        consumer_create(group, I64_BYTES(leaver), 0);
        for (size_t i = 0; i < MODEL_MAX; i++)
            if (owners[i] == leaver) owners[i] = 0;
        check_pending(group);
    }

    struct stream *copy = NULL;
    stream_class.copy(&copy, &handle);
    group_destroy(stream, group);
    check_pending(group_find(copy, BYTES("group")));
    stream_class.free(&copy);
}

static void check_neighbours(const struct id_tree *tree, const bool *has, uint64_t count)
{
    const struct stream_id *previous = NULL;

    for (uint64_t number = 0; number < count; number++) {
        const struct stream_id *found = id_tree_find(tree, id_of(number));
        CHECK(has[number] == (found != NULL));
        if (found) {
            struct stream_id after_previous = previous ? *previous : STREAM_ID_MIN;
            if (previous) id_increment(&after_previous);
            CHECK(id_tree_at_least(tree, after_previous) == found);
            previous = found;
        }
        CHECK(id_tree_at_most(tree, id_of(number)) == previous);
    }
    CHECK(id_tree_last(tree) == previous);
}

Test(id_tree, agrees_with_a_model_and_stays_dense_while_it_grows_and_shrinks)
{
    enum { COUNT = 35000, SHUFFLING_PRIME = 7919 };
    static const unsigned percent_present[] = {100, 50, 2, 80, 0};
    static bool has[COUNT];
    struct id_tree tree = ID_TREE_OF(struct stream_id);

    for (size_t phase = 0; phase < COUNT_OF(percent_present); phase++) {
        size_t count = 0;
        for (uint64_t step = 0; step < COUNT; step++) {
            uint64_t number = phase ? step * SHUFFLING_PRIME % COUNT : step;
            bool wanted = below(100) < percent_present[phase];
            if (wanted)
                id_tree_insert(&tree, id_of(number));
            else
                CHECK(id_tree_remove(&tree, id_of(number), NULL) == has[number]);
            count += has[number] = wanted;
        }
        cr_assert_eq(tree.count, count);
        cr_assert_leq(tree.node_count, 1 + count / (phase ? 8 : 29));
        check_neighbours(&tree, has, COUNT);
    }
    id_tree_clear(&tree);
}
