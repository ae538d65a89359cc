#include "server/persist/listpack.h"

/* An element's first byte. The short forms keep a part of their value or size in it. */
enum { STRING_6 = 0x80, INTEGER_13 = 0xc0, STRING_12 = 0xe0, STRING_32 = 0xf0, INTEGER_16 = 0xf1, INTEGER_64 = 0xf4 };
enum { COUNT_UNKNOWN = UINT16_MAX };

static const uint8_t integer_sizes[] = {2, 3, 4, 8}; /* From INTEGER_16 on. */

char *listpack_put_header(char *to, size_t size, size_t count)
{
    return rdb_put_fixed(rdb_put_fixed(to, LISTPACK_HEADER_SIZE + size, 4), MIN(count, COUNT_UNKNOWN), 2);
}

/* Seven bits to a byte, but beyond the first byte the largest size that would fit takes one more. */
static size_t back_size_bytes(size_t size)
{
    if (size < 1 << 7) return 1;
    return 2 + (size >= (1 << 14) - 1) + (size >= (1 << 21) - 1) + (size >= (1 << 28) - 1);
}

static char *put_back_size(char *to, size_t size)
{
    size_t left = back_size_bytes(size) - 1;

    *to++ = (char)(size >> 7 * left);
    while (left--) *to++ = (char)(size >> 7 * left | 128);
    return to;
}

char *listpack_put_integer(char *to, int64_t value)
{
    int bits = 64 - __builtin_clrsbll(value);
    char *end = to + 1;

    if (value >= 0 && value < STRING_6) {
        *to = (char)value;
    } else if (bits <= 13) {
        *to = (char)(INTEGER_13 | (value >> 8 & 31));
        *end++ = (char)value;
    } else {
        int form = (bits > 16) + (bits > 24) + (bits > 32);
        *to = (char)(INTEGER_16 + form);
        end = rdb_put_fixed(end, (uint64_t)value, integer_sizes[form]);
    }
    return put_back_size(end, (size_t)(end - to));
}

static size_t string_head_size(size_t size) { return size < 1 << 6 ? 1 : size < 1 << 12 ? 2 : 5; }

char *listpack_put_string_head(char *to, size_t size)
{
    switch (string_head_size(size)) {
    case 1: return rdb_put_fixed(to, STRING_6 | size, 1);
    case 2: return rdb_put_fixed(rdb_put_fixed(to, STRING_12 | size >> 8, 1), size, 1);
    default: return rdb_put_fixed(rdb_put_fixed(to, STRING_32, 1), size, 4);
    }
}

char *listpack_put_string_tail(char *to, size_t size) { return put_back_size(to, string_head_size(size) + size); }
