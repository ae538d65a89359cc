/* rdb_codec.h: the lengths, strings and checksum of Redis's RDB format, which snapshots and DUMP payloads share.
 *
 * Thread: any. */
#pragma once

#include "net/buffer.h"

enum {
    RDB_VERSION_WRITTEN = 10, /* Redis 7.0's, which every later Redis and Valkey loads. */
    RDB_VERSION_NEWEST_REDIS = 14,
    RDB_VERSION_VALKEY = 80,
};

enum rdb_opcode { RDB_FUNCTION = 245, RDB_FUNCTION_PRE_RELEASE = 246 };

/* CRC-64/Jones. Start with 0, and pass the result back in to continue. */
uint64_t rdb_checksum(uint64_t so_far, struct bytes bytes);

void rdb_write_length(struct buffer *buffer, uint64_t length);
void rdb_write_string(struct buffer *buffer, struct bytes string);

/* Makes the buffer's content a DUMP payload, by appending the version and the checksum. */
void rdb_seal_payload(struct buffer *buffer);

/* Gives a payload without its footer. False if the version is unknown or the checksum wrong. */
bool rdb_open_payload(struct bytes payload, struct bytes *content, unsigned *version);

/* The readers take from the front of `input`, which may hold anything. They return false if it is malformed or ends
 * too soon, and then leave it at no particular place. */

bool rdb_read_bytes(struct bytes *input, size_t size, struct bytes *bytes);
bool rdb_read_byte(struct bytes *input, uint8_t *byte);
bool rdb_read_length(struct bytes *input, uint64_t *length);

/* A string stored as an integer or compressed is decoded into `scratch`, in place of what that held; any other points
 * into the input. Memory is taken only in proportion to the input. */
bool rdb_read_string(struct bytes *input, struct buffer *scratch, struct bytes *string);
