#include <criterion/criterion.h>
#include <stdio.h>

#include "net/random.h"
#include "server/types/set_algebra.h"
#include "server/types/value.h"

enum { MEMBER_COUNT = 300, INTEGER_COUNT = 200, OPERANDS_MAX = 12 };

static const struct settings settings = {
    .set_max_intset_entries = 64,
    .set_max_listpack_entries = 32,
    .set_max_listpack_value = 150,
};

/* The integers come first, in ascending order and of all widths. */
static struct member {
    char text[200];
    bool present, visited;
} members[MEMBER_COUNT];

static struct set set;

static void name_members(void)
{
    for (int64_t i = 0; i < MEMBER_COUNT; i++) {
        int64_t distance = i - INTEGER_COUNT / 2, square = distance * distance;
        if (i < INTEGER_COUNT)
            snprintf(members[i].text, sizeof members[i].text, "%ld", distance * square * square * square);
        else if (i > INTEGER_COUNT)
            snprintf(members[i].text, sizeof members[i].text, "%0*ld", (int)(i - INTEGER_COUNT) * 3 / 2 + 4, i);
    }
}

static void free_set(void) { set_free(&set); }

static void visit(struct bytes text, UNUSED void *context)
{
    struct member *member = members;

    while (member < members + MEMBER_COUNT && !bytes_equal(bytes_of(member->text), text)) member++;
    if (member == members + MEMBER_COUNT || !member->present || member->visited)
        cr_assert_fail("unexpected member %.*s", BYTES_PRINTF(text));
    member->visited = true;
}

static void expect_all_visited(const struct set *checked)
{
    size_t count = 0;

    for (struct member *member = members; member < members + MEMBER_COUNT; member++) {
        if (member->visited != member->present || set_contains(checked, bytes_of(member->text)) != member->present)
            cr_assert_fail("wrong about %s", member->text);
        count += member->present;
        member->visited = false;
    }
    if (set_count(checked) != count) cr_assert_fail("counts %zu members of %zu", set_count(checked), count);
}

static void expect_model(const struct set *checked)
{
    struct set_iterator iterator = {.set = checked};
    uint64_t cursor = 0;

    for (struct bytes member; set_next(&iterator, &member);) visit(member, NULL);
    expect_all_visited(checked);
    do cursor = set_scan(checked, cursor, 7, visit, NULL);
    while (cursor);
    expect_all_visited(checked);
}

static void set_present(struct member *member, bool present)
{
    struct bytes text = bytes_of(member->text);
    bool changed = present ? set_add(&set, text, &settings) : set_remove(&set, text);

    if (changed != (present != member->present)) cr_assert_fail("wrong result for %s", member->text);
    member->present = present;
}

TestSuite(set, .init = name_members, .fini = free_set);

Test(set, agrees_with_a_model_in_every_form)
{
    uint64_t seed = 1;

    for (int round = 0; round < 200; round++) {
        size_t first = random_next(&seed) % MEMBER_COUNT, span = 1 + random_next(&seed) % (MEMBER_COUNT - first);
        struct set copy = {0};

        for (size_t steps = random_next(&seed) % (round % 2 ? 60 : 600); steps; steps--)
            set_present(&members[first + random_next(&seed) % span], random_next(&seed) % 3);
        expect_model(&set);
        set_class.copy(&copy, &set);
        set_free(&set);
        expect_model(&copy);
        set_free(&copy);
        for (size_t i = 0; i < MEMBER_COUNT; i++) members[i].present = false;
    }
}

static void note_popped(struct bytes text, void *popped)
{
    cr_assert(set_add(popped, text, &settings));
    for (struct member *member = members; member < members + MEMBER_COUNT; member++)
        if (bytes_equal(bytes_of(member->text), text)) member->present = false;
}

/* Integers, packed records and a table. */
static const struct span {
    size_t first, count;
} spans[] = {{90, 20}, {INTEGER_COUNT - 10, 20}, {150, 100}};

Test(set, pops_any_number_of_members_and_keeps_the_rest_in_every_form)
{
    for (const struct span *span = spans; span < spans + COUNT_OF(spans); span++) {
        for (size_t count = 1; count < span->count; count += 1 + count / 3) {
            struct set popped = {0};

            for (size_t i = 0; i < span->count; i++) set_present(&members[span->first + i], true);
            set_pop(&set, count, note_popped, &popped);
            cr_assert_eq(set_count(&popped), count);
            expect_model(&set);
            set_free(&popped);
        }
        set_free(&set);
        for (size_t i = 0; i < MEMBER_COUNT; i++) members[i].present = false;
    }
}

