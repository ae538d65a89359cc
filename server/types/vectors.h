/* vectors.h: for the few loops that run over whole strings. */
#pragma once

#include "net/base.h"

/* Compiles a function twice, and has the loader choose the version that the processor can run. The thread sanitizer
 * is not ready that early, and clang 14 mishandles such functions if they are static. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORIZED
#endif

/* Each may be read from and written to any address. */
typedef uint8_t u8x16 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint16_t u16x8 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint32_t u32x4 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t u64x4 __attribute__((vector_size(32), aligned(1), may_alias));

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a cast between vectors puts the lowest byte first");
