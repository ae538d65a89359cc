/* query.h: the arguments of GEOSEARCH, GEORADIUS and their kin. */
#pragma once

#include "server/commands/call.h"
#include "server/types/geo.h"
#include "server/types/zset.h"

/* GEORADIUS and GEORADIUSBYMEMBER give their circle in fixed places, and GEOSEARCH among its options. */
enum geo_syntax { GEO_RADIUS, GEO_RADIUS_BY_MEMBER, GEO_SEARCH };

enum geo_order { GEO_UNSORTED, GEO_NEAREST_FIRST, GEO_FARTHEST_FIRST };

struct geo_query {
    struct zset zset;
    struct geo_shape shape;
    double unit_m;
    enum geo_order order;
    int64_t count;  /* 0 for all. */
    bool takes_any; /* The first `count` that are found will do. */
    bool with_distance, with_score, with_point;
    int destination_index; /* 0 if the result is the reply. */
    bool stores_distance;
};

/* Also looks up the key. A false result has sent the error. */
bool geo_query_parse(struct call *call, enum geo_syntax syntax, struct geo_query *query);

/* The destination among the options of GEORADIUS, and of GEORADIUSBYMEMBER. */
struct key_range geo_radius_destination(const struct bytes *argv, int argc);
struct key_range geo_by_member_destination(const struct bytes *argv, int argc);
