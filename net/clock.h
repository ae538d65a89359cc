/* clock.h: the wall clock for deadlines that users set, and a steady clock for durations. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t clock_read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int64_t clock_unix_us(void) { return clock_read_us(CLOCK_REALTIME); }
static inline int64_t clock_unix_ms(void) { return clock_unix_us() / 1000; }
static inline int64_t clock_steady_us(void) { return clock_read_us(CLOCK_MONOTONIC); }
static inline int64_t clock_steady_ns(void) { return clock_read_ns(CLOCK_MONOTONIC); }

#define NEVER_US INT64_MAX

/* NEVER_US if that is too far off. */
static inline int64_t steady_us_after(int64_t now_us, int64_t milliseconds)
{
    return milliseconds < (NEVER_US - now_us) / 1000 ? now_us + milliseconds * 1000 : NEVER_US;
}
