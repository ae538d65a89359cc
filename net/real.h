/* real.h: floating-point numbers to and from text, as Redis reads and prints them. */
#pragma once

#include "net/bytes.h"

enum { DOUBLE_TEXT_MAX = 32, LONG_DOUBLE_TEXT_MAX = 5 * 1024 };

/* Accept "inf", but not NaN, surrounding space, or a value that overflows or underflows to zero. */
bool bytes_to_double(struct bytes text, double *value);
bool bytes_to_long_double(struct bytes text, long double *value);

/* As Redis reads the ends of a range: whatever strtod takes up to a zero byte, even nothing, but not NaN. */
bool bytes_to_double_loosely(struct bytes text, double *value);

/* Writes a short text that reads back as `value`, such as 0.00001, 1e-7 or -0, unterminated, and returns its end. */
char *write_double(char *to, double value);

/* Writes as INCRBYFLOAT does: no exponent, at most 17 decimals, no trailing zeros. */
char *write_long_double(char *to, long double value);

static inline struct bytes double_to_bytes(char *storage, double value)
{
    return (struct bytes){storage, (size_t)(write_double(storage, value) - storage)};
}

/* The text of a double, valid until the end of the enclosing block. */
#define DOUBLE_BYTES(value) double_to_bytes((char[DOUBLE_TEXT_MAX]){0}, value)
