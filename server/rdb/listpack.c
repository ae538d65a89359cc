#include "server/rdb/listpack.h"

#include "net/varint.h"

/* An element's first byte. The short forms keep a part of their value or size in it. */
enum { STRING_6 = 0x80, INTEGER_13 = 0xc0, STRING_12 = 0xe0, STRING_32 = 0xf0, INTEGER_16 = 0xf1, INTEGER_64 = 0xf4 };
enum { COUNT_UNKNOWN = UINT16_MAX };

static const uint8_t integer_sizes[] = {2, 3, 4, 8}; /* From INTEGER_16 on. */

char *listpack_put_header(char *to, size_t size, size_t count)
{
    return rdb_put_fixed(rdb_put_fixed(to, LISTPACK_HEADER_SIZE + size, 4), MIN(count, COUNT_UNKNOWN), 2);
}

static char *put_back_size(char *to, size_t size)
{
    size_t left = varint_size(size) - 1;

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

bool listpack_open(struct listpack_reader *reader, struct bytes listpack)
{
    struct bytes rest = listpack;
    uint64_t size, count;

    if (!rdb_read_fixed(&rest, 4, &size) || !rdb_read_fixed(&rest, 2, &count)) return false;
    if (size != listpack.size || !rest.size || (uint8_t)rest.data[rest.size - 1] != LISTPACK_END) return false;
    *reader = (struct listpack_reader){.rest = bytes_slice(rest, 0, rest.size - 1), .stated_count = count};
    return true;
}

static bool read_content(struct bytes *input, struct listpack_element *element)
{
    uint8_t first, second;
    uint64_t size;

    if (!rdb_read_byte(input, &first)) return false;
    *element = (struct listpack_element){.integer = first};
    if (first < STRING_6) return true;
    if (first < INTEGER_13) return rdb_read_bytes(input, first - STRING_6, &element->string);
    if (first == STRING_32) return rdb_read_fixed(input, 4, &size) && rdb_read_bytes(input, size, &element->string);
    if (first > STRING_32)
        return first <= INTEGER_64 && rdb_read_signed(input, integer_sizes[first - INTEGER_16], &element->integer);

    if (!rdb_read_byte(input, &second)) return false;
    if (first >= STRING_12) return rdb_read_bytes(input, (first - STRING_12) << 8 | second, &element->string);
    element->integer = ((first - INTEGER_13) << 8 | second) - (first & 16 ? 1 << 13 : 0);
    return true;
}

static bool read_back_size(struct bytes *input, size_t size)
{
    char expected[VARINT_MAX_SIZE];
    struct bytes found;
    uint8_t byte;

    if (LIKELY(size < 1 << 7)) return rdb_read_byte(input, &byte) && byte == size;

    size_t width = (size_t)(put_back_size(expected, size) - expected);
    /* Redis 7.0 gives one more byte, a leading zero, to a size that fills its bytes exactly. */
    if (size + 1 == (size_t)1 << 7 * width && input->size && !input->data[0]) {
        rdb_skip_bytes(input, 1);
        expected[0] |= (char)128;
    }
    return rdb_read_bytes(input, width, &found) && bytes_equal(found, (struct bytes){expected, width});
}

bool listpack_next(struct listpack_reader *reader, struct listpack_element *element)
{
    struct bytes rest = reader->rest;

    if (!read_content(&rest, element) || !read_back_size(&rest, reader->rest.size - rest.size)) return false;
    reader->rest = rest;
    reader->count++;
    return true;
}

bool listpack_is_done(const struct listpack_reader *reader)
{
    return !reader->rest.size && (reader->stated_count == COUNT_UNKNOWN || reader->stated_count == reader->count);
}
