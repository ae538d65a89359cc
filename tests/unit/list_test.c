#include <criterion/criterion.h>

#include "net/memory.h"
#include "net/random.h"
#include "server/types/list.h"
#include "server/types/value.h"

enum { MODEL_MAX = 600, KIND_COUNT = 24 };

/* Integers at the edge of each width, and texts that are nearly integers. */
static const char *const numbers[] = {
    "0",
    "-1",
    "127",
    "128",
    "-128",
    "-129",
    "32768",
    "-8388608",
    "2147483648",
    "549755813888",
    "-140737488355329",
    "9223372036854775807",
    "-9223372036854775808",
    "9223372036854775808",
    "-0",
    "007",
    "+1",
    "1 ",
    "\x7f",
};

/* Sizes on both sides of each form of a string, and beyond a chunk. */
static const size_t rare_sizes[] = {127, 128, TAG_SHORT_MAX, TAG_SHORT_MAX + 1, 700, 3000, 16383, 16384};

static char text[16384 + KIND_COUNT];
static struct bytes model[MODEL_MAX + 16];
static size_t length;
static struct list list;
static uint64_t seed;

static size_t below(size_t limit) { return random_next(&seed) % limit; }

static struct bytes any_element(void)
{
    if (!below(3)) return bytes_of(numbers[below(COUNT_OF(numbers))]);

    size_t kind = below(KIND_COUNT);
    return (struct bytes){text + kind, below(30) ? kind : rare_sizes[kind % COUNT_OF(rare_sizes)]};
}

static void model_insert(size_t index, struct bytes element)
{
    memmove(model + index + 1, model + index, (length++ - index) * sizeof *model);
    model[index] = element;
}

static void model_remove(size_t index, size_t count)
{
    length -= count;
    memmove(model + index, model + index + count, (length - index) * sizeof *model);
}

static void check_walk(const struct list *checked, enum list_end from, size_t skip)
{
    struct list_walk walk = list_walk(checked, from, skip);
    for (size_t i = skip; i < length; i++)
        if (!bytes_equal(list_next(&walk), model[from == LIST_HEAD ? i : length - 1 - i]))
            cr_assert_fail("element %zu from end %d differs", i, from);
}

static void check_search(enum list_end from, struct bytes wanted)
{
    struct list_walk walk = list_walk(&list, from, 0);
    size_t passed = 0;

    while (passed < length && !bytes_equal(model[from == LIST_HEAD ? passed : length - 1 - passed], wanted)) passed++;
    if (list_search(&walk, wanted, length) != passed) cr_assert_fail("the match is not %zu from end %d", passed, from);
}

static void check_shape(struct list_limit limit)
{
    if (list_length(&list) != length) cr_assert_fail("length %zu, not %zu", list_length(&list), length);
    if (!length && list.packed) cr_assert_fail("an empty list owns memory");
    if (!list_has_spine(&list)) return;

    if (list.spine->count < 2) cr_assert_fail("a spine of one chunk");
    for (struct list_link *link = list.spine->links; link < list.spine->links + list.spine->count; link++)
        if (!link->chunk->count || link[1].position - link->position != link->chunk->count ||
            !chunk_has_room(link->chunk, 0, 0, limit))
            cr_assert_fail("a chunk is empty, misplaced or over the limit");
}

static void remove_equal(enum list_end end, struct list_limit limit)
{
    struct bytes element = any_element();
    size_t most = below(3) ? 1 + below(3) : SIZE_MAX, removed = 0;

    for (size_t kept = 0; kept < length && removed < most;) {
        size_t index = end == LIST_HEAD ? kept : length - 1 - kept;
        if (bytes_equal(model[index], element))
            model_remove(index, 1), removed++;
        else
            kept++;
    }
    if (list_remove_equal(&list, end, element, most, limit) != removed) cr_assert_fail("wrong count of matches");
}

static void change_at_random(struct list_limit limit, size_t target_length)
{
    enum list_end end = below(2);
    struct bytes elements[] = {any_element(), any_element(), any_element(), any_element()};
    size_t count = 1 + below(COUNT_OF(elements)), index = below(length + 1), choice = below(10);

    if (choice < 4 && length < target_length) {
        list_push(&list, end, elements, count, limit);
        for (size_t i = 0; i < count; i++) model_insert(end == LIST_HEAD ? 0 : length, elements[i]);
    } else if (choice < 5) {
        count = below(50) ? MIN(count, length) : index;
        list_drop(&list, end, count);
        model_remove(end == LIST_HEAD ? 0 : length - count, count);
    } else if (choice < 7 && length < MODEL_MAX) {
        list_insert(&list, index, elements[0], limit);
        model_insert(index, elements[0]);
    } else if (choice < 9 && index < length) {
        list_replace(&list, index, elements[0], limit);
        model[index] = elements[0];
    } else {
        remove_equal(end, limit);
    }
}

Test(list, behaves_like_an_array_at_every_chunk_size)
{
    static const int64_t settings[] = {0, 1, 2, 5, 40, -1, -2, -5};

    for (size_t i = 0; i < sizeof text; i++) text[i] = (char)random_next(&seed);
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct list_limit limit = list_limit_of(settings[i]);

        for (int step = 0; step < 4000; step++) {
            change_at_random(limit, step / 1000 % 2 ? 2 : MODEL_MAX);
            check_shape(limit);
            if (length) check_walk(&list, below(2), below(length));
            if (length) check_search(below(2), any_element());
        }
        list_class.free(&list);
        length = 0;
    }
}

Test(list, a_copy_outlives_its_original)
{
    for (int64_t setting = 3; setting <= 300; setting *= 100) {
        struct list copy = {0};

        for (length = 0; length < 290; length++) model[length] = (struct bytes){text, length % 20};
        list_push(&list, LIST_TAIL, model, length, list_limit_of(setting));
        list_class.copy(&copy, &list);
        list_class.free(&list);

        cr_assert_eq(list_length(&copy), length);
        check_walk(&copy, LIST_HEAD, 0);
        list_class.free(&copy);
    }
}

Test(list, spends_little_memory_beside_its_elements_and_gives_it_back)
{
    enum { COUNT = 50000, ENCODED_SIZE = 11 };
    struct list_limit limit = list_limit_of(-2);

    for (int i = 0; i < COUNT; i++)
        list_push(&list, i % 2, (struct bytes[]){i % 100 ? BYTES("0123456789") : BYTES("rare-value")}, 1, limit);
    cr_assert_lt(list_class.memory(&list, 0), COUNT * ENCODED_SIZE * 21 / 20);

    list_remove_equal(&list, LIST_HEAD, BYTES("0123456789"), SIZE_MAX, limit);
    cr_assert_str_eq(list_class.encoding(&list), "listpack");
    cr_assert_lt(list_class.memory(&list, 0), COUNT / 100 * ENCODED_SIZE * 2);
    list_class.free(&list);
}

Test(list, keeps_an_integer_in_as_few_bytes_as_it_needs)
{
    enum { COUNT = 20000, ENCODED_SIZE = 4 };

    for (int i = 0; i < COUNT; i++)
        list_push(&list, LIST_TAIL, (struct bytes[]){I64_BYTES(1000000 + i)}, 1, list_limit_of(-2));
    cr_assert_lt(list_class.memory(&list, 0), COUNT * ENCODED_SIZE * 21 / 20);
    list_class.free(&list);
}
