#include <criterion/criterion.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/random.h"
#include "net/real.h"

static const char *printed(double value)
{
    static char text[DOUBLE_TEXT_MAX + 1];
    *write_double(text, value) = '\0';
    return text;
}

Test(real, prints_as_redis_does)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {0.0, "0"},
        {-0.0, "-0"},
        {INFINITY, "inf"},
        {-INFINITY, "-inf"},
        {NAN, "nan"},
        {0.1, "0.1"},
        {-2.5, "-2.5"},
        {0.000001, "0.000001"},
        {1e-7, "1e-7"},
        {0.0000015, "1.5e-6"},
        {0.00012345, "1.2345e-4"},
        {0.0012345678, "0.0012345678"},
        {1234.5678901234567, "1234.5678901234567"},
        {12345678.12345678, "1.234567812345678e+7"},
        {123456789012345.6, "123456789012345.6"},
        {4697.24955, "4697.2495500000005"},
        {1e17, "100000000000000000"},
        {0x1p62, "4611686018427387904"},
        {0x1p62 + 1024, "4611686018427389000"},
        {5e18, "5e+18"},
        {1e21, "1e+21"},
        {1e23, "99999999999999990000000"},
        {1.2345678901234568e23, "123456789012345690000000"},
        {1.2345678901234568e24, "1.2345678901234568e+24"},
        {DBL_TRUE_MIN, "5e-324"},
        {DBL_MAX, "1.7976931348623157e+308"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) cr_expect_str_eq(printed(cases[i].value), cases[i].text);
}

Test(real, every_printed_double_reads_back)
{
    uint64_t seed = 1;

    for (int i = 0; i < 100000; i++) {
        double value = ldexp(1, i % 2098 - 1074), read;
        if (i >= 2098) memcpy(&value, &(uint64_t){random_next(&seed)}, sizeof value);
        if (isnan(value)) continue;
        if (!bytes_to_double(DOUBLE_BYTES(value), &read) || read != value) cr_assert_fail("%a", value);
    }
}

Test(real, reads_plain_decimals_as_strtod_does)
{
    uint64_t seed = 2;

    for (int i = 0; i < 100000; i++) {
        char text[32] = "-";
        size_t size = 3 + random_next(&seed) % 20;
        double read;

        for (size_t at = (size_t)i % 2; at < size; at++) text[at] = (char)('0' + random_next(&seed) % 10);
        text[1 + random_next(&seed) % (size - 1)] = '.';
        if (!bytes_to_double(bytes_of(text), &read) || read != strtod(text, NULL)) cr_assert_fail("%s", text);
    }
}

Test(real, rounds_a_tie_to_even_and_a_near_tie_away)
{
    double read;

    cr_assert(bytes_to_double(BYTES("9007199254740993.000"), &read) && read == 9007199254740992.0);
    cr_assert(bytes_to_double(BYTES("9007199254740993.001"), &read) && read == 9007199254740994.0);
}

Test(real, reads_any_length)
{
    char text[6000];
    double read;

    memset(text, '1', sizeof text);
    text[0] = '.';
    cr_assert(bytes_to_double((struct bytes){text, sizeof text}, &read) && read == 1.0 / 9);
}

Test(real, refuses_what_is_no_number)
{
    static const char *const texts[] = {".", "-", "1e", "1.2.3", "--1", "1 ", "nan", "infinit", "1_0"};
    double read;

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        cr_expect_not(bytes_to_double(bytes_of(texts[i]), &read), "%s", texts[i]);
        cr_expect_not(bytes_to_double_loosely(bytes_of(texts[i]), &read), "%s", texts[i]);
    }
}

Test(real, only_a_loose_reading_takes_space_overflow_and_nothing)
{
    const struct bytes texts[] = {BYTES(""), BYTES(" 1"), BYTES("1\0x"), BYTES("1e400"), BYTES("1e-400")};
    const double values[] = {0, 1, 1, INFINITY, 0};
    double read;

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        cr_expect_not(bytes_to_double(texts[i], &read), "%s", texts[i].data);
        cr_expect(bytes_to_double_loosely(texts[i], &read) && read == values[i], "%s", texts[i].data);
    }
}
