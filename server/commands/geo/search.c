/* search.c: finds the members of a sorted set that lie inside a circle or a box. */
#include <stdlib.h>

#include "net/memory.h"
#include "net/real.h"
#include "server/commands/geo/points.h"
#include "server/commands/geo/query.h"
#include "server/commands/zset/common.h"
#include "server/shard/effects.h"

enum { SMALL_SET_MAX = 128 };

struct match {
    struct zset_element element;
    double distance_m;
};

struct matches {
    struct match *items;
    size_t count, capacity;
};

static int compare_matches(const void *a, const void *b, void *order)
{
    const struct match *first = a, *second = b;

    if (first->distance_m == second->distance_m) return zset_compare(first->element, second->element);
    return (first->distance_m < second->distance_m) == (*(enum geo_order *)order == GEO_NEAREST_FIRST) ? -1 : 1;
}

static void keep_best(const struct geo_query *query, struct matches *matches)
{
    enum geo_order order = query->order;

    if (order != GEO_UNSORTED && matches->count)
        qsort_r(matches->items, matches->count, sizeof *matches->items, compare_matches, &order);
    if (query->count) matches->count = MIN(matches->count, (size_t)query->count);
}

static void add_match(const struct geo_query *query, struct matches *matches, struct match match)
{
    /* The nearest few of a million need neither a million places nor a sort of them all. */
    if (query->count && matches->count / 2 > (size_t)query->count) keep_best(query, matches);
    if (matches->count == matches->capacity) {
        matches->capacity = MAX(2 * matches->capacity, 32);
        matches->items = mem_realloc(matches->items, matches->capacity * sizeof match);
    }
    matches->items[matches->count++] = match;
}

static size_t count_below(const struct zset *zset, uint64_t score)
{
    return zset_count_before(zset, &(struct zset_bound){.element.score = (double)score, .ignores_member = true});
}

static bool has_enough(const struct geo_query *query, const struct matches *matches)
{
    return query->takes_any && matches->count == (size_t)query->count;
}

static void search_scores(const struct geo_query *query, uint64_t low, uint64_t high, struct matches *matches)
{
    if (low >= high || has_enough(query, matches)) return;

    size_t first = count_below(&query->zset, low), end = count_below(&query->zset, high);
    struct zset_iterator iterator = zset_iterate(&query->zset, first, end - first, ZSET_ASCENDING);

    for (struct match match; !has_enough(query, matches) && zset_next(&iterator, &match.element);)
        if (geo_contains(&query->shape, geo_point_of(match.element.score), &match.distance_m))
            add_match(query, matches, match);
}

/* Unless the query asks for an order, they come in that of their scores. The lowest of those lie in a corner outside
 * the shape, so in a large set ANY begins at the centre and wraps around. */
static struct matches find_matches(const struct geo_query *query)
{
    struct geo_range ranges[GEO_COVER_MAX];
    size_t range_count = geo_cover(&query->shape, ranges);
    bool begins_at_centre = query->takes_any && zset_count(&query->zset) > SMALL_SET_MAX;
    uint64_t start = begins_at_centre ? (uint64_t)geo_score_of(query->shape.centre) : 0;
    struct matches matches = {0};

    for (size_t i = 0; i < range_count; i++) search_scores(query, MAX(ranges[i].low, start), ranges[i].high, &matches);
    for (size_t i = 0; i < range_count; i++) search_scores(query, ranges[i].low, MIN(ranges[i].high, start), &matches);
    keep_best(query, &matches);
    return matches;
}

static void reply_matches(struct call *call, const struct geo_query *query, struct matches matches)
{
    size_t details = (size_t)query->with_distance + query->with_score + query->with_point;

    reply_array(call, matches.count);
    for (size_t i = 0; i < matches.count; i++) {
        struct match match = matches.items[i];

        if (details) reply_array(call, 1 + details);
        reply_bulk(call, match.element.member);
        if (query->with_distance) reply_geo_distance(call, match.distance_m / query->unit_m);
        if (query->with_score) reply_integer(call, (int64_t)match.element.score);
        if (query->with_point) reply_geo_point(call, geo_point_of(match.element.score));
    }
}

