#include "server/rdb/codec.h"

#include <isa-l/crc64.h>
#include <limits.h>
#include <lzf.h>

#include "net/number.h"

enum { STRING_INT8 = RDB_FORM_ENCODED, STRING_INT16, STRING_INT32, STRING_LZF };

enum { VERSION_SIZE = 2 };
enum { LZF_RATIO_MAX = 88 }; /* Three bytes stand for at most 264. */

uint64_t rdb_checksum(uint64_t so_far, struct bytes bytes)
{
    return ~crc64_jones_refl(~so_far, (const unsigned char *)bytes.data, bytes.size);
}

void rdb_seal_payload_as(struct buffer *buffer, unsigned version)
{
    rdb_write_fixed(buffer, version, VERSION_SIZE);
    rdb_write_fixed(buffer, rdb_checksum(0, buffer_bytes(buffer)), RDB_CHECKSUM_SIZE);
}

bool rdb_open_payload(struct bytes payload, struct bytes *content, unsigned *version)
{
    struct bytes rest = payload;
    uint64_t stamp, checksum;

    /* The size of a payload that is too short wraps around, and is refused. */
    if (!rdb_read_bytes(&rest, payload.size - VERSION_SIZE - RDB_CHECKSUM_SIZE, content) ||
        !rdb_read_fixed(&rest, VERSION_SIZE, &stamp) || !rdb_read_fixed(&rest, RDB_CHECKSUM_SIZE, &checksum))
        return false;
    *version = (unsigned)stamp;

    /* A checksum of zero says that none was computed. */
    return (*version <= RDB_VERSION_NEWEST_REDIS || *version == RDB_VERSION_VALKEY) &&
           (!checksum || checksum == rdb_checksum(0, bytes_slice(payload, 0, content->size + VERSION_SIZE)));
}

bool rdb_read_any_length(struct bytes *input, uint64_t *length)
{
    struct bytes rest;
    uint8_t first;

    if (!rdb_read_byte(input, &first) || first > RDB_FORM_64_BITS) return false;

    bool is_short = first < RDB_FORM_32_BITS;
    size_t rest_size = is_short ? first >= RDB_FORM_14_BITS : first == RDB_FORM_32_BITS ? 4 : 8;
    if (!rdb_read_bytes(input, rest_size, &rest)) return false;

    uint64_t value = is_short ? first & ~RDB_FORM_14_BITS : 0;
    for (size_t i = 0; i < rest.size; i++) value = value << 8 | (uint8_t)rest.data[i];
    *length = value;
    return true;
}

static bool decode_integer(struct bytes *input, size_t size, struct buffer *text)
{
    int64_t value;

    if (!rdb_read_signed(input, size, &value)) return false;
    if (text) buffer_commit(text, write_i64(buffer_reserve(text, INTEGER_TEXT_MAX), value));
    return true;
}

static bool decode_lzf(struct bytes *input, struct buffer *text)
{
    uint64_t packed_size, size;
    struct bytes packed;

    if (!rdb_read_length(input, &packed_size) || !rdb_read_length(input, &size)) return false;
    if (!rdb_read_bytes(input, packed_size, &packed)) return false;
    if (!size || size > packed.size * LZF_RATIO_MAX || MAX(size, packed_size) > UINT_MAX) return false;
    if (!text) return true;
    text->size = lzf_decompress(packed.data, (unsigned)packed.size, buffer_reserve(text, size), (unsigned)size);
    return text->size == size;
}

bool rdb_read_any_string(struct bytes *input, struct buffer *scratch, struct bytes *string)
{
    uint8_t first;
    uint64_t size;

    if (!rdb_string_is_encoded(*input)) return rdb_read_length(input, &size) && rdb_read_bytes(input, size, string);
    if (!rdb_read_byte(input, &first) || first > STRING_LZF) return false;

    if (scratch) scratch->size = 0;
    bool valid = first == STRING_LZF ? decode_lzf(input, scratch)
                                     : decode_integer(input, (size_t)1 << (first - STRING_INT8), scratch);
    if (scratch) *string = buffer_bytes(scratch);
    return valid;
}
