#include <criterion/criterion.h>

#include "server/admin/durations.h"

Test(durations, a_percentile_is_at_most_a_sixteenth_too_high)
{
    for (int64_t ns = 0; ns < 1LL << DURATION_BITS; ns += ns / 37 + 1) {
        struct durations durations = {0};

        durations_count(&durations, ns, 1);
        int64_t shown_ns = durations_percentile_ns(&durations, 50);
        cr_assert(shown_ns >= ns && shown_ns <= ns + ns / 16, "%ld shows as %ld", ns, shown_ns);
    }
}

Test(durations, percentiles_follow_the_weights)
{
    struct durations durations = {0};

    durations_count(&durations, 10, 990);
    durations_count(&durations, 20, 9);
    durations_count(&durations, INT64_MAX, 1);
    cr_assert_eq(durations_percentile_ns(&durations, 0), 10);
    cr_assert_eq(durations_percentile_ns(&durations, 99), 10);
    cr_assert_eq(durations_percentile_ns(&durations, 99.9), 20);
    cr_assert_eq(durations_percentile_ns(&durations, 100), (1LL << DURATION_BITS) - 1);
    cr_assert_eq(durations_calls_up_to(&durations, 1024), 999);
}
