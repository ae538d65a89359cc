#include "net/number.h"

bool bytes_to_u64(struct bytes text, uint64_t *value)
{
    uint64_t sum = 0;

    if (!text.size || text.size > INTEGER_TEXT_MAX || (text.data[0] == '0' && text.size > 1)) return false;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');
        if (digit > 9) return false;
        /* Nineteen digits always fit. */
        if (UNLIKELY(i == 19) && sum > (UINT64_MAX - digit) / 10) return false;
        sum = sum * 10 + digit;
    }
    *value = sum;
    return true;
}

bool bytes_to_i64(struct bytes text, int64_t *value)
{
    bool negative = text.size && text.data[0] == '-';
    uint64_t magnitude;

    if (!bytes_to_u64(bytes_slice(text, negative, text.size), &magnitude)) return false;
    if (magnitude - negative > INT64_MAX) return false; /* Wraps for "-0". */
    *value = (int64_t)(negative ? -magnitude : magnitude);
    return true;
}

static size_t digit_count(uint64_t value)
{
    static const uint64_t powers[] = {0,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                      1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
    size_t estimate = (size_t)(64 - __builtin_clzll(value | 1)) * 1233 >> 12; /* 1233 / 4096 is log10(2). */
    return estimate + (value >= powers[estimate]);
}

char *write_u64(char *to, uint64_t value)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324252627282930313233343536373839"
                                "40414243444546474849505152535455565758596061626364656667686970717273747576777879"
                                "8081828384858687888990919293949596979899";
    char *end = to + digit_count(value), *at = end;

    for (; value >= 100; value /= 100) memcpy(at -= 2, pairs + 2 * (value % 100), 2);
    if (value >= 10)
        memcpy(at - 2, pairs + 2 * value, 2);
    else
        at[-1] = (char)('0' + value);
    return end;
}

char *write_i64(char *to, int64_t value)
{
    if (value >= 0) return write_u64(to, (uint64_t)value);
    *to = '-';
    return write_u64(to + 1, -(uint64_t)value);
}

void bytes_to_hex(char *to, struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        *to++ = "0123456789abcdef"[(uint8_t)bytes.data[i] >> 4];
        *to++ = "0123456789abcdef"[bytes.data[i] & 15];
    }
}
