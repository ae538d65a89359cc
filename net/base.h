/* base.h: the few macros that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define SWAP(one, other)             \
    do {                             \
        __auto_type swapped = (one); \
        (one) = (other);             \
        (other) = swapped;           \
    } while (0)

/* Runs the body with `index` set to each one bit of a 64-bit mask, lowest first. */
#define FOR_EACH_BIT(index, mask)                                                                             \
    for (uint64_t index##_rest = (mask), index; index##_rest && ((index) = __builtin_ctzll(index##_rest), 1); \
         index##_rest &= index##_rest - 1)

enum { CACHE_LINE = 64 };

/* A broken invariant is a bug, so this stays on in release builds. */
#define ASSERT(condition) (LIKELY(condition) ? (void)0 : assertion_failed(#condition, __FILE__, __LINE__))

_Noreturn void assertion_failed(const char *condition, const char *file, int line);
