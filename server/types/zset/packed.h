/* packed.h: a small sorted set in one allocation: three arrays, each in the order of the elements.
 *
 *     header | scores | one byte of size for each member | members
 *
 * All scores are as wide as the widest has needed: an integer of one, two or four bytes, or a double.
 *
 * Thread: whoever owns the sorted set. Functions that return the set may have moved it. */
#pragma once

#include "server/types/zset/order.h"

enum { ZSET_PACKED_COUNT_MAX = UINT16_MAX, ZSET_PACKED_MEMBER_MAX = UINT8_MAX };

struct zset_packed {
    bool is_tree; /* False. Both forms start with this. */
    uint8_t score_size;
    uint16_t count;
    uint32_t members_size;
    _Alignas(double) char data[];
};

/* An element's rank, and where its member starts among the members. */
struct zset_packed_cursor {
    uint32_t rank, offset;
};

struct zset_packed *zset_packed_create(void);
/* From elements that ascend. */
struct zset_packed *zset_packed_build(const struct zset_element *elements, size_t count);
struct zset_packed *zset_packed_copy(const struct zset_packed *packed);

bool zset_packed_find(const struct zset_packed *packed, struct bytes member, struct zset_packed_cursor *cursor);

/* These two may return the place after the last element. */
struct zset_packed_cursor zset_packed_seek(const struct zset_packed *packed, size_t rank);
struct zset_packed_cursor zset_packed_locate(const struct zset_packed *packed, const struct zset_bound *bound);

struct zset_packed *zset_packed_insert(struct zset_packed *packed, struct zset_element element);
struct zset_packed *zset_packed_rescore(struct zset_packed *packed, struct zset_packed_cursor at, double score);
struct zset_packed *zset_packed_remove(struct zset_packed *packed, struct zset_packed_cursor from, size_t count);

static inline uint8_t *zset_packed_sizes(const struct zset_packed *packed)
{
    return (uint8_t *)packed->data + (size_t)packed->count * packed->score_size;
}

static inline char *zset_packed_members(const struct zset_packed *packed)
{
    return (char *)zset_packed_sizes(packed) + packed->count;
}

static inline double zset_packed_score(const struct zset_packed *packed, size_t rank)
{
    const void *scores = packed->data;

    if (packed->score_size == sizeof(double)) return ((const double *)scores)[rank];
    if (packed->score_size == sizeof(int32_t)) return ((const int32_t *)scores)[rank];
    return packed->score_size == sizeof(int16_t) ? ((const int16_t *)scores)[rank] : ((const int8_t *)scores)[rank];
}

static inline struct zset_element zset_packed_element(const struct zset_packed *packed, struct zset_packed_cursor at)
{
    struct bytes member = {zset_packed_members(packed) + at.offset, zset_packed_sizes(packed)[at.rank]};
    return (struct zset_element){member, zset_packed_score(packed, at.rank)};
}

/* There must be an element to step from or, when descending, to step to. */
static inline void zset_packed_step(const struct zset_packed *packed, struct zset_packed_cursor *cursor,
                                    enum zset_direction direction)
{
    if (direction == ZSET_ASCENDING)
        cursor->offset += zset_packed_sizes(packed)[cursor->rank++];
    else
        cursor->offset -= zset_packed_sizes(packed)[--cursor->rank];
}
