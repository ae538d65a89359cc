#include "net/real.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/decimal.h"
#include "net/memory.h"
#include "net/number.h"

/* The nearest double to a quotient of positive integers. */
static double divide_exactly(uint64_t dividend, uint64_t divisor)
{
    if (dividend <= (uint64_t)1 << 53) return (double)dividend / (double)divisor; /* Both convert without loss. */

    int dividend_shift = __builtin_clzll(dividend) + 63, divisor_shift = __builtin_clzll(divisor);
    __uint128_t scaled = (__uint128_t)dividend << dividend_shift;
    uint64_t quotient = (uint64_t)(scaled / (divisor << divisor_shift));
    /* The last bit is far below those that a double keeps, and only has to tell a tie from a near tie. */
    quotient |= (__uint128_t)quotient * (divisor << divisor_shift) != scaled;
    return ldexp((double)quotient, divisor_shift - dividend_shift);
}

/* Reads the usual form, such as -12.5, with at most 19 digits. Anything else is left to strtod. */
static bool read_plain_decimal(struct bytes text, double *value)
{
    enum { DIGITS_MAX = 19 };
    bool negative = text.size && text.data[0] == '-', after_point = false;
    uint64_t digits = 0, divisor = 1;
    size_t digit_count = 0;

    for (size_t i = negative; i < text.size; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');
        if (LIKELY(digit <= 9 && digit_count++ < DIGITS_MAX)) {
            digits = digits * 10 + digit;
            if (after_point) divisor *= 10;
        } else if (text.data[i] == '.' && !after_point) {
            after_point = true;
        } else {
            return false;
        }
    }
    double magnitude = after_point ? divide_exactly(digits, divisor) : (double)digits;
    *value = negative ? -magnitude : magnitude;
    return digit_count > 0;
}

static bool starts_well(struct bytes text) { return text.size && !isspace((unsigned char)text.data[0]); }

static bool is_representable(long double value, int error)
{
    return !isnan(value) && !(error == ERANGE && (isinf(value) || value == 0));
}

static bool read_any_double(struct bytes text, bool is_strict, double *value)
{
    char on_stack[128], *copy = text.size < sizeof on_stack ? on_stack : mem_alloc(text.size + 1), *end;

    *bytes_copy(copy, text) = '\0';
    errno = 0;
    *value = strtod(copy, &end);
    bool is_valid = is_strict ? starts_well(text) && end == copy + text.size && is_representable(*value, errno)
                              : !*end && !isnan(*value);
    if (copy != on_stack) mem_free(copy);
    return is_valid;
}

bool bytes_to_double(struct bytes text, double *value)
{
    return read_plain_decimal(text, value) || read_any_double(text, true, value);
}

bool bytes_to_double_loosely(struct bytes text, double *value)
{
    return read_plain_decimal(text, value) || read_any_double(text, false, value);
}

bool bytes_to_long_double(struct bytes text, long double *value)
{
    char copy[LONG_DOUBLE_TEXT_MAX], *end;

    if (!starts_well(text) || text.size >= sizeof copy) return false;
    *bytes_copy(copy, text) = '\0';
    errno = 0;
    *value = strtold(copy, &end);
    return end == copy + text.size && is_representable(*value, errno);
}

static char *write_zeros(char *to, int count) { return (char *)memset(to, '0', (size_t)count) + count; }

/* Puts a point after the first `whole` digits, if any follow. */
static char *write_with_point(char *to, struct bytes digits, size_t whole)
{
    to = mempcpy(to, digits.data, whole);
    if (whole < digits.size) *to++ = '.';
    return mempcpy(to, digits.data + whole, digits.size - whole);
}

/* The limits between the layouts are Redis's. */
static char *write_decimal(char *to, struct decimal decimal)
{
    struct bytes digits = I64_BYTES((int64_t)decimal.digits);
    int whole = (int)digits.size + decimal.exponent, magnitude = whole - 1;

    if (decimal.exponent >= 0 && decimal.exponent < 8)
        return write_zeros(mempcpy(to, digits.data, digits.size), decimal.exponent);
    if (decimal.exponent < 0 && (decimal.exponent > -7 || abs(magnitude) < 4)) {
        if (whole > 0) return write_with_point(to, digits, (size_t)whole);
        return mempcpy(write_zeros(bytes_copy(to, BYTES("0.")), -whole), digits.data, digits.size);
    }
    to = bytes_copy(write_with_point(to, digits, 1), magnitude < 0 ? BYTES("e-") : BYTES("e+"));
    return write_i64(to, abs(magnitude));
}

char *write_double(char *to, double value)
{
    if (isnan(value)) return bytes_copy(to, BYTES("nan"));
    if (signbit(value)) *to++ = '-';
    value = fabs(value);
    if (value <= 0x1p62 && value == (double)(int64_t)value) return write_i64(to, (int64_t)value);
    return isinf(value) ? bytes_copy(to, BYTES("inf")) : write_decimal(to, decimal_of(value));
}

char *write_long_double(char *to, long double value)
{
    char *end = to + snprintf(to, LONG_DOUBLE_TEXT_MAX, "%.17Lf", value);

    if (!isfinite(value)) return end;
    while (end[-1] == '0') end--;
    if (end[-1] == '.') end--;
    return bytes_equal((struct bytes){to, (size_t)(end - to)}, BYTES("-0")) ? bytes_copy(to, BYTES("0")) : end;
}
