/* order.h: the order of a sorted set's elements: by score, then by the bytes of the member. No score is NaN. */
#pragma once

#include "net/bytes.h"

struct zset_element {
    struct bytes member;
    double score;
};

/* A point between two neighbours in the order. */
struct zset_bound {
    struct zset_element element;
    bool ignores_score; /* Meaningful only where all scores are equal. */
    bool ignores_member;
    bool is_after; /* Whether it lies after the elements that equal it, or before them. */
};

enum zset_direction { ZSET_ASCENDING, ZSET_DESCENDING };

static inline int zset_compare(struct zset_element a, struct zset_element b)
{
    if (a.score != b.score) return a.score < b.score ? -1 : 1;
    return bytes_compare(a.member, b.member);
}

/* Whether an element's score alone says on which side of the bound it lies, so that its member need not be read. */
static inline bool zset_score_decides(double score, const struct zset_bound *bound)
{
    return LIKELY(score != bound->element.score) && !bound->ignores_score;
}

/* Whether an element whose score does not decide lies before the bound. */
static inline bool zset_tie_precedes(struct bytes member, const struct zset_bound *bound)
{
    int order = bound->ignores_member ? 0 : bytes_compare(member, bound->element.member);
    return order < 0 || (order == 0 && bound->is_after);
}
