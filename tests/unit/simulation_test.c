/* SLOTD_SIMULATIONS  how many runs, at 3 to 100 nodes; by default a few small ones
 * SLOTD_SEED         the first run's seed. A single run prints all that happens in it. */
#include <criterion/criterion.h>
#include <stdio.h>

#include "net/number.h"
#include "tests/simulation/world.h"

enum { QUICK_RUNS = 12, QUICK_PROCESSES_MAX = 9 };

static uint64_t from_environment(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    uint64_t value;

    return text && bytes_to_u64(bytes_of(text), &value) ? value : fallback;
}

Test(simulation, clusters_converge_with_one_owner_an_epoch_and_every_acknowledged_write)
{
    uint64_t asked = from_environment("SLOTD_SIMULATIONS", 0), runs = asked ? asked : QUICK_RUNS;
    struct scenario scenario = {from_environment("SLOTD_SEED", 1), asked ? PROCESSES_MAX : QUICK_PROCESSES_MAX,
                                .is_traced = runs == 1};
    struct outcome total = {0};

    for (uint64_t run = 0; run < runs; run++, scenario.seed++) {
        struct outcome outcome = simulate(scenario);

        cr_expect_str_empty(outcome.violation, "seed %lu, %d nodes: %s", scenario.seed, outcome.process_count,
                            outcome.violation);
        total.elections += outcome.elections;
        total.acknowledgements += outcome.acknowledgements;
        total.process_count = MAX(total.process_count, outcome.process_count);
    }
    cr_assert(runs == 1 || (total.elections && total.acknowledgements));
    if (asked)
        fprintf(stderr, "%lu runs of up to %d nodes, %lu elections, %lu acknowledgements\n", runs, total.process_count,
                total.elections, total.acknowledgements);
}

Test(simulation, notices_primaries_that_do_not_wait_for_their_replicas)
{
    struct scenario scenario = {.most_processes = QUICK_PROCESSES_MAX, .ignores_replicas = true};

    while (!strstr(simulate(scenario).violation, "acknowledged")) cr_assert_lt(++scenario.seed, QUICK_RUNS);
}
