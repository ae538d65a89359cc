/* edition.h: which of two states of a function library the cluster keeps. The order is total, so nodes that have heard
 * of the same editions agree, in whatever order and however often they heard. */
#pragma once

#include "net/base.h"

/* Zeroed, it stands for a library that was never heard of. */
struct edition {
    uint64_t version;
    uint64_t fingerprint; /* Of the source. 0 for a library that has been deleted. */
};

static inline bool edition_beats(struct edition one, struct edition other)
{
    return one.version != other.version ? one.version > other.version : one.fingerprint > other.fingerprint;
}

/* A change beats all that its node has seen, whatever the clocks say; of changes that crossed, the later one wins. */
static inline struct edition edition_after(struct edition seen, uint64_t fingerprint, int64_t now_unix_ms)
{
    return (struct edition){MAX(seen.version + 1, (uint64_t)now_unix_ms), fingerprint};
}

/* For a library from before its node had peers. One that a newcomer brings along gives way to the cluster's. */
static inline struct edition edition_inherited(uint64_t fingerprint, bool node_owns_slots)
{
    return (struct edition){node_owns_slots, fingerprint};
}
