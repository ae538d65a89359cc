/* codec.h: the codes, lengths, strings and checksum of Redis's RDB format, which snapshots and DUMP payloads share.
 *
 * Thread: any. */
#pragma once

#include <endian.h>

#include "net/buffer.h"

enum {
    RDB_VERSION_WRITTEN = 10,         /* Redis 7.0's, which every later Redis and Valkey loads. */
    RDB_VERSION_FIELD_DEADLINES = 12, /* Redis 7.4's. */
    RDB_VERSION_NEWEST_REDIS = 14,
    RDB_VERSION_VALKEY = 80,
};

enum { RDB_MAGIC_SIZE = 9, RDB_CHECKSUM_SIZE = 8, RDB_TIME_SIZE = 8, RDB_LENGTH_SIZE_MAX = 9 };

/* Where the two formats have parted. In the order of the setting rdb-dialect. */
enum rdb_dialect { RDB_FOR_REDIS, RDB_FOR_VALKEY };

enum rdb_opcode {
    RDB_FIRST_OPCODE = 243,
    RDB_SLOT_SIZES = 244,
    RDB_FUNCTION = 245,
    RDB_FUNCTION_PRE_RELEASE = 246,
    RDB_MODULE_AUX = 247,
    RDB_IDLE_TIME = 248,
    RDB_FREQUENCY = 249,
    RDB_AUX = 250,
    RDB_DATABASE_SIZES = 251,
    RDB_DEADLINE_MS = 252,
    RDB_DEADLINE_SECONDS = 253,
    RDB_DATABASE = 254,
    RDB_END = 255, /* The checksum of the file up to here follows. */
};

enum rdb_type {
    RDB_STRING = 0,
    RDB_LIST = 1,
    RDB_SET = 2,
    RDB_ZSET_TEXT_SCORES = 3,
    RDB_HASH = 4,
    RDB_ZSET = 5,
    RDB_MODULE = 7,
    RDB_HASH_ZIPMAP = 9,
    RDB_LIST_ZIPLIST = 10,
    RDB_SET_INTSET = 11,
    RDB_ZSET_ZIPLIST = 12,
    RDB_HASH_ZIPLIST = 13,
    RDB_LIST_ZIPLISTS = 14,
    RDB_STREAM_BARE = 15,
    RDB_HASH_LISTPACK = 16,
    RDB_ZSET_LISTPACK = 17,
    RDB_LIST_LISTPACKS = 18,
    RDB_STREAM = 19,
    RDB_SET_LISTPACK = 20,
    RDB_STREAM_ACTIVE_TIMES = 21,
    RDB_VALKEY_HASH_DEADLINES = 22,
    /* The rest are Redis's alone. */
    RDB_HASH_DEADLINES = 24,
    RDB_HASH_LISTPACK_DEADLINES = 25,
    RDB_STREAM_PRODUCERS = 26,
    RDB_STREAM_RELEASES = 27,
    RDB_ARRAY = 28,
};

/* A module's value is a series of items, each after one of these. */
enum rdb_module_item {
    RDB_MODULE_END,
    RDB_MODULE_SIGNED,
    RDB_MODULE_UNSIGNED,
    RDB_MODULE_FLOAT,
    RDB_MODULE_DOUBLE,
    RDB_MODULE_STRING,
};

/* A module type's ID is nine letters of six bits each above the version of its encoding. This one spells ReJSON-RL. */
#define RDB_JSON_MODULE UINT64_C(0x45e25238df912c00)
enum { RDB_MODULE_VERSION_BITS = 10, RDB_JSON_VERSION = 3 };

/* The first byte of a length has two bits of form, and six of value or detail. */
enum { RDB_FORM_14_BITS = 0x40, RDB_FORM_32_BITS = 0x80, RDB_FORM_64_BITS = 0x81, RDB_FORM_ENCODED = 0xc0 };

/* CRC-64/Jones. Start with 0, and pass the result back in to continue. */
uint64_t rdb_checksum(uint64_t so_far, struct bytes bytes);

/* The next two write at `to` and return the end. */

static inline char *rdb_put_length(char *to, uint64_t length)
{
    if (LIKELY(length < 1 << 6)) {
        *to = (char)length;
        return to + 1;
    }
    if (length < 1 << 14) return mempcpy(to, &(uint16_t){htobe16(RDB_FORM_14_BITS << 8 | length)}, 2);
    *to++ = (char)(length <= UINT32_MAX ? RDB_FORM_32_BITS : RDB_FORM_64_BITS);
    if (length <= UINT32_MAX) return mempcpy(to, &(uint32_t){htobe32(length)}, 4);
    return mempcpy(to, &(uint64_t){htobe64(length)}, 8);
}

