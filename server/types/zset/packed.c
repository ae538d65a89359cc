#include "server/types/zset/packed.h"

#include "net/memory.h"

static char *end_of(const struct zset_packed *packed) { return zset_packed_members(packed) + packed->members_size; }

static size_t size_of(const struct zset_packed *packed) { return (size_t)(end_of(packed) - (const char *)packed); }

static struct zset_packed *resize(struct zset_packed *packed, size_t old_size, size_t size)
{
    return mem_good_size(size) == mem_good_size(old_size) ? packed : mem_realloc(packed, mem_good_size(size));
}

/* Moves the bytes between two addresses by `distance`. */
static void slide(char *from, const char *to, ptrdiff_t distance)
{
    memmove(from + distance, from, (size_t)(to - from));
}

struct zset_packed *zset_packed_create(void)
{
    struct zset_packed *packed = mem_alloc(mem_good_size(sizeof *packed));
    *packed = (struct zset_packed){.score_size = 1};
    return packed;
}

struct zset_packed *zset_packed_copy(const struct zset_packed *packed)
{
    return memcpy(mem_alloc(mem_good_size(size_of(packed))), packed, size_of(packed));
}

bool zset_packed_find(const struct zset_packed *packed, struct bytes member, struct zset_packed_cursor *cursor)
{
    const uint8_t *sizes = zset_packed_sizes(packed);
    const char *members = zset_packed_members(packed);

    for (uint32_t rank = 0, offset = 0; rank < packed->count; offset += sizes[rank++]) {
        if (sizes[rank] != member.size) continue;
        /* Members tend to share a prefix, so the last byte rules most of them out. */
        if (member.size && members[offset + member.size - 1] != member.data[member.size - 1]) continue;
        if (bytes_equal((struct bytes){members + offset, member.size}, member)) {
            *cursor = (struct zset_packed_cursor){rank, offset};
            return true;
        }
    }
    return false;
}

struct zset_packed_cursor zset_packed_seek(const struct zset_packed *packed, size_t rank)
{
    bool is_nearer_the_end = rank > packed->count / 2U;
    struct zset_packed_cursor cursor = {0};

    if (is_nearer_the_end) cursor = (struct zset_packed_cursor){packed->count, packed->members_size};
    while (cursor.rank < rank) zset_packed_step(packed, &cursor, ZSET_ASCENDING);
    while (cursor.rank > rank) zset_packed_step(packed, &cursor, ZSET_DESCENDING);
    return cursor;
}

static size_t count_scores_below(const struct zset_packed *packed, double score)
{
    size_t low = 0, size = packed->count;

    for (; size > 1; size -= size / 2) low += zset_packed_score(packed, low + size / 2 - 1) < score ? size / 2 : 0;
    return low + (size && zset_packed_score(packed, low) < score);
}

struct zset_packed_cursor zset_packed_locate(const struct zset_packed *packed, const struct zset_bound *bound)
{
    struct zset_packed_cursor cursor =
        zset_packed_seek(packed, bound->ignores_score ? 0 : count_scores_below(packed, bound->element.score));

    for (; cursor.rank < packed->count; zset_packed_step(packed, &cursor, ZSET_ASCENDING)) {
        struct zset_element element = zset_packed_element(packed, cursor);
        if (zset_score_decides(element.score, bound) || !zset_tie_precedes(element.member, bound)) break;
    }
    return cursor;
}

/* Negative zero becomes zero, as it does in Redis's small sorted sets. */
static void write_score(char *to, size_t score_size, double score)
{
    switch (score_size) {
    case sizeof(int8_t): *to = (char)(int8_t)score; break;
    case sizeof(int16_t): memcpy(to, &(int16_t){(int16_t)score}, sizeof(int16_t)); break;
    case sizeof(int32_t): memcpy(to, &(int32_t){(int32_t)score}, sizeof(int32_t)); break;
    default: memcpy(to, &(double){score + 0.0}, sizeof(double));
    }
}

static uint8_t size_of_score(double score)
{
    if (score < INT32_MIN || score > INT32_MAX || score != (int32_t)score) return sizeof(double);

    int32_t integer = (int32_t)score;
    return integer == (int8_t)integer    ? sizeof(int8_t)
           : integer == (int16_t)integer ? sizeof(int16_t)
                                         : sizeof(int32_t);
}

static struct zset_packed *widen_scores_for(struct zset_packed *packed, double score)
{
    uint8_t wide = size_of_score(score);
    if (wide <= packed->score_size) return packed;

