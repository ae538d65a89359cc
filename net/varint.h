/* varint.h: unsigned integers in as few bytes as they need, seven bits to a byte, lowest first.
 * For memory that slotd wrote itself: reading checks no bounds. */
#pragma once

#include "net/base.h"

enum { VARINT_MAX_SIZE = 10 };

static inline size_t varint_size(uint64_t value) { return value < 128 ? 1 : (70 - __builtin_clzll(value)) / 7; }

/* Both return the address after the integer. */
static inline uint8_t *varint_write(uint8_t *to, uint64_t value)
{
    for (; value >= 128; value >>= 7) *to++ = (uint8_t)(value | 128);
    *to++ = (uint8_t)value;
    return to;
}

static inline const uint8_t *varint_read(const uint8_t *from, uint64_t *value)
{
    *value = *from & 127;
    for (int shift = 7; UNLIKELY(*from++ & 128); shift += 7) *value |= (uint64_t)(*from & 127) << shift;
    return from;
}
