#include "server/types/bitmap.h"

#include "server/types/vectors.h"

typedef u64x4 lane;

enum { STRIPE_LANES = 16, STRIPE = STRIPE_LANES * sizeof(lane) };

/* The results of combining are built in blocks that stay in the first-level cache while the sources stream by. */
enum { BLOCK = 4096 };

static ALWAYS_INLINE uint64_t count_by_words(const void *start, size_t size)
{
    const uint8_t *bytes = start;
    uint64_t total = 0;

    for (; size >= 8; bytes += 8, size -= 8) total += __builtin_popcountll(load_u64(bytes));
    while (size--) total += __builtin_popcount(*bytes++);
    return total;
}

static ALWAYS_INLINE uint64_t count_lane(const lane *bits)
{
    return __builtin_popcountll((*bits)[0]) + __builtin_popcountll((*bits)[1]) + __builtin_popcountll((*bits)[2]) +
           __builtin_popcountll((*bits)[3]);
}

/* Adds three bits at each position. The low bit of the sum stays in `digit`. */
static ALWAYS_INLINE void add_bits(lane *digit, const lane *pair, lane *carry)
{
    lane odd = pair[0] ^ pair[1];

    *carry = (pair[0] & pair[1]) | (odd & *digit);
    *digit ^= odd;
}

/* Harley and Seal's method: a binary counter runs at each position of a lane, and only its overflow is counted. */
VECTORIZED static uint64_t count_by_adders(const uint8_t *bytes, size_t size)
{
    lane digits[4] = {0}, twos[8], fours[4], eights[2], sixteens;
    uint64_t total = 0;

    for (; size >= STRIPE; bytes += STRIPE, size -= STRIPE) {
#pragma GCC unroll 8
        for (size_t i = 0; i < COUNT_OF(twos); i++) {
            __builtin_prefetch(bytes + BLOCK + i * CACHE_LINE);
            add_bits(&digits[0], (const lane *)bytes + 2 * i, &twos[i]);
            if (i % 2 == 1) add_bits(&digits[1], &twos[i - 1], &fours[i / 2]);
            if (i % 4 == 3) add_bits(&digits[2], &fours[i / 2 - 1], &eights[i / 4]);
        }
        add_bits(&digits[3], eights, &sixteens);
        total += count_lane(&sixteens);
    }
#pragma GCC unroll 4
    for (size_t i = COUNT_OF(digits); i--;) total = 2 * total + count_lane(&digits[i]);
    return total + count_by_words(bytes, size);
}

#ifdef __x86_64__
/* The fixed length lets the compiler use the instruction that counts the bits of a whole vector. */
__attribute__((target("avx512vpopcntdq,popcnt"))) static uint64_t count_by_vectors(const uint8_t *bytes, size_t size)
{
    uint64_t total = 0;

    for (; size >= STRIPE; bytes += STRIPE, size -= STRIPE) total += count_by_words(bytes, STRIPE);
    return total + count_by_words(bytes, size);
}
#endif

static uint64_t count_ones(const uint8_t *bytes, size_t size)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vpopcntdq")) return count_by_vectors(bytes, size);
#endif
    return count_by_adders(bytes, size);
}

uint64_t bitmap_count(struct bytes bitmap, struct bit_range range)
{
    const uint8_t *first = (const uint8_t *)bitmap.data + range.first / 8;
    const uint8_t *last = (const uint8_t *)bitmap.data + (range.end - 1) / 8;
    unsigned before = *first >> (8 - range.first % 8), after = *last & 0x7f >> (range.end - 1) % 8;

    return count_ones(first, (size_t)(last + 1 - first)) - __builtin_popcount(before << 8 | after);
}

/* The first byte from `at` on that is not `filler`, or `end`. */
static size_t skip_bytes(const uint8_t *bytes, size_t at, size_t end, uint8_t filler)
{
    static const uint8_t fillers[][BLOCK] = {{0}, {[0 ... BLOCK - 1] = 0xff}};

    /* memcmp has the widest loads that the processor offers. */
    for (size_t step = BLOCK; step >= CACHE_LINE; step /= 8)
        while (end - at >= step && memcmp(bytes + at, fillers[filler & 1], step) == 0) at += step;
    while (at < end && bytes[at] == filler) at++;
    return at;
}

uint64_t bitmap_find(struct bytes bitmap, struct bit_range range, bool value)
{
    const uint8_t *bytes = (const uint8_t *)bitmap.data;
    size_t at = range.first / 8, end = (range.end + 7) / 8;
    uint8_t filler = value ? 0 : 0xff;
    unsigned matches = (bytes[at] ^ filler) & 0xff >> range.first % 8;

    if (!matches) {
        at = skip_bytes(bytes, at + 1, end, filler);
        if (at == end) return range.end;
        matches = bytes[at] ^ filler;
    }
    return MIN(8 * at + __builtin_clz(matches << 24), range.end);
}

