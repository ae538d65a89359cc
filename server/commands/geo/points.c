/* points.c: stores positions in a sorted set and reads them back. */
#include "server/commands/geo/points.h"

#include <math.h>

#include "server/commands/arguments.h"
#include "server/commands/zset/common.h"

bool arg_geo_point(struct call *call, int index, struct geo_point *point)
{
    if (!arg_double(call, index, &point->longitude) || !arg_double(call, index + 1, &point->latitude)) return false;
    return geo_is_valid(*point) ||
           reply_errorf(call, "ERR invalid longitude,latitude pair %f,%f", point->longitude, point->latitude);
}

bool arg_geo_unit(struct call *call, int index, double *unit_m)
{
    static const struct {
        const char *name;
        double length_m;
    } units[] = {{"m", 1}, {"km", 1000}, {"ft", 0.3048}, {"mi", 1609.34}};

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        *unit_m = units[i].length_m;
        if (arg_is(call, index, units[i].name)) return true;
    }
    return reply_error(call, "ERR unsupported unit provided. please use M, KM, FT, MI");
}

void reply_geo_point(struct call *call, struct geo_point point)
{
    reply_array(call, 2);
    reply_double(call, point.longitude);
    reply_double(call, point.latitude);
}

void reply_geo_distance(struct call *call, double distance)
{
    enum { SCALE = 10000 };
    int64_t scaled = llrint(distance * SCALE);
    char text[2 * INTEGER_TEXT_MAX], *point = write_i64(text, scaled / SCALE);

    /* A leading 1 keeps the fraction's zeros, and the point then takes its place. */
    char *end = write_i64(point, SCALE + scaled % SCALE);
    *point = '.';
    reply_bulk(call, (struct bytes){text, (size_t)(end - text)});
}

static bool read_position(struct call *call, int index, double *score)
{
    struct geo_point point;

    if (!arg_geo_point(call, index, &point)) return false;
    *score = geo_score_of(point);
    return true;
}

static void cmd_geoadd(struct call *call)
{
    struct zadd add = {.stride = 3, .read_score = read_position};

    if (!zadd_parse(call, ZADD_NX | ZADD_XX | ZADD_CH, &add)) return;
    if (add.options & ZADD_NX && add.options & ZADD_XX)
        reply_error(call, ERR_SYNTAX);
    else
        zadd_run(call, &add);
}

static void reply_each_member(struct call *call, void (*reply_found)(struct call *, struct geo_point),
                              void (*reply_missing)(struct call *))
{
    struct zset zset;
    struct zset_place place;

    if (!zset_key_read(call, call->argv[1], &zset)) return;
    reply_array(call, (size_t)call->argc - 2);
    for (int i = 2; i < call->argc; i++) {
        if (zset_find(&zset, call->argv[i], &place))
            reply_found(call, geo_point_of(place.score));
        else
            reply_missing(call);
    }
}

static void reply_geohash(struct call *call, struct geo_point point)
{
    char text[GEOHASH_TEXT_SIZE];

    geo_write_hash(text, point);
    reply_bulk(call, (struct bytes){text, sizeof text});
}

static void cmd_geopos(struct call *call) { reply_each_member(call, reply_geo_point, reply_null_array); }
static void cmd_geohash(struct call *call) { reply_each_member(call, reply_geohash, reply_null); }

static bool parse_optional_unit(struct call *call, double *unit_m)
{
    if (call->argc > 5) return reply_error(call, ERR_SYNTAX);
    return call->argc == 4 || arg_geo_unit(call, 4, unit_m);
}

static void cmd_geodist(struct call *call)
{
    double unit_m = 1;
    struct zset zset;
    struct zset_place from, to;

    if (!parse_optional_unit(call, &unit_m) || !zset_key_read(call, call->argv[1], &zset)) return;
    if (zset_find(&zset, call->argv[2], &from) && zset_find(&zset, call->argv[3], &to))
        reply_geo_distance(call, geo_distance_m(geo_point_of(from.score), geo_point_of(to.score)) / unit_m);
    else
        reply_null(call);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "geoadd", .run = cmd_geoadd, .arity = -5,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_GEO,
        .docs = {.since = "3.2.0", .complexity = "O(log N) for each member",
                 .syntax = "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]",
                 .summary = "Adds members to a sorted set, with their positions on Earth for scores."},
    },
    {
        .name = "geopos", .run = cmd_geopos, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_GEO,
        .docs = {.since = "3.2.0", .complexity = "O(1) for each member", .syntax = "key [member [member ...]]",
                 .summary = "Returns the longitude and latitude of members."},
    },
    {
        .name = "geohash", .run = cmd_geohash, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_GEO,
        .docs = {.since = "3.2.0", .complexity = "O(1) for each member", .syntax = "key [member [member ...]]",
                 .summary = "Returns the positions of members as standard geohash strings."},
    },
    {
        .name = "geodist", .run = cmd_geodist, .arity = -4,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_GEO,
        .docs = {.since = "3.2.0", .complexity = "O(1)", .syntax = "key member1 member2 [M | KM | FT | MI]",
                 .summary = "Returns the distance between two members."},
    },
};
// clang-format on
COMMAND_FAMILY("geo", commands);
