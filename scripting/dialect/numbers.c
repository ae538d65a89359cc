#include "scripting/dialect/numbers.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/number.h"

enum { EXACT_DIGITS = 15 }; /* Every integer this long is a double. */

char *number_write(char *to, double number)
{
    bool negative_zero = number == 0 && signbit(number);

    if (fabs(number) < 1e14 && number_is_i64(number) && !negative_zero) return write_i64(to, (int64_t)number);
    return to + snprintf(to, NUMBER_TEXT_MAX, "%.*g", NUMBER_DIGITS, number);
}

double number_scan(const char *text, char **end)
{
    const char *digits = text + (*text == '-'), *at = digits;
    int64_t whole = 0;

    for (; *at >= '0' && *at <= '9' && at - digits < EXACT_DIGITS; at++) whole = whole * 10 + (*at - '0');
    if (at == digits || *at == '.' || isalnum((unsigned char)*at)) return strtod(text, end);
    *end = (char *)at;
    return *text == '-' ? -(double)whole : (double)whole;
}

bool number_parse(const char *text, double *number)
{
    char *end;

    *number = number_scan(text, &end);
    if (end == text) return false;
    while (*end && isspace((unsigned char)*end)) end++;
    return !*end;
}