struct block {
    size_t offset, lanes;
    lane *result;
    _Alignas(CACHE_LINE) lane repeated[BLOCK / sizeof(lane)]; /* For BIT_ONE: the bits seen more than once. */
    lane padded[BLOCK / sizeof(lane)];
};

/* The block's part of a source. If the source ends there, it is copied to `spare` and followed by zeros. */
static const lane *source_part(const struct block *block, struct bytes source, lane *spare)
{
    size_t available = source.size > block->offset ? source.size - block->offset : 0;
    size_t size = block->lanes * sizeof(lane);
    if (available >= size) return (const lane *)(source.data + block->offset);

    if (available) memcpy(spare, source.data + block->offset, available);
    memset((char *)spare + available, 0, size - available);
    return spare;
}

#define FOR_EACH_LANE(index) _Pragma("GCC unroll 4") for (size_t index = 0; (index) < lanes; (index)++)

VECTORIZED static const lane *fold(struct block *block, enum bit_operation operation, const lane *so_far,
                                   struct bytes bitmap)
{
    const lane *source = source_part(block, bitmap, block->padded);
    lane *result = block->result, *repeated = block->repeated;
    size_t lanes = block->lanes;

    switch (operation) {
    case BIT_AND:
    case BIT_ANDOR: FOR_EACH_LANE(i) result[i] = so_far[i] & source[i]; break;
    case BIT_OR: FOR_EACH_LANE(i) result[i] = so_far[i] | source[i]; break;
    case BIT_XOR: FOR_EACH_LANE(i) result[i] = so_far[i] ^ source[i]; break;
    case BIT_NOT: FOR_EACH_LANE(i) result[i] = ~so_far[i]; break;
    case BIT_DIFF: FOR_EACH_LANE(i) result[i] = ~so_far[i] & source[i]; break;
    case BIT_DIFF1: FOR_EACH_LANE(i) result[i] = so_far[i] & ~source[i]; break;
    case BIT_ONE:
        FOR_EACH_LANE(i)
        {
            lane seen = so_far[i] | source[i], again = repeated[i] | (so_far[i] & source[i]);
            repeated[i] = again;
            result[i] = seen & ~again;
        }
        break;
    }
    return result;
}

/* The first source comes last, because some operations set it against the union of the others. */
static void combine_block(struct block *block, enum bit_operation operation, const struct bytes *sources, size_t count)
{
    bool unites_others = operation == BIT_DIFF || operation == BIT_DIFF1 || operation == BIT_ANDOR;
    const lane *so_far = source_part(block, sources[count - 1], block->result);

    if (operation == BIT_ONE) memset(block->repeated, 0, block->lanes * sizeof(lane));
    for (size_t i = 1; i + 1 < count; i++)
        if (sources[i].size > block->offset)
            so_far = fold(block, unites_others ? BIT_OR : operation, so_far, sources[i]);
    /* A lone source is its own union. */
    fold(block, count == 1 && operation != BIT_NOT ? BIT_OR : operation, so_far, sources[0]);
}

void bitmap_combine(char *result, size_t size, enum bit_operation operation, const struct bytes *sources, size_t count)
{
    struct block block;
    lane last;

    /* An intersection has nothing beyond its shortest source. */
    size_t computed = size;
    for (size_t i = 0; operation == BIT_AND && i < count; i++) computed = MIN(computed, sources[i].size);
    memset(result + computed, 0, size - computed);

    for (block.offset = 0; block.offset < computed; block.offset += block.lanes * sizeof(lane)) {
        size_t left = computed - block.offset;
        block.lanes = MAX(MIN(left, BLOCK) / sizeof(lane), 1);
        block.result = left < sizeof(lane) ? &last : (lane *)(result + block.offset);
        combine_block(&block, operation, sources, count);
        if (left < sizeof(lane)) memcpy(result + block.offset, &last, left);
    }
}

/* How many bits of the field's last byte follow the field. */
static unsigned trailing_bits(struct bit_field field) { return -(field.offset + field.width) % 8; }

int64_t bit_field_get(struct bytes bitmap, struct bit_field field)
{
    size_t first = bit_field_first_byte(field);
    __uint128_t window = 0;

    for (size_t i = first; i < first + bit_field_size(field); i++)
        window = window << 8 | (i < bitmap.size ? (uint8_t)bitmap.data[i] : 0);
    return bit_field_wrap(field, (uint64_t)(window >> trailing_bits(field)));
}

void bit_field_set(char *bytes, struct bit_field field, int64_t value)
{
    __uint128_t mask = (((__uint128_t)1 << field.width) - 1) << trailing_bits(field);
    __uint128_t bits = (__uint128_t)(uint64_t)value << trailing_bits(field) & mask;

    for (size_t i = bit_field_size(field); i--; mask >>= 8, bits >>= 8) bytes[i] = (char)((bytes[i] & ~mask) | bits);
}
