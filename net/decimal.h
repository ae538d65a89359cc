/* decimal.h: the decimal digits of a double. */
#pragma once

#include "net/base.h"

/* digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int exponent;
};

/* Digits that read back as `value`, which must be positive and finite. They are the fewest possible for all but about
 * one double in a thousand, and for those too they are the ones that Redis prints. */
struct decimal decimal_of(double value);
