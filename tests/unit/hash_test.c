#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/random.h"
#include "server/types/hash.h"

enum { FIELD_COUNT = 200, VALUE_MAX = 300 };

static const struct settings settings = {.hash_max_listpack_entries = 24, .hash_max_listpack_value = 200};

static struct model_field {
    char name[160];
    struct hash_field field; /* Its value lies in `values`. */
    bool present, visited;
} model[FIELD_COUNT];

static char values[2 * VALUE_MAX];
static struct hash hash;
static uint64_t seed = 1;

static size_t below(size_t limit) { return random_next(&seed) % limit; }

static void name_fields(void)
{
    for (int i = 0; i < FIELD_COUNT; i++) {
        if (i) snprintf(model[i].name, sizeof model[i].name, "%0*d", i % 7 ? 1 : 140, i);
        model[i].field.name = bytes_of(model[i].name);
    }
    for (size_t i = 0; i < sizeof values; i++) values[i] = (char)below(256);
}

static void free_hash(void) { hash_free(&hash); }

static struct model_field *model_named(struct bytes name)
{
    char text[sizeof model->name] = {0};

    bytes_copy(text, name);
    return &model[strtol(text, NULL, 10)];
}

static void visit(void *place, UNUSED void *context)
{
    struct hash_field field = hash_field_at(place);
    struct model_field *expected = model_named(field.name);

    if (!expected->present || expected->visited || !bytes_equal(field.value, expected->field.value) ||
        field.deadline_unix_ms != expected->field.deadline_unix_ms)
        cr_assert_fail("field '%s' is wrong", expected->name);
    expected->visited = true;
}

static void expect_model(const struct hash *checked)
{
    int64_t earliest = NO_DEADLINE;
    uint64_t cursor = 0;
    size_t count = 0;

    do cursor = hash_scan(checked, cursor, 7, visit, NULL);
    while (cursor);
    for (struct model_field *expected = model; expected < model + FIELD_COUNT; expected++) {
        if (expected->visited != expected->present) cr_assert_fail("field '%s' was missed", expected->name);
        if (expected->present) earliest = MIN(earliest, expected->field.deadline_unix_ms);
        count += expected->present;
        expected->visited = false;
    }
    if (hash_count(checked) != count || hash_next_deadline(checked) != earliest)
        cr_assert_fail("the count or the next deadline is wrong");
}

static void change_at_random(struct model_field *target, size_t value_max)
{
    int64_t deadline_unix_ms = below(2) ? NO_DEADLINE : (int64_t)below(100);
    struct hash_field found;
    bool was_present = target->present, was_found;

    if (hash_get(&hash, target->field.name, &found) != was_present ||
        (was_present && !bytes_equal(found.value, target->field.value)))
        cr_assert_fail("field '%s' was looked up wrongly", target->name);

    target->field.deadline_unix_ms = deadline_unix_ms;
    switch (below(4)) {
    case 0:
        was_found = hash_remove(&hash, target->field.name);
        target->present = false;
        break;
    case 1: was_found = hash_set_deadline(&hash, target->field.name, deadline_unix_ms); break;
    default:
        target->field.value = (struct bytes){values + below(VALUE_MAX), below(value_max)};
        was_found = !hash_put(&hash, target->field, &settings);
        target->present = true;
    }
    if (was_found != was_present) cr_assert_fail("wrong result for field '%s'", target->name);
}

static void expire_all(struct hash *expiring)
{
    while (hash_next_deadline(expiring) != NO_DEADLINE) {
        struct bytes name = hash_next_to_expire(expiring);
        struct model_field *expected = model_named(name);

        if (expected->field.deadline_unix_ms != hash_next_deadline(expiring))
            cr_assert_fail("field '%s' expired out of turn", expected->name);
        hash_remove(expiring, name);
        expected->present = false;
        expect_model(expiring);
    }
}

TestSuite(hash, .init = name_fields, .fini = free_hash);

Test(hash, agrees_with_a_model_in_both_forms)
{
    for (int round = 0; round < 40; round++) {
        size_t span = 1 + below(round % 2 ? 30 : FIELD_COUNT), value_max = round % 3 ? 150 : VALUE_MAX;
        struct hash copy = {0};

        for (int step = 0; step < 300; step++) {
            change_at_random(&model[below(span)], value_max);
            expect_model(&hash);
        }
        hash_copy(&copy, &hash);
        hash_free(&hash);
        expect_model(&copy);
        expire_all(&copy);
        hash_free(&copy);
        for (size_t i = 0; i < FIELD_COUNT; i++) model[i].present = false;
    }
}

Test(hash, changes_form_just_past_each_limit)
{
    for (int i = 0; i < 24; i++) hash_put(&hash, (struct hash_field){model[i].field.name, {values, 200}, 9}, &settings);
    cr_assert_str_eq(hash_encoding(&hash), "listpackex");
    hash_put(&hash, (struct hash_field){BYTES("more"), BYTES(""), NO_DEADLINE}, &settings);
    cr_assert_str_eq(hash_encoding(&hash), "hashtable");
    cr_assert_eq(hash_next_deadline(&hash), 9);

    hash_free(&hash);
    hash_put(&hash, (struct hash_field){BYTES("name"), {values, 200}, NO_DEADLINE}, &settings);
    cr_assert_str_eq(hash_encoding(&hash), "listpack");
    hash_put(&hash, (struct hash_field){BYTES("name"), {values, 201}, NO_DEADLINE}, &settings);
    cr_assert_str_eq(hash_encoding(&hash), "hashtable");
}
