/* geo.h: positions on Earth as scores of a sorted set, in Redis's format and with its measure of distance.
 *
 * A score interleaves 26 bits of longitude with 26 of latitude, so every cell of a grid over the world, at any
 * power-of-two size, is one range of scores. */
#pragma once

#include "net/base.h"

#define GEO_LONGITUDE_MAX 180.0
#define GEO_LATITUDE_MAX 85.05112878 /* Where the square Mercator map ends. */

enum { GEOHASH_TEXT_SIZE = 11, GEO_COVER_SIDE = 4, GEO_COVER_MAX = 2 * GEO_COVER_SIDE * GEO_COVER_SIDE };

/* In degrees. */
struct geo_point {
    double longitude, latitude;
};

/* A circle, or a box of that width and height. */
struct geo_shape {
    struct geo_point centre;
    bool is_box;
    double radius_m, width_m, height_m;
};

/* The scores from `low` up to but without `high`. */
struct geo_range {
    uint64_t low, high;
};

bool geo_is_valid(struct geo_point point);

/* The point must be valid. */
double geo_score_of(struct geo_point point);

/* The middle of the smallest cell. Any score gives a valid point. */
struct geo_point geo_point_of(double score);

/* Writes the standard geohash, unterminated. */
void geo_write_hash(char to[static GEOHASH_TEXT_SIZE], struct geo_point point);

double geo_distance_m(struct geo_point from, struct geo_point to);

/* If the point is inside, gives its distance from the centre. */
bool geo_contains(const struct geo_shape *shape, struct geo_point point, double *distance_m);

/* Gives ascending, separate ranges that hold the score of every point inside the shape, and returns their number. */
size_t geo_cover(const struct geo_shape *shape, struct geo_range ranges[static GEO_COVER_MAX]);
