/* plain_text.h: finds the end of a run of bytes that a JSON string holds as they are, eight bytes at a time. */
#pragma once

#include "net/bytes.h"

/* Stops at a quote, a backslash or a control character and, if `ascii_only`, at any byte beyond ASCII. */
static inline const char *skip_plain_text(const char *at, const char *end, bool ascii_only)
{
    const uint64_t ones = UINT64_MAX / 255;

    for (; end - at >= 8; at += 8) {
        uint64_t word = load_u64(at);
        uint64_t borrows = ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ');
        uint64_t stops = (ascii_only ? borrows | word : borrows & ~word) & ones * 0x80;
        if (stops) return at + __builtin_ctzll(stops) / 8;
    }
    while (at < end && *at != '"' && *at != '\\' && (uint8_t)*at >= ' ' && !(ascii_only && *at & 0x80)) at++;
    return at;
}
