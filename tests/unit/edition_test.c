#include <criterion/criterion.h>

#include "net/random.h"
#include "slots/edition.h"

enum { NODES = 5, SEEDS = 2000, STEPS = 60 };

static void hear(struct edition *own, struct edition news)
{
    if (edition_beats(news, *own)) *own = news;
}

/* Nodes with skewed clocks load and delete one library, and hear of any edition there has been, in any order. */
Test(edition, nodes_converge_and_keep_a_change_made_in_full_knowledge)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct edition nodes[NODES] = {0}, made[STEPS + 1] = {0};
        uint64_t state = seed, made_count = 1;

        for (int64_t now_ms = 2; now_ms < STEPS; now_ms++) {
            int64_t node = (int64_t)(random_next(&state) % NODES);

            if (random_next(&state) % 3)
                hear(&nodes[node], made[random_next(&state) % made_count]);
            else
                made[made_count++] = nodes[node] =
                    edition_after(nodes[node], random_next(&state) % 3, now_ms + 9 * node);
        }
        for (int i = 0; i < NODES * NODES; i++) hear(&nodes[i / NODES], nodes[i % NODES]);
        bool agree = memcmp(nodes, nodes + 1, sizeof nodes - sizeof *nodes) == 0;

        struct edition deleted = edition_after(nodes[0], 0, 0), kept = deleted;
        for (uint64_t i = 0; i < made_count; i++) hear(&kept, made[i]);
        if (!agree || edition_beats(kept, deleted)) cr_assert_fail("seed %lu", seed);
    }
}

Test(edition, a_newcomer_adds_libraries_but_replaces_none)
{
    struct edition brought = edition_inherited(UINT64_MAX, false);

    cr_assert(edition_beats(brought, (struct edition){0}));
    cr_assert(edition_beats(edition_inherited(1, true), brought));
    cr_assert(edition_beats(edition_after((struct edition){0}, 0, 1000), brought));
}
