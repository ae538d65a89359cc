/* number.h: integers to and from text, as strictly as Redis reads them. */
#pragma once

#include "net/bytes.h"

enum { INTEGER_TEXT_MAX = 20 };

/* Accept only the canonical form: no space, no plus sign, no leading zero, no "-0". */
bool bytes_to_i64(struct bytes text, int64_t *value);
bool bytes_to_u64(struct bytes text, uint64_t *value);

/* Write at most INTEGER_TEXT_MAX bytes, unterminated, and return their end. */
char *write_i64(char *to, int64_t value);
char *write_u64(char *to, uint64_t value);

static inline struct bytes i64_to_bytes(char *storage, int64_t value)
{
    size_t size = (size_t)(write_i64(storage, value) - storage);
    if (size > INTEGER_TEXT_MAX) __builtin_unreachable(); /* Or gcc warns of bytes_copy's branch for long strings. */
    return (struct bytes){storage, size};
}

/* The text of an integer, valid until the end of the enclosing block. */
#define I64_BYTES(value) i64_to_bytes((char[INTEGER_TEXT_MAX]){0}, value)

/* Writes two lower-case digits for each byte. */
void bytes_to_hex(char *to, struct bytes bytes);