    size_t growth = (size_t)packed->count * (wide - packed->score_size);
    packed = resize(packed, size_of(packed), size_of(packed) + growth);
    slide((char *)zset_packed_sizes(packed), end_of(packed), (ptrdiff_t)growth);
    for (size_t rank = packed->count; rank--;)
        write_score(packed->data + rank * wide, wide, zset_packed_score(packed, rank));
    packed->score_size = wide;
    return packed;
}

/* Where an element's parts lie in the three arrays. */
struct parts {
    char *score, *size, *member;
};

static struct parts parts_at(struct zset_packed *packed, struct zset_packed_cursor at)
{
    return (struct parts){
        .score = packed->data + (size_t)at.rank * packed->score_size,
        .size = (char *)zset_packed_sizes(packed) + at.rank,
        .member = zset_packed_members(packed) + at.offset,
    };
}

static void write_element(struct zset_packed *packed, struct zset_packed_cursor at, struct zset_element element)
{
    struct parts parts = parts_at(packed, at);

    write_score(parts.score, packed->score_size, element.score);
    *parts.size = (char)element.member.size;
    bytes_copy(parts.member, element.member);
}

struct zset_packed *zset_packed_build(const struct zset_element *elements, size_t count)
{
    struct zset_packed header = {.score_size = 1, .count = (uint16_t)count};

    for (size_t i = 0; i < count; i++) {
        header.score_size = MAX(header.score_size, size_of_score(elements[i].score));
        header.members_size += elements[i].member.size;
    }
    struct zset_packed *packed =
        mem_alloc(mem_good_size(sizeof header + count * (header.score_size + 1) + header.members_size));
    *packed = header;
    for (struct zset_packed_cursor at = {0}; at.rank < count; zset_packed_step(packed, &at, ZSET_ASCENDING))
        write_element(packed, at, elements[at.rank]);
    return packed;
}

struct zset_packed *zset_packed_insert(struct zset_packed *packed, struct zset_element element)
{
    packed = widen_scores_for(packed, element.score);

    struct zset_packed_cursor at = zset_packed_locate(packed, &(struct zset_bound){.element = element});
    size_t growth = packed->score_size + 1 + element.member.size;
    packed = resize(packed, size_of(packed), size_of(packed) + growth);

    struct parts gap = parts_at(packed, at);
    slide(gap.member, end_of(packed), (ptrdiff_t)growth);
    slide(gap.size, gap.member, packed->score_size + 1);
    slide(gap.score, gap.size, packed->score_size);
    packed->count++;
    packed->members_size += element.member.size;
    write_element(packed, at, element);
    return packed;
}

/* Slides the elements between two cursors one place up (1) or down (-1), over a member of that size. */
static void slide_elements(struct zset_packed *packed, struct zset_packed_cursor from, struct zset_packed_cursor to,
                           ptrdiff_t places, size_t member_size)
{
    struct parts start = parts_at(packed, from), end = parts_at(packed, to);

    slide(start.score, end.score, places * packed->score_size);
    slide(start.size, end.size, places);
    slide(start.member, end.member, places * (ptrdiff_t)member_size);
}

struct zset_packed *zset_packed_rescore(struct zset_packed *packed, struct zset_packed_cursor at, double score)
{
    char copy[ZSET_PACKED_MEMBER_MAX];

    packed = widen_scores_for(packed, score);
    struct bytes member = zset_packed_element(packed, at).member;
    struct zset_element element = {{copy, member.size}, score};
    bytes_copy(copy, member);

    struct zset_packed_cursor to = zset_packed_locate(packed, &(struct zset_bound){.element = element});
    if (to.rank > at.rank) {
        zset_packed_step(packed, &at, ZSET_ASCENDING);
        slide_elements(packed, at, to, -1, member.size);
        to.rank--;
        to.offset -= member.size;
    } else {
        slide_elements(packed, to, at, 1, member.size);
    }
    write_element(packed, to, element);
    return packed;
}

struct zset_packed *zset_packed_remove(struct zset_packed *packed, struct zset_packed_cursor from, size_t count)
{
    struct zset_packed_cursor to = from;
    size_t old_size = size_of(packed);

    while (to.rank < from.rank + count) zset_packed_step(packed, &to, ZSET_ASCENDING);
    struct parts start = parts_at(packed, from), end = parts_at(packed, to);
    ptrdiff_t distance = start.score - end.score;
    slide(end.score, start.size, distance);
    distance += start.size - end.size;
    slide(end.size, start.member, distance);
    distance += start.member - end.member;
    slide(end.member, end_of(packed), distance);
    packed->count -= count;
    packed->members_size -= to.offset - from.offset;
    return resize(packed, old_size, size_of(packed));
}
