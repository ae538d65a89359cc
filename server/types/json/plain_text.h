/* plain_text.h: finds the bytes that a JSON string cannot hold as they are, eight bytes at a time: quotes, backslashes
 * and control characters. */
#pragma once

#include "net/bytes.h"

#define EACH_BYTE(byte) (UINT64_MAX / 255 * (byte))

/* The lowest bit of the result lies in the first such byte. */
static inline uint64_t special_bytes(uint64_t word)
{
    uint64_t quotes = (word ^ EACH_BYTE('"')) - EACH_BYTE(1), backslashes = (word ^ EACH_BYTE('\\')) - EACH_BYTE(1);
    return (quotes | backslashes | (word - EACH_BYTE(' '))) & ~word & EACH_BYTE(0x80);
}

/* Stops at such a byte and, if `ascii_only`, at any beyond ASCII. */
static inline const char *skip_plain_text(const char *at, const char *end, bool ascii_only)
{
    for (; end - at >= 8; at += 8) {
        uint64_t word = load_u64(at), stops = special_bytes(word) | (ascii_only ? word & EACH_BYTE(0x80) : 0);
        if (stops) return at + __builtin_ctzll(stops) / 8;
    }
    while (at < end && *at != '"' && *at != '\\' && (uint8_t)*at >= ' ' && !(ascii_only && *at & 0x80)) at++;
    return at;
}

/* Most strings are short, and overlapping words cover them without a loop over bytes. */
static inline bool is_plain_text(struct bytes text)
{
    const char *end = text.data + text.size;

    if (text.size < 4) return skip_plain_text(text.data, end, false) == end;
    if (text.size < 8) return !special_bytes(load_u32(text.data) | (uint64_t)load_u32(end - 4) << 32);

    uint64_t found = special_bytes(load_u64(end - 8));
    for (const char *at = text.data; end - at > 8 && !found; at += 8) found = special_bytes(load_u64(at));
    return !found;
}
