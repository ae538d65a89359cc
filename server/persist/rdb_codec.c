#include "server/persist/rdb_codec.h"

#include <isa-l/crc64.h>
#include <limits.h>
#include <lzf.h>

#include "net/number.h"

/* The first byte of a length: two bits of form, and six of value or detail. */
enum { FORM_MASK = 0xc0, FORM_6_BITS = 0x00, FORM_14_BITS = 0x40, FORM_ENCODED = 0xc0 };
enum { LENGTH_32_BITS = 0x80, LENGTH_64_BITS = 0x81 };
enum { STRING_INT8 = FORM_ENCODED, STRING_INT16, STRING_INT32, STRING_LZF };

enum { VERSION_SIZE = 2, CHECKSUM_SIZE = 8 };
enum { LZF_RATIO_MAX = 88 }; /* Three bytes stand for at most 264. */

uint64_t rdb_checksum(uint64_t so_far, struct bytes bytes)
{
    return ~crc64_jones_refl(~so_far, (const unsigned char *)bytes.data, bytes.size);
}

static void write_big_endian(struct buffer *buffer, uint64_t value, size_t size)
{
    while (size--) buffer_append_char(buffer, (char)(value >> 8 * size));
}

static void write_little_endian(struct buffer *buffer, uint64_t value, size_t size)
{
    for (; size--; value >>= 8) buffer_append_char(buffer, (char)value);
}

static uint64_t big_endian(struct bytes bytes)
{
    uint64_t value = 0;

    for (size_t i = 0; i < bytes.size; i++) value = value << 8 | (uint8_t)bytes.data[i];
    return value;
}

static uint64_t little_endian(struct bytes bytes)
{
    uint64_t value = 0;

    for (size_t i = bytes.size; i--;) value = value << 8 | (uint8_t)bytes.data[i];
    return value;
}

void rdb_write_length(struct buffer *buffer, uint64_t length)
{
    if (length < 1 << 6) {
        write_big_endian(buffer, length, 1);
    } else if (length < 1 << 14) {
        write_big_endian(buffer, FORM_14_BITS << 8 | length, 2);
    } else {
        write_big_endian(buffer, length <= UINT32_MAX ? LENGTH_32_BITS : LENGTH_64_BITS, 1);
        write_big_endian(buffer, length, length <= UINT32_MAX ? 4 : 8);
    }
}

void rdb_write_string(struct buffer *buffer, struct bytes string)
{
    rdb_write_length(buffer, string.size);
    buffer_append(buffer, string);
}

void rdb_seal_payload(struct buffer *buffer)
{
    write_little_endian(buffer, RDB_VERSION_WRITTEN, VERSION_SIZE);
    write_little_endian(buffer, rdb_checksum(0, buffer_bytes(buffer)), CHECKSUM_SIZE);
}

bool rdb_open_payload(struct bytes payload, struct bytes *content, unsigned *version)
{
    if (payload.size < VERSION_SIZE + CHECKSUM_SIZE) return false;

    struct bytes summed = bytes_slice(payload, 0, payload.size - CHECKSUM_SIZE);
    uint64_t checksum = little_endian(bytes_slice(payload, summed.size, payload.size));
    *content = bytes_slice(summed, 0, summed.size - VERSION_SIZE);
    *version = (unsigned)little_endian(bytes_slice(summed, content->size, summed.size));

    /* A checksum of zero says that none was computed. */
    return (*version <= RDB_VERSION_NEWEST_REDIS || *version == RDB_VERSION_VALKEY) &&
           (!checksum || checksum == rdb_checksum(0, summed));
}

bool rdb_read_bytes(struct bytes *input, size_t size, struct bytes *bytes)
{
    if (size > input->size) return false;
    *bytes = bytes_slice(*input, 0, size);
    *input = bytes_slice(*input, size, input->size);
    return true;
}

bool rdb_read_byte(struct bytes *input, uint8_t *byte)
{
    struct bytes bytes;

    if (!rdb_read_bytes(input, 1, &bytes)) return false;
    *byte = (uint8_t)bytes.data[0];
    return true;
}

static bool read_length_after(struct bytes *input, uint8_t first, uint64_t *length)
{
    int form = first & FORM_MASK;
    bool is_short = form == FORM_6_BITS || form == FORM_14_BITS;
    size_t rest_size = is_short ? form == FORM_14_BITS : first == LENGTH_32_BITS ? 4 : 8;
    struct bytes rest;

    if ((!is_short && first > LENGTH_64_BITS) || !rdb_read_bytes(input, rest_size, &rest)) return false;
    *length = big_endian(rest) | (is_short ? (uint64_t)(first & ~FORM_MASK) << 8 * rest_size : 0);
    return true;
}

bool rdb_read_length(struct bytes *input, uint64_t *length)
{
    uint8_t first;

    return rdb_read_byte(input, &first) && read_length_after(input, first, length);
}

static bool decode_integer(struct bytes *input, size_t size, struct buffer *text)
{
    struct bytes bytes;
    size_t unused_bits = 64 - 8 * size;

    if (!rdb_read_bytes(input, size, &bytes)) return false;
    buffer_append(text, I64_BYTES((int64_t)(little_endian(bytes) << unused_bits) >> unused_bits));
    return true;
}

static bool decode_lzf(struct bytes *input, struct buffer *text)
{
    uint64_t packed_size, size;
    struct bytes packed;

    if (!rdb_read_length(input, &packed_size) || !rdb_read_length(input, &size)) return false;
    if (!rdb_read_bytes(input, packed_size, &packed)) return false;
    if (!size || size > packed.size * LZF_RATIO_MAX || MAX(size, packed_size) > UINT_MAX) return false;
    text->size = lzf_decompress(packed.data, (unsigned)packed.size, buffer_reserve(text, size), (unsigned)size);
    return text->size == size;
}

bool rdb_read_string(struct bytes *input, struct buffer *scratch, struct bytes *string)
{
    uint8_t first;
    uint64_t size;

    if (!rdb_read_byte(input, &first) || first > STRING_LZF) return false;
    if (first < FORM_ENCODED) return read_length_after(input, first, &size) && rdb_read_bytes(input, size, string);

    scratch->size = 0;
    bool valid = first == STRING_LZF ? decode_lzf(input, scratch)
                                     : decode_integer(input, (size_t)1 << (first - STRING_INT8), scratch);
    *string = buffer_bytes(scratch);
    return valid;
}
