#include <criterion/criterion.h>

#include "net/random.h"
#include "server/types/hyperloglog.h"

static struct hll_draft draft;
static uint64_t seed;

static unsigned below(unsigned limit) { return random_next(&seed) % limit; }

static void check_against(const struct hll_registers *model)
{
    struct hll_registers stored = {0};
    int64_t estimate;

    cr_assert(hll_is_recognized(hll_draft_bytes(&draft)));
    cr_assert(hll_merge(&stored, hll_draft_bytes(&draft)) && hll_estimate(hll_draft_bytes(&draft), &estimate));
    cr_assert_arr_eq(&stored, model, sizeof stored);
    cr_assert_eq(estimate, hll_registers_estimate(model));
}

Test(hyperloglog, holds_the_same_registers_as_an_array_in_either_form)
{
    for (int round = 0; round < 24; round++) {
        struct hll_registers model = {0};
        unsigned spread = round % 2 ? 300 : HLL_REGISTERS, highest = round % 3 ? 3 : round % 4 ? 32 : 51;
        size_t sparse_max_size = round % 5 ? 3000 : 200;

        hll_draft_open(&draft, hll_empty());
        for (int step = 0; step < 1000; step++) {
            struct hll_mark mark = {HLL_REGISTERS - 1 - below(spread), 1 + below(highest)};
            enum hll_outcome expected = model.values[mark.index] < mark.value ? HLL_CHANGED : HLL_UNCHANGED;

            model.values[mark.index] = MAX(model.values[mark.index], mark.value);
            if (hll_draft_raise(&draft, mark, sparse_max_size) != expected) cr_assert_fail("round %d", round);
            if (draft.size > sparse_max_size && !hll_is_dense(hll_draft_bytes(&draft))) cr_assert_fail("too long");
        }
        check_against(&model);
        cr_assert(hll_draft_make_dense(&draft));
        check_against(&model);
    }
}

Test(hyperloglog, all_dense_registers_at_once_are_the_same_as_one_by_one)
{
    struct hll_registers model;

    for (size_t i = 0; i < HLL_REGISTERS; i++) model.values[i] = (uint8_t)below(64);
    hll_draft_open(&draft, hll_empty());
    hll_cache_estimate(draft.data, 0x0102030405060708);
    hll_draft_set_dense(&draft, &model);

    for (unsigned i = 0; i < HLL_REGISTERS; i++)
        if (hll_dense_get(draft.data, i) != model.values[i]) cr_assert_fail("register %u", i);
    check_against(&model);

    int64_t estimate;
    cr_assert(hll_cached_estimate(hll_draft_bytes(&draft), &estimate) && estimate == 0x0102030405060708);
}

Test(hyperloglog, writes_the_bytes_that_redis_writes)
{
    hll_draft_open(&draft, hll_empty());
    for (const char *letter = "abc"; *letter; letter++)
        hll_draft_raise(&draft, hll_mark_of((struct bytes){letter, 1}), 3000);

    struct bytes body = bytes_slice(hll_draft_bytes(&draft), HLL_HEADER_SIZE, draft.size);
    cr_assert(bytes_equal(body, BYTES("\x60\xf3\x80\x50\xb1\x84\x4b\xfb\x80\x42\x5a")));
}

Test(hyperloglog, a_random_body_is_refused_and_stays_refused)
{
    char string[HLL_HEADER_SIZE + 40];

    memcpy(string, hll_empty().data, HLL_HEADER_SIZE);
    for (int round = 0; round < 500; round++) {
        struct hll_registers registers = {0};
        int64_t estimate;

        for (size_t i = HLL_HEADER_SIZE; i < sizeof string; i++) string[i] = (char)below(256);
        hll_draft_open(&draft, (struct bytes){string, HLL_HEADER_SIZE + below(41)});
        for (int step = 0; step < 20; step++)
            hll_draft_raise(&draft, (struct hll_mark){below(HLL_REGISTERS), 1 + below(33)}, 50);

        if (hll_merge(&registers, hll_draft_bytes(&draft)) || hll_estimate(hll_draft_bytes(&draft), &estimate))
            cr_assert_fail("round %d was accepted", round);
    }
}
