/* random.h: fast random numbers for sampling. Not for secrets.
 *
 * Thread: any; each has a generator of its own, seeded by the kernel on first use. */
#pragma once

#include "net/base.h"

/* Steps a generator whose state the caller keeps, as seeded tests do. This is SplitMix64. */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

uint64_t random_u64(void);

static inline uint64_t random_below(uint64_t limit) { return (uint64_t)((__uint128_t)random_u64() * limit >> 64); }

/* Writes `size` unpredictable hexadecimal digits and a terminator. */
void random_hex(char *to, size_t size);