/* `holders[i]` has a bit for each operand that holds member i. */
static void expect_operation(set_operation_fn *operation, const struct set **sets, size_t count,
                             const unsigned *holders)
{
    const struct set *reordered[OPERANDS_MAX];
    struct set_sink sink = {.visit = visit};
    size_t expected = 0;

    for (size_t i = 0; i < MEMBER_COUNT; i++) {
        if (operation == set_union)
            members[i].present = holders[i];
        else
            members[i].present = holders[i] == (operation == set_difference ? 1 : (1U << count) - 1);
        members[i].visited = false;
        expected += members[i].present;
    }
    memcpy((void *)reordered, (const void *)sets, sizeof reordered);
    operation((struct set_operands){reordered, count}, &sink);
    cr_assert_eq(sink.count, expected);
}

Test(set, algebra_agrees_with_a_model_for_any_mix_of_forms_and_repeats)
{
    uint64_t seed = 1;

    for (int round = 0; round < 400; round++) {
        struct set sets[OPERANDS_MAX] = {0};
        const struct set *operands[OPERANDS_MAX] = {0};
        unsigned holders[MEMBER_COUNT] = {0};
        size_t count = 1 + random_next(&seed) % (round % 4 ? 3 : OPERANDS_MAX);
        const struct span *span = &spans[round % COUNT_OF(spans)];

        for (size_t i = 0; i < count; i++) {
            for (size_t left = random_next(&seed) % (round % 5 ? 2 * span->count : 30); left; left--)
                set_add(&sets[i], bytes_of(members[span->first + random_next(&seed) % span->count].text), &settings);
            operands[i] = &sets[random_next(&seed) % 8 ? i : i / 2];
            for (size_t j = 0; j < MEMBER_COUNT; j++)
                holders[j] |= (unsigned)set_contains(operands[i], bytes_of(members[j].text)) << i;
        }
        expect_operation(set_union, operands, count, holders);
        expect_operation(set_intersection, operands, count, holders);
        expect_operation(set_difference, operands, count, holders);
        for (size_t i = 0; i < count; i++) set_free(&sets[i]);
    }
}

Test(set, keeps_a_few_integers_ascending_as_they_widen)
{
    static const char *const added[] = {"5", "-3", "70000", "0", "-9223372036854775808", "9223372036854775807"};
    static const size_t order[] = {4, 1, 3, 0, 2, 5};
    struct set_iterator iterator = {.set = &set};
    struct bytes member;

    for (size_t i = 0; i < COUNT_OF(added); i++) set_add(&set, bytes_of(added[i]), &settings);
    for (size_t i = 0; i < COUNT_OF(order); i++)
        cr_assert(set_next(&iterator, &member) && bytes_equal(member, bytes_of(added[order[i]])));
    cr_assert_not(set_contains(&set, BYTES("05")));
}

Test(set, changes_form_just_past_each_limit)
{
    for (int i = 0; i < 64; i++) set_add(&set, I64_BYTES(i), &settings);
    cr_assert_str_eq(set_class.encoding(&set), "intset");
    set_add(&set, BYTES("64"), &settings);
    cr_assert_str_eq(set_class.encoding(&set), "hashtable");

    set_free(&set);
    for (int i = 0; i < 31; i++) set_add(&set, I64_BYTES(i), &settings);
    set_add(&set, BYTES("text"), &settings);
    cr_assert_str_eq(set_class.encoding(&set), "listpack");
    set_add(&set, BYTES("more"), &settings);
    cr_assert_str_eq(set_class.encoding(&set), "hashtable");

    set_free(&set);
    set_add(&set, (struct bytes){members[0].text, 150}, &settings);
    cr_assert_str_eq(set_class.encoding(&set), "listpack");
    set_add(&set, (struct bytes){members[0].text, 151}, &settings);
    cr_assert_str_eq(set_class.encoding(&set), "hashtable");
}

Test(set, random_places_reach_every_member_in_every_form)
{
    char digits[INTEGER_TEXT_MAX];

    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        for (size_t j = 0; j < spans[i].count; j++)
            set_add(&set, bytes_of(members[spans[i].first + j].text), &settings);

        struct set drawn = {0};
        for (size_t j = 0; j < 40 * spans[i].count; j++)
            set_add(&drawn, set_member_at(&set, set_random_place(&set), digits), &settings);
        cr_assert_eq(set_count(&drawn), spans[i].count);
        set_free(&drawn);
        set_free(&set);
    }
}
