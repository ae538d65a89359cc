/* This is Grisu2, from Loitsch, "Printing Floating-Point Numbers Quickly and Accurately with Integers" (2010). */
#include "net/decimal.h"

#include <float.h>

#include "net/bytes.h"

/* significand * 2^exponent */
struct binary {
    uint64_t significand;
    int exponent;
};

enum {
    FRACTION_BITS = DBL_MANT_DIG - 1,
    LEAST_EXPONENT = DBL_MIN_EXP - DBL_MANT_DIG,
    FIRST_POWER = -348,
    POWER_STEP = 8,
    /* Scaling aims just above this exponent, which leaves four bits free for multiplying a fraction by ten. */
    SCALED_EXPONENT_MIN = -60,
};

/* The leading 64 bits, rounded, of 10^FIRST_POWER, 10^(FIRST_POWER + POWER_STEP) and so on. */
static const uint64_t power_significands[] = {
    0xfa8fd5a0081c0288, 0xbaaee17fa23ebf76, 0x8b16fb203055ac76, 0xcf42894a5dce35ea, 0x9a6bb0aa55653b2d,
    0xe61acf033d1a45df, 0xab70fe17c79ac6ca, 0xff77b1fcbebcdc4f, 0xbe5691ef416bd60c, 0x8dd01fad907ffc3c,
    0xd3515c2831559a83, 0x9d71ac8fada6c9b5, 0xea9c227723ee8bcb, 0xaecc49914078536d, 0x823c12795db6ce57,
    0xc21094364dfb5637, 0x9096ea6f3848984f, 0xd77485cb25823ac7, 0xa086cfcd97bf97f4, 0xef340a98172aace5,
    0xb23867fb2a35b28e, 0x84c8d4dfd2c63f3b, 0xc5dd44271ad3cdba, 0x936b9fcebb25c996, 0xdbac6c247d62a584,
    0xa3ab66580d5fdaf6, 0xf3e2f893dec3f126, 0xb5b5ada8aaff80b8, 0x87625f056c7c4a8b, 0xc9bcff6034c13053,
    0x964e858c91ba2655, 0xdff9772470297ebd, 0xa6dfbd9fb8e5b88f, 0xf8a95fcf88747d94, 0xb94470938fa89bcf,
    0x8a08f0f8bf0f156b, 0xcdb02555653131b6, 0x993fe2c6d07b7fac, 0xe45c10c42a2b3b06, 0xaa242499697392d3,
    0xfd87b5f28300ca0e, 0xbce5086492111aeb, 0x8cbccc096f5088cc, 0xd1b71758e219652c, 0x9c40000000000000,
    0xe8d4a51000000000, 0xad78ebc5ac620000, 0x813f3978f8940984, 0xc097ce7bc90715b3, 0x8f7e32ce7bea5c70,
    0xd5d238a4abe98068, 0x9f4f2726179a2245, 0xed63a231d4c4fb27, 0xb0de65388cc8ada8, 0x83c7088e1aab65db,
    0xc45d1df942711d9a, 0x924d692ca61be758, 0xda01ee641a708dea, 0xa26da3999aef774a, 0xf209787bb47d6b85,
    0xb454e4a179dd1877, 0x865b86925b9bc5c2, 0xc83553c5c8965d3d, 0x952ab45cfa97a0b3, 0xde469fbd99a05fe3,
    0xa59bc234db398c25, 0xf6c69a72a3989f5c, 0xb7dcbf5354e9bece, 0x88fcf317f22241e2, 0xcc20ce9bd35c78a5,
    0x98165af37b2153df, 0xe2a0b5dc971f303a, 0xa8d9d1535ce3b396, 0xfb9b7cd9a4a7443c, 0xbb764c4ca7a44410,
    0x8bab8eefb6409c1a, 0xd01fef10a657842c, 0x9b10a4e5e9913129, 0xe7109bfba19c0c9d, 0xac2820d9623bf429,
    0x80444b5e7aa7cf85, 0xbf21e44003acdd2d, 0x8e679c2f5e44ff8f, 0xd433179d9c8cb841, 0x9e19db92b4e31ba9,
    0xeb96bf6ebadf77d9, 0xaf87023b9bf0ee6b,
};

