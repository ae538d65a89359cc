#include "server/shard/pacing_rule.h"

enum {
    SAMPLE_US = 40000,
    SAMPLE_ATTEMPTS = 128,
    LULL_US = 100000,        /* A sample with such a gap would understate the rate. */
    RARE_ONE_IN = 5,         /* With fewer conflicts among the attempts, there is little to gain. */
    FIRST_CREDIT_US = 20000, /* What a trial may lose, as time at the free rate. */
    MOST_CREDIT_US = 100000,
    CREDIT_COMMITS = 8, /* On top, for the watchers that are under way when pacing starts. */
    FIRST_PERIOD_US = 250000,
    MOST_DOUBLINGS = 5,
};

static int64_t period_us(unsigned doublings) { return (int64_t)FIRST_PERIOD_US << MIN(doublings, MOST_DOUBLINGS); }

static double credit_for(const struct pacing_rule *rule, int64_t duration_us)
{
    return rule->free_commits_per_us * (double)duration_us + CREDIT_COMMITS;
}

static void start_sample(struct pacing_rule *rule, int64_t now_us)
{
    rule->sample = (struct pacing_sample){.since_us = now_us, .latest_us = now_us, .shortest_span_us = INT64_MAX};
}

static void judge_sample(struct pacing_rule *rule, int64_t now_us)
{
    const struct pacing_sample *sample = &rule->sample;
    double commits_per_us = sample->commits / (double)(now_us - sample->since_us);
    bool are_conflicts_rare = sample->conflicts * RARE_ONE_IN < sample->commits + sample->conflicts;
    /* Turns do not overlap, so clients that think for long need no trial. */
    bool could_gain = commits_per_us * (double)sample->shortest_span_us < 1;

    rule->is_calm = are_conflicts_rare && now_us >= rule->until_us + (rule->losses ? period_us(rule->losses) : 0);
    if (are_conflicts_rare || !could_gain || now_us < rule->until_us) return;
    rule->is_pacing = true;
    rule->free_commits_per_us = commits_per_us;
    rule->credit_commits = credit_for(rule, FIRST_CREDIT_US << MIN(rule->wins, 2));
    rule->until_us = now_us + period_us(rule->wins);
}

static void step_free(struct pacing_rule *rule, struct attempt attempt)
{
    struct pacing_sample *sample = &rule->sample;

    if (!sample->since_us || attempt.ended_us - sample->latest_us > LULL_US) start_sample(rule, attempt.ended_us);
    sample->latest_us = attempt.ended_us;
    if (attempt.outcome == ATTEMPT_ABANDONED) return;

    sample->commits += attempt.outcome == ATTEMPT_COMMITTED;
    sample->conflicts += attempt.outcome == ATTEMPT_CONFLICTED;
    sample->shortest_span_us = MIN(sample->shortest_span_us, attempt.span_us);
    if (sample->commits + sample->conflicts < SAMPLE_ATTEMPTS || attempt.ended_us - sample->since_us < SAMPLE_US)
        return;
    judge_sample(rule, attempt.ended_us);
    start_sample(rule, attempt.ended_us);
}

static void stop_pacing(struct pacing_rule *rule, int64_t now_us, int64_t rest_us)
{
    rule->is_pacing = false;
    rule->until_us = now_us + rest_us;
    start_sample(rule, now_us);
}

static void step_paced(struct pacing_rule *rule, struct attempt attempt)
{
    /* While nobody waits, pacing neither gains nor costs. */
    if (attempt.queued_us) {
        double gain = (attempt.outcome == ATTEMPT_COMMITTED) - rule->free_commits_per_us * (double)attempt.queued_us;
        rule->credit_commits = MIN(rule->credit_commits + gain, credit_for(rule, MOST_CREDIT_US));
    }
    if (rule->credit_commits < 0) {
        /* One loss may be a hiccup of the machine. */
        stop_pacing(rule, attempt.ended_us, rule->losses ? period_us(rule->losses) : 0);
        rule->losses++;
        rule->wins = 0;
    } else if (attempt.ended_us >= rule->until_us) {
        stop_pacing(rule, attempt.ended_us, 0);
        rule->wins++;
        rule->losses = 0;
    }
}

void pacing_rule_step(struct pacing_rule *rule, struct attempt attempt)
{
    if (rule->is_pacing)
        step_paced(rule, attempt);
    else
        step_free(rule, attempt);
}
