/* numbers.h: Lua 5.1's numbers, which are all doubles, to and from text and integers. */
#pragma once

#include "net/base.h"

enum { NUMBER_TEXT_MAX = 32, NUMBER_DIGITS = 14 };

/* Writes as "%.14g" does, unterminated, and returns the end. */
char *number_write(char *to, double number);

/* strtod, with a short cut for whole numbers. */
double number_scan(const char *text, char **end);

/* Whether terminated text is one number, with nothing but space around it. */
bool number_parse(const char *text, double *number);

/* Drops the fraction. What does not fit gives INT64_MIN, as the unchecked cast in 5.1 does on x86-64. */
static inline int64_t number_to_i64(double number)
{
    return number >= -0x1p63 && number < 0x1p63 ? (int64_t)number : INT64_MIN;
}

/* The bits of a negative number, or the value of one below 2^64. */
static inline uint64_t number_to_u64(double number)
{
    if (number >= 0x1p63) return number < 0x1p64 ? (uint64_t)number : 0;
    return (uint64_t)number_to_i64(number);
}

static inline bool number_is_i64(double number) { return (double)number_to_i64(number) == number; }