static struct binary power_of_ten(int power)
{
    int leading_bit = power * 217706 >> 16; /* 217706 / 2^16 is log2(10). */
    return (struct binary){power_significands[(power - FIRST_POWER) / POWER_STEP], leading_bit - 63};
}

/* The least power in the table that brings a number of this exponent to SCALED_EXPONENT_MIN or above. */
static int scaling_power(int exponent)
{
    int least = ((SCALED_EXPONENT_MIN - 1 - exponent) * 78913 + (1 << 18) - 1) >> 18; /* 78913 / 2^18 is log10(2). */
    return FIRST_POWER + roundup(least - FIRST_POWER, POWER_STEP);
}

static uint64_t multiply_rounded(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)(product >> 64) + ((uint64_t)product >> 63);
}

/* The numbers that read back as the value, as distances below the greatest of them, in any one unit. */
struct interval {
    uint64_t width, to_value;
};

/* `digits` lies `gap` below the top of the interval. Lowers it, `step` at a time, while that brings it nearer. */
static uint64_t approach_value(uint64_t digits, uint64_t gap, uint64_t step, struct interval interval)
{
    while (gap < interval.to_value && interval.width - gap >= step &&
           (gap + step < interval.to_value || interval.to_value - gap > gap + step - interval.to_value)) {
        digits--;
        gap += step;
    }
    return digits;
}

/* Cuts `top`, which has `point` binary places, to the fewest decimal digits that stay inside the interval. */
static struct decimal shorten(uint64_t top, int point, struct interval interval)
{
    uint64_t one = (uint64_t)1 << point, gap = top & (one - 1), step = one;
    struct decimal decimal = {top >> point, 0};

    while (decimal.digits >= 10 && gap + decimal.digits % 10 * step <= interval.width) {
        gap += decimal.digits % 10 * step;
        step *= 10;
        decimal = (struct decimal){decimal.digits / 10, decimal.exponent + 1};
    }
    for (bool is_inside = gap <= interval.width; !is_inside; is_inside = gap < interval.width) {
        gap *= 10;
        interval = (struct interval){interval.width * 10, interval.to_value * 10};
        decimal = (struct decimal){decimal.digits * 10 + (gap >> point), decimal.exponent - 1};
        gap &= one - 1;
    }
    decimal.digits = approach_value(decimal.digits, gap, step, interval);
    return decimal;
}

struct decimal decimal_of(double value)
{
    uint64_t bits = load_u64(&value), hidden_bit = (uint64_t)1 << FRACTION_BITS, fraction = bits % hidden_bit;
    int biased_exponent = (int)(bits >> FRACTION_BITS);
    struct binary exact = {fraction, LEAST_EXPONENT};
    if (biased_exponent) exact = (struct binary){fraction + hidden_bit, LEAST_EXPONENT + biased_exponent - 1};

    /* The interval reaches halfway to each neighbour. Below a power of two, the neighbour is half as far. */
    int shift = __builtin_clzll(exact.significand);
    uint64_t middle = exact.significand << shift, half = (uint64_t)1 << (shift - 1);
    int power = scaling_power(exact.exponent - shift);
    struct binary scale = power_of_ten(power);

    /* Each end moves in by one, the most that scaling can err by. */
    uint64_t top = multiply_rounded(middle + half, scale.significand) - 1;
    uint64_t bottom = multiply_rounded(middle - (fraction ? half : half / 2), scale.significand) + 1;
    struct interval interval = {top - bottom, top - multiply_rounded(middle, scale.significand)};

    struct decimal decimal = shorten(top, -(exact.exponent - shift + scale.exponent + 64), interval);
    decimal.exponent -= power;
    return decimal;
}
