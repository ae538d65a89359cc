#include "server/shard/pacing_rule.h"

#include <criterion/criterion.h>

/* How the watchers of a slot fare, free and in turns. */
struct load {
    int64_t free_gap_us, span_us; /* Between the ends of two attempts, and from WATCH to EXEC. */
    unsigned conflict_percent;
    int64_t turn_us;
};

struct timeline {
    struct pacing_rule rule;
    int64_t now_us;
    unsigned attempts;
};

static const struct load hot = {.free_gap_us = 200, .span_us = 500, .conflict_percent = 75, .turn_us = 300};
static const struct load slow_turns = {.free_gap_us = 200, .span_us = 300, .conflict_percent = 50, .turn_us = 600};

static void step(struct timeline *timeline, struct load load)
{
    bool is_paced = timeline->rule.is_pacing;
    bool conflicts = !is_paced && timeline->attempts++ * 37 % 100 < load.conflict_percent;

    timeline->now_us += is_paced ? load.turn_us : load.free_gap_us;
    pacing_rule_step(&timeline->rule, (struct attempt){conflicts ? ATTEMPT_CONFLICTED : ATTEMPT_COMMITTED,
                                                       timeline->now_us, load.span_us, is_paced ? load.turn_us : 0});
}

/* Returns the share of the time that was paced. */
static double run(struct timeline *timeline, struct load load, double seconds)
{
    int64_t paced_us = 0, duration_us = (int64_t)(seconds * 1e6);

    for (int64_t end_us = timeline->now_us + duration_us; timeline->now_us < end_us; step(timeline, load))
        paced_us += timeline->rule.is_pacing ? load.turn_us : 0;
    return (double)paced_us / (double)duration_us;
}

Test(pacing_rule, paces_nearly_always_where_turns_commit_more)
{
    cr_assert_gt(run(&(struct timeline){0}, hot, 10), 0.97);
}

Test(pacing_rule, never_paces_rare_conflicts_and_asks_to_be_forgotten)
{
    struct timeline timeline = {0};

    cr_assert_eq(run(&timeline, (struct load){200, 500, 5, 100}, 10), 0);
    cr_assert(timeline.rule.is_calm);
}

Test(pacing_rule, makes_no_trial_with_clients_that_think_for_longer_than_a_commit_takes)
{
    cr_assert_eq(run(&(struct timeline){0}, (struct load){350, 5000, 75, 5000}, 10), 0);
}

Test(pacing_rule, tries_ever_more_rarely_where_turns_commit_less)
{
    struct timeline timeline = {0};

    cr_assert_lt(run(&timeline, slow_turns, 10), 0.06);
    cr_assert_lt(run(&timeline, slow_turns, 60), 0.01);
}

Test(pacing_rule, follows_a_load_that_changes)
{
    struct timeline timeline = {0};

    run(&timeline, hot, 60);
    run(&timeline, slow_turns, 10);
    cr_assert_lt(run(&timeline, slow_turns, 20), 0.03);
    run(&timeline, hot, 10);
    cr_assert_gt(run(&timeline, hot, 10), 0.97);
}

Test(pacing_rule, bears_one_idle_watcher_but_not_a_run_of_them)
{
    struct timeline timeline = {0};
    unsigned idlers = 0;

    run(&timeline, hot, 0.2);
    for (; timeline.rule.is_pacing; idlers++)
        pacing_rule_step(&timeline.rule,
                         (struct attempt){ATTEMPT_ABANDONED, timeline.now_us += 10000, INT64_MAX, 10000});
    cr_assert(idlers > 1 && idlers < 15, "%u", idlers);
}

Test(pacing_rule, takes_no_lull_for_a_low_rate)
{
    struct timeline timeline = {0};

    run(&timeline, slow_turns, 0.01);
    timeline.now_us += 5000000;
    cr_assert_lt(run(&timeline, slow_turns, 0.25), 0.9);
}
