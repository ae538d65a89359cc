#include "net/real.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/number.h"

static bool terminate(struct bytes text, char copy[static LONG_DOUBLE_TEXT_MAX])
{
    if (!text.size || text.size >= LONG_DOUBLE_TEXT_MAX || isspace((unsigned char)text.data[0])) return false;
    *bytes_copy(copy, text) = '\0';
    errno = 0;
    return true;
}

static bool is_representable(long double value)
{
    return !isnan(value) && !(errno == ERANGE && (isinf(value) || value == 0));
}

bool bytes_to_double(struct bytes text, double *value)
{
    char copy[LONG_DOUBLE_TEXT_MAX], *end;
    int64_t integer;

    if (bytes_to_i64(text, &integer)) {
        *value = (double)integer;
        return true;
    }
    if (!terminate(text, copy)) return false;
    *value = strtod(copy, &end);
    return end == copy + text.size && is_representable(*value);
}

bool bytes_to_long_double(struct bytes text, long double *value)
{
    char copy[LONG_DOUBLE_TEXT_MAX], *end;

    if (!terminate(text, copy)) return false;
    *value = strtold(copy, &end);
    return end == copy + text.size && is_representable(*value);
}

char *write_double(char *to, double value)
{
    if (value != 0 && fabs(value) <= 0x1p62 && value == trunc(value)) return write_i64(to, (int64_t)value);
    for (int digits = 15;; digits++) {
        int size = snprintf(to, DOUBLE_TEXT_MAX, "%.*g", digits, value);
        if (digits == 17 || strtod(to, NULL) == value) return to + size;
    }
}

char *write_long_double(char *to, long double value)
{
    char *end = to + snprintf(to, LONG_DOUBLE_TEXT_MAX, "%.17Lf", value);

    if (!isfinite(value)) return end;
    while (end[-1] == '0') end--;
    if (end[-1] == '.') end--;
    return bytes_equal((struct bytes){to, (size_t)(end - to)}, BYTES("-0")) ? bytes_copy(to, BYTES("0")) : end;
}
