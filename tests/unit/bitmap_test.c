#include <criterion/criterion.h>

#include "net/memory.h"
#include "net/random.h"
#include "server/types/bitmap.h"

static uint64_t seed;

static size_t below(size_t limit) { return random_next(&seed) % limit; }

static bool bit_at(struct bytes bitmap, uint64_t index)
{
    return index / 8 < bitmap.size && bitmap.data[index / 8] >> (7 - index % 8) & 1;
}

/* Noise, or zeros or ones with a few exceptions; sometimes longer than a block. */
static struct bytes any_bitmap(size_t least_size)
{
    size_t size = least_size + below(below(8) ? 200 : 9000), kind = below(3);
    char *data = mem_alloc(size + !size);

    for (size_t i = 0; i < size; i++) data[i] = (char)(kind == 2 || !below(size) ? below(256) : -kind);
    return (struct bytes){data, size};
}

Test(bitmap, counts_and_finds_like_a_loop_over_bits)
{
    for (int round = 0; round < 1000; round++) {
        struct bytes bitmap = any_bitmap(1);
        struct bit_range range = {.first = below(8 * bitmap.size)};
        range.end = range.first + 1 + below(8 * bitmap.size - range.first);
        uint64_t ones = 0, first_of[] = {range.end, range.end};

        for (uint64_t i = range.end; i-- > range.first;) {
            ones += bit_at(bitmap, i);
            first_of[bit_at(bitmap, i)] = i;
        }
        if (bitmap_count(bitmap, range) != ones || bitmap_find(bitmap, range, 0) != first_of[0] ||
            bitmap_find(bitmap, range, 1) != first_of[1])
            cr_assert_fail("round %d differs", round);
        mem_free((void *)bitmap.data);
    }
}

static bool expected_bit(enum bit_operation operation, const struct bytes *sources, size_t count, uint64_t index)
{
    size_t first = bit_at(sources[0], index), others = 0;
    for (size_t i = 1; i < count; i++) others += bit_at(sources[i], index);

    switch (operation) {
    case BIT_AND: return first + others == count;
    case BIT_OR: return first + others > 0;
    case BIT_XOR: return (first + others) % 2;
    case BIT_NOT: return !first;
    case BIT_DIFF: return first && !others;
    case BIT_DIFF1: return !first && others;
    case BIT_ANDOR: return first && others;
    default: return first + others == 1;
    }
}

Test(bitmap, combines_sources_of_any_sizes)
{
    for (int round = 0; round < 200; round++) {
        enum bit_operation operation = round % (BIT_ONE + 1);
        size_t count = operation == BIT_NOT ? 1 : 1 + (operation > BIT_NOT) + below(4), size = 1;
        struct bytes sources[5];

        for (size_t i = 0; i < count; i++) sources[i] = any_bitmap(0), size = MAX(size, sources[i].size);
        char *result = mem_alloc(size);
        bitmap_combine(result, size, operation, sources, count);

        for (uint64_t i = 0; i < 8 * size; i++)
            if (bit_at((struct bytes){result, size}, i) != expected_bit(operation, sources, count, i))
                cr_assert_fail("round %d differs at bit %lu", round, i);
        mem_free(result);
        for (size_t i = 0; i < count; i++) mem_free((void *)sources[i].data);
    }
}

Test(bitmap, a_field_changes_its_own_bits_and_reads_back)
{
    for (int round = 0; round < 5000; round++) {
        uint64_t before[] = {random_next(&seed), random_next(&seed)}, after[] = {before[0], before[1]};
        struct bytes old = {(char *)before, sizeof before}, new = {(char *)after, sizeof after};
        struct bit_field field = {.offset = below(65), .width = 1 + below(64), .is_signed = below(2)};
        int64_t value = bit_field_wrap(field, random_next(&seed));

        bit_field_set((char *)after + bit_field_first_byte(field), field, value);
        if (bit_field_get(new, field) != value) cr_assert_fail("round %d reads another value", round);

        for (uint64_t i = 0; i < 128; i++) {
            uint64_t significance = field.offset + field.width - 1 - i;
            if (bit_at(new, i) != (significance < field.width ? value >> significance & 1 : bit_at(old, i)))
                cr_assert_fail("round %d differs at bit %lu", round, i);
        }
    }
}
