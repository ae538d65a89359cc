#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/random.h"
#include "server/types/table.h"

enum { ITEM_COUNT = 60000 };

static struct item {
    _Alignas(8) char key[16];
    bool present;
    unsigned visits;
} items[ITEM_COUNT];

static struct table table;

static struct bytes key_of(const void *item) { return bytes_of(((const struct item *)item)->key); }

static void name_items(void)
{
    for (size_t i = 0; i < ITEM_COUNT; i++) snprintf(items[i].key, sizeof items[i].key, "item:%zu", i);
}

static void clear_table(void) { table_clear(&table, NULL); }

static void set_present(struct item *item, bool present)
{
    uint64_t hash = table_hash(key_of(item));

    if (table_find(&table, hash, key_of(item), key_of) != (item->present ? item : NULL))
        cr_assert_fail("%s was looked up wrongly", item->key);
    if (present && !item->present) table_insert(&table, hash, item, key_of);
    if (!present && item->present) table_remove(&table, hash, item);
    item->present = present;
}

static void count_visit(void *item, UNUSED void *context) { ((struct item *)item)->visits++; }

TestSuite(table, .init = name_items, .fini = clear_table);

Test(table, agrees_with_a_model_while_it_grows_and_shrinks)
{
    uint64_t seed = 1;
    static const unsigned percent_present[] = {95, 50, 2, 70, 0};

    for (size_t phase = 0; phase < COUNT_OF(percent_present); phase++) {
        size_t present = 0, walked = 0;
        for (size_t i = 0; i < ITEM_COUNT; i++) {
            set_present(&items[i], random_next(&seed) % 100 < percent_present[phase]);
            present += items[i].present;
        }
        struct table_iterator iterator = {0};
        for (struct item *item; (item = table_next(&table, &iterator));) walked += item->present;
        cr_assert_eq(table_count(&table), present);
        cr_assert_eq(walked, present);
        cr_assert_leq(table_memory(&table), 40 * present);
    }
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = table_hash(key_of(left)), b = table_hash(key_of(right));
    return (a > b) - (a < b);
}

/* As when a client deletes, or copies elsewhere, what a scan returns. */
Test(table, takes_items_that_come_and_go_in_the_order_of_their_hashes)
{
    qsort(items, ITEM_COUNT, sizeof *items, compare_hashes);
    for (unsigned directions = 0; directions < 4; directions++) {
        for (size_t step = 0; step < 2 * ITEM_COUNT; step++) {
            bool comes = step < ITEM_COUNT, descends = directions >> comes & 1;
            size_t i = step % ITEM_COUNT;

            set_present(&items[descends ? ITEM_COUNT - 1 - i : i], comes);
            if (step % 64 == 0 && table_memory(&table) > 40 * table_count(&table) + 32768)
                cr_assert_fail("%zu items take %zu bytes", table_count(&table), table_memory(&table));
        }
        cr_assert_eq(table_memory(&table), 0);
    }
}

Test(table, works_as_usual_after_a_reservation_of_any_size)
{
    for (size_t reserved = 0; reserved < 20000; reserved = 5 * reserved + 1) {
        table_reserve(&table, reserved);
        for (size_t i = 0; i < 3000; i++) set_present(&items[i], true);
        cr_assert_eq(table_count(&table), 3000);
        for (size_t i = 0; i < 3000; i++) set_present(&items[i], false);
        cr_assert_eq(table_memory(&table), 0);
    }
}

Test(table, a_scan_visits_every_item_that_stays_whatever_else_comes_and_goes)
{
    enum { STAYING = 3000, CHANGES_PER_STEP = 1500 };
    size_t next = STAYING;
    bool adding = true;
    uint64_t cursor = 0;

    for (size_t i = 0; i < STAYING; i++) set_present(&items[i], true);
    do {
        cursor = table_scan(&table, cursor, 50, count_visit, NULL);
        cr_assert_lt(cursor, 1ULL << TABLE_CURSOR_BITS);
        for (int i = 0; i < CHANGES_PER_STEP; i++) {
            set_present(&items[next], adding);
            if (++next == ITEM_COUNT) next = STAYING, adding = !adding;
        }
    } while (cursor);
    for (size_t i = 0; i < STAYING; i++) cr_assert_geq(items[i].visits, 1, "%s was missed", items[i].key);
}

/* The table holds the first `count` items. */
static void expect_even_draws(size_t count)
{
    enum { DRAWS_PER_ITEM = 100 };

    for (size_t i = 0; i < count * DRAWS_PER_ITEM; i++) count_visit(table_random(&table), NULL);
    for (size_t i = 0; i < count; i++) cr_assert(items[i].visits > 30 && items[i].visits < 200);
}

Test(table, random_draws_reach_every_item)
{
    enum { COUNT = 2000 };

    cr_assert_null(table_random(&table));
    for (size_t i = 0; i < COUNT; i++) set_present(&items[i], true);
    expect_even_draws(COUNT);
}

Test(table, random_draws_reach_every_item_that_deleting_in_the_order_of_hashes_leaves)
{
    enum { LEFT = 1000 };

    qsort(items, ITEM_COUNT, sizeof *items, compare_hashes);
    for (size_t i = 0; i < ITEM_COUNT; i++) set_present(&items[i], true);
    for (size_t i = LEFT; i < ITEM_COUNT; i++) set_present(&items[i], false);
    expect_even_draws(LEFT);
}