static void store_matches(struct call *call, const struct geo_query *query, struct matches matches, const char *event)
{
    struct bytes key = call->argv[query->destination_index];
    struct zset result = {0};

    for (size_t i = 0; i < matches.count; i++) {
        struct zset_element element = matches.items[i].element;
        if (query->stores_distance) element.score = matches.items[i].distance_m / query->unit_m;
        zset_insert(&result, element, zset_limits_of(call));
    }
    zset_key_store(call, key, result, event);
    if (call->changed) /* Which members a search picks, and the last bit of a distance, may differ on another server. */
        zset_state_stored(call, key, &result);
}

static void search(struct call *call, enum geo_syntax syntax)
{
    struct geo_query query;

    if (!geo_query_parse(call, syntax, &query)) return;
    struct matches matches = find_matches(&query);
    if (query.destination_index)
        store_matches(call, &query, matches, syntax == GEO_SEARCH ? "geosearchstore" : "georadiusstore");
    else
        reply_matches(call, &query, matches);
    mem_free(matches.items);
}

static void cmd_geosearch(struct call *call) { search(call, GEO_SEARCH); }
static void cmd_georadius(struct call *call) { search(call, GEO_RADIUS); }
static void cmd_georadiusbymember(struct call *call) { search(call, GEO_RADIUS_BY_MEMBER); }

// clang-format off
static struct command commands[] = {
    {
        .name = "geosearch", .run = cmd_geosearch, .arity = -7,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_GEO,
        .docs = {.since = "6.2.0", .complexity = "O(log N + M log M) for M members in and near the area",
                 .syntax = "key <FROMMEMBER member | FROMLONLAT longitude latitude> <BYRADIUS radius <M | KM | FT "
                           "| MI> | BYBOX width height <M | KM | FT | MI>> [ASC | DESC] [COUNT count [ANY]] "
                           "[WITHCOORD] [WITHDIST] [WITHHASH]",
                 .summary = "Returns the members inside a circle or a box."},
    },
    {
        .name = "geosearchstore", .run = cmd_geosearch, .arity = -8,
        .keys = KEY_AT(1, KEY_OW | KEY_UPDATE),
        .more_keys = KEY_AT(2, KEY_RO | KEY_ACCESS),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_GEO,
        .docs = {.since = "6.2.0", .complexity = "O(log N + M log M) for M members in and near the area",
                 .syntax = "destination source <FROMMEMBER member | FROMLONLAT longitude latitude> <BYRADIUS "
                           "radius <M | KM | FT | MI> | BYBOX width height <M | KM | FT | MI>> [ASC | DESC] [COUNT"
                           " count [ANY]] [STOREDIST]",
                 .summary = "Stores the members inside a circle or a box as a sorted set."},
    },
    {
        .name = "georadius", .run = cmd_georadius, .arity = -6,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .more_keys = {.first = 6, .find = geo_radius_destination, .keyword = "STORE", .use = KEY_OW | KEY_UPDATE},
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_GEO,
        .docs = {.since = "3.2.0", .complexity = "O(log N + M log M) for M members in and near the area",
                 .syntax = "key longitude latitude radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] "
                           "[COUNT count [ANY]] [ASC | DESC] [STORE key | STOREDIST key]",
                 .summary = "Returns or stores the members within a distance of a point."},
    },
    {
        .name = "georadius_ro", .run = cmd_georadius, .arity = -6,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_GEO,
        .docs = {.since = "3.2.10", .complexity = "O(log N + M log M) for M members in and near the area",
                 .syntax = "key longitude latitude radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] "
                           "[COUNT count [ANY]] [ASC | DESC]",
                 .summary = "Returns the members within a distance of a point."},
    },
    {
        .name = "georadiusbymember", .run = cmd_georadiusbymember, .arity = -5,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .more_keys = {.first = 5, .find = geo_by_member_destination, .keyword = "STORE", .use = KEY_OW | KEY_UPDATE},
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_GEO,
        .docs = {.since = "3.2.0", .complexity = "O(log N + M log M) for M members in and near the area",
                 .syntax = "key member radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count "
                           "[ANY]] [ASC | DESC] [STORE key | STOREDIST key]",
                 .summary = "Returns or stores the members within a distance of another."},
    },
    {
        .name = "georadiusbymember_ro", .run = cmd_georadiusbymember, .arity = -5,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_GEO,
        .docs = {.since = "3.2.10", .complexity = "O(log N + M log M) for M members in and near the area",
                 .syntax = "key member radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count "
                           "[ANY]] [ASC | DESC]",
                 .summary = "Returns the members within a distance of another."},
    },
};
// clang-format on
COMMAND_FAMILY("geo", commands);
