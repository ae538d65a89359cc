#include <criterion/criterion.h>

#include "net/random.h"
#include "server/types/timers.h"

enum { ITEM_COUNT = 8 * TIMERS_PER_PAGE };

static struct item {
    int64_t due_unix_ms; /* 0 while it has no timer. */
    uint32_t place;
} items[ITEM_COUNT];

static void note_place(void *item, uint32_t place) { ((struct item *)item)->place = place; }

Test(timers, fall_due_in_order_after_any_changes_and_give_their_pages_back)
{
    struct timers timers = {.placed = note_place};
    uint64_t seed = 1;

    for (int round = 0; round < 20 * ITEM_COUNT; round++) {
        struct item *item = &items[random_next(&seed) % ITEM_COUNT];
        int64_t due_unix_ms = 1 + (int64_t)(random_next(&seed) % 1000);

        if (!item->due_unix_ms) {
            timers_add(&timers, item, due_unix_ms);
        } else if (round % 3) {
            timers_move(&timers, item->place, due_unix_ms);
        } else {
            timers_remove(&timers, item->place);
            due_unix_ms = 0;
        }
        item->due_unix_ms = due_unix_ms;
    }
    for (int64_t latest_unix_ms = 1; timers.count; timers_remove(&timers, 0)) {
        struct item *item = timers_at(&timers, 0)->item;

        cr_assert(item->place == 0 && item->due_unix_ms == timers_next_due(&timers));
        cr_assert_geq(item->due_unix_ms, latest_unix_ms);
        latest_unix_ms = item->due_unix_ms;
        item->due_unix_ms = 0;
    }
    for (size_t i = 0; i < ITEM_COUNT; i++) cr_assert_eq(items[i].due_unix_ms, 0, "Timer %zu was lost", i);
    cr_assert_eq(timers_next_due(&timers), INT64_MAX);
    cr_assert_leq(timers.capacity, 2 * TIMERS_PER_PAGE);
    timers_clear(&timers);
}
