/* hints.h: what routing needs to know about a script or function, in a form that takes no lock to read.
 *
 * Hints are a small cache by the hash of the name, and may forget.
 *
 * Thread: any may find; put and forget under the lock of whatever holds the truth. */
#pragma once

#include <stdatomic.h>

#include "scripting/shebang.h"

/* What a script declares that it may do, as bits. */
enum reach {
    REACH_UNKNOWN = 0,
    REACH_KNOWN = 1 << 0,
    REACH_ANY_SLOT = 1 << 1,
    REACH_WRITES = 1 << 2,
    REACH_NEEDS_MEMORY = 1 << 3,
    REACH_ONLY_READS = 1 << 4,
};
enum { HINT_COUNT = 1024, HINT_REACH_BITS = 5 };

struct hints {
    _Atomic uint64_t words[HINT_COUNT]; /* A hash, with the reach in place of its top bits. */
};

static inline enum reach reach_of(unsigned script_flags)
{
    unsigned reach = REACH_KNOWN | (script_flags & SCRIPT_ALLOW_CROSS_SLOT_KEYS ? REACH_ANY_SLOT : 0);

    if (script_flags & SCRIPT_UNDECLARED) return reach;
    if (script_flags & SCRIPT_NO_WRITES) return reach | REACH_ONLY_READS;
    return reach | REACH_WRITES | (script_flags & SCRIPT_ALLOW_OOM ? 0 : REACH_NEEDS_MEMORY);
}

static inline enum reach hints_find(const struct hints *hints, uint64_t hash)
{
    uint64_t word = atomic_load_explicit(&hints->words[hash % HINT_COUNT], memory_order_relaxed);

    return (word ^ hash) << HINT_REACH_BITS ? REACH_UNKNOWN : (enum reach)(word >> (64 - HINT_REACH_BITS));
}

static inline enum reach hints_put(struct hints *hints, uint64_t hash, enum reach reach)
{
    hints->words[hash % HINT_COUNT] = (hash & UINT64_MAX >> HINT_REACH_BITS) | (uint64_t)reach
                                                                                   << (64 - HINT_REACH_BITS);
    return reach;
}

static inline void hints_forget(struct hints *hints, uint64_t hash) { hints->words[hash % HINT_COUNT] = 0; }