/* The lowest `size` bytes, lowest first, as times, scores and checksums are stored. */
static inline char *rdb_put_fixed(char *to, uint64_t value, size_t size)
{
    return mempcpy(to, &(uint64_t){htole64(value)}, size);
}

static inline void rdb_write_length(struct buffer *buffer, uint64_t length)
{
    buffer_commit(buffer, rdb_put_length(buffer_reserve(buffer, RDB_LENGTH_SIZE_MAX), length));
}

static inline void rdb_write_fixed(struct buffer *buffer, uint64_t value, size_t size)
{
    buffer_commit(buffer, rdb_put_fixed(buffer_reserve(buffer, size), value, size));
}

static inline void rdb_write_string(struct buffer *buffer, struct bytes string)
{
    char *to = buffer_reserve(buffer, RDB_LENGTH_SIZE_MAX + string.size);
    buffer_commit(buffer, bytes_copy(rdb_put_length(to, string.size), string));
}

/* Makes the buffer's content a DUMP payload, by appending the version and the checksum. */
void rdb_seal_payload_as(struct buffer *buffer, unsigned version);
static inline void rdb_seal_payload(struct buffer *buffer) { rdb_seal_payload_as(buffer, RDB_VERSION_WRITTEN); }

/* Gives a payload without its footer. False if the version is unknown or the checksum wrong. */
bool rdb_open_payload(struct bytes payload, struct bytes *content, unsigned *version);

/* The readers take from the front of `input`, which may hold anything. They return false if it is malformed or ends
 * too soon, and then leave it at no particular place. */

static inline bool rdb_read_bytes(struct bytes *input, size_t size, struct bytes *bytes)
{
    if (UNLIKELY(size > input->size)) return false;
    *bytes = bytes_slice(*input, 0, size);
    *input = bytes_slice(*input, size, input->size);
    return true;
}

static inline bool rdb_skip_bytes(struct bytes *input, size_t size)
{
    return rdb_read_bytes(input, size, &(struct bytes){0});
}

static inline bool rdb_read_fixed(struct bytes *input, size_t size, uint64_t *value)
{
    struct bytes bytes;
    uint64_t word = 0;

    if (!rdb_read_bytes(input, size, &bytes)) return false;
    memcpy(&word, bytes.data, size);
    *value = le64toh(word);
    return true;
}

static inline bool rdb_read_signed(struct bytes *input, size_t size, int64_t *value)
{
    size_t unused_bits = 64 - 8 * size;
    uint64_t word;

    if (!rdb_read_fixed(input, size, &word)) return false;
    *value = (int64_t)(word << unused_bits) >> unused_bits;
    return true;
}

static inline bool rdb_read_byte(struct bytes *input, uint8_t *byte)
{
    if (UNLIKELY(!input->size)) return false;
    *byte = (uint8_t)input->data[0];
    *input = bytes_slice(*input, 1, input->size);
    return true;
}

bool rdb_read_any_length(struct bytes *input, uint64_t *length);

static inline bool rdb_read_length(struct bytes *input, uint64_t *length)
{
    if (UNLIKELY(!input->size || (uint8_t)input->data[0] >= RDB_FORM_14_BITS))
        return rdb_read_any_length(input, length);
    return rdb_read_fixed(input, 1, length);
}

/* Whether the string that comes next is stored as an integer or compressed. */
static inline bool rdb_string_is_encoded(struct bytes input)
{
    return input.size && (uint8_t)input.data[0] >= RDB_FORM_ENCODED;
}

bool rdb_read_any_string(struct bytes *input, struct buffer *scratch, struct bytes *string);

/* An encoded string is decoded into `scratch`, in place of what that held, or passed over if `scratch` is NULL; any
 * other points into the input. Memory is taken only in proportion to the input. */
static inline bool rdb_read_string(struct bytes *input, struct buffer *scratch, struct bytes *string)
{
    if (UNLIKELY(!input->size || (uint8_t)input->data[0] >= RDB_FORM_14_BITS))
        return rdb_read_any_string(input, scratch, string);

    size_t size = (uint8_t)input->data[0];
    *input = bytes_slice(*input, 1, input->size);
    return rdb_read_bytes(input, size, string);
}

static inline bool rdb_skip_string(struct bytes *input) { return rdb_read_string(input, NULL, &(struct bytes){0}); }
