#include "server/types/geo.h"

#include <math.h>
#include <stdlib.h>

#define EARTH_RADIUS_M 6372797.560856
#define RADIANS_PER_DEGREE (M_PI / 180)

enum { AXIS_BITS = 26, AXIS_CELLS = 1 << AXIS_BITS };

/* Puts a zero bit above each bit. */
static uint64_t spread_bits(uint32_t value)
{
    uint64_t bits = value;

    bits = (bits | bits << 16) & 0x0000ffff0000ffff;
    bits = (bits | bits << 8) & 0x00ff00ff00ff00ff;
    bits = (bits | bits << 4) & 0x0f0f0f0f0f0f0f0f;
    bits = (bits | bits << 2) & 0x3333333333333333;
    return (bits | bits << 1) & 0x5555555555555555;
}

static uint32_t gather_even_bits(uint64_t bits)
{
    bits &= 0x5555555555555555;
    bits = (bits | bits >> 1) & 0x3333333333333333;
    bits = (bits | bits >> 2) & 0x0f0f0f0f0f0f0f0f;
    bits = (bits | bits >> 4) & 0x00ff00ff00ff00ff;
    bits = (bits | bits >> 8) & 0x0000ffff0000ffff;
    return (uint32_t)(bits | bits >> 16);
}

static uint64_t interleave(uint32_t column, uint32_t row) { return spread_bits(column) << 1 | spread_bits(row); }

/* An axis runs from -limit to limit. The upper limit itself has a cell of its own, one past the rest. */
static uint32_t cell_at(double degrees, double limit)
{
    return (uint32_t)((MIN(MAX(degrees, -limit), limit) + limit) / (2 * limit) * AXIS_CELLS);
}

static double cell_edge(double cell, double limit) { return cell / AXIS_CELLS * (2 * limit) - limit; }

static double cell_middle(uint32_t cell, double limit)
{
    return MIN((cell_edge(cell, limit) + cell_edge(cell + 1.0, limit)) / 2, limit);
}

static uint64_t encode(struct geo_point point, double latitude_limit)
{
    return interleave(cell_at(point.longitude, GEO_LONGITUDE_MAX), cell_at(point.latitude, latitude_limit));
}

bool geo_is_valid(struct geo_point point)
{
    return fabs(point.longitude) <= GEO_LONGITUDE_MAX && fabs(point.latitude) <= GEO_LATITUDE_MAX;
}

double geo_score_of(struct geo_point point) { return (double)encode(point, GEO_LATITUDE_MAX); }

struct geo_point geo_point_of(double score)
{
    uint64_t bits = score >= 0 && score < 0x1p64 ? (uint64_t)score : 0;

    return (struct geo_point){cell_middle(gather_even_bits(bits >> 1), GEO_LONGITUDE_MAX),
                              cell_middle(gather_even_bits(bits), GEO_LATITUDE_MAX)};
}

void geo_write_hash(char to[static GEOHASH_TEXT_SIZE], struct geo_point point)
{
    uint64_t bits = encode(point, 90);

    for (int i = 0; i < GEOHASH_TEXT_SIZE - 1; i++)
        to[i] = "0123456789bcdefghjkmnpqrstuvwxyz"[bits >> (2 * AXIS_BITS - 5 * (i + 1)) & 31];
    to[GEOHASH_TEXT_SIZE - 1] = '0'; /* A score has too few bits for the last letter. */
}

static double radians(double degrees) { return degrees * RADIANS_PER_DEGREE; }

static double north_south_m(struct geo_point from, struct geo_point to)
{
    return EARTH_RADIUS_M * fabs(radians(to.latitude) - radians(from.latitude));
}

/* The haversine formula. */
double geo_distance_m(struct geo_point from, struct geo_point to)
{
    double across = sin((radians(to.longitude) - radians(from.longitude)) / 2);
    if (across == 0) return north_south_m(from, to);

    double along = sin((radians(to.latitude) - radians(from.latitude)) / 2);
    double haversine = along * along + cos(radians(from.latitude)) * cos(radians(to.latitude)) * across * across;
    return 2 * EARTH_RADIUS_M * asin(sqrt(MIN(haversine, 1)));
}

/* A box's width is measured at the point's own latitude. */
bool geo_contains(const struct geo_shape *shape, struct geo_point point, double *distance_m)
{
    struct geo_point abreast = {shape->centre.longitude, point.latitude};

    if (shape->is_box && (north_south_m(shape->centre, point) > shape->height_m / 2 ||
                          geo_distance_m(point, abreast) > shape->width_m / 2))
        return false;
    *distance_m = geo_distance_m(shape->centre, point);
    return shape->is_box || *distance_m <= shape->radius_m;
}

/* How many degrees a shape reaches from its centre along each axis. */
static struct geo_point reach_of(const struct geo_shape *shape)
{
    const double rounding_margin = 1e-9;
    double north = (shape->is_box ? shape->height_m / 2 : shape->radius_m) / EARTH_RADIUS_M, east = M_PI;
    double latitude = radians(fabs(shape->centre.latitude));

    if (shape->is_box) {
        /* It spans the most degrees along its edge nearest a pole. */
        double half_angle = MIN(shape->width_m / 4 / EARTH_RADIUS_M, M_PI_2);
        double sine = sin(half_angle) / cos(MIN(latitude + north, radians(GEO_LATITUDE_MAX)));
        if (sine < 1) east = 2 * asin(sine);
    } else if (latitude + north < M_PI_2) {
        east = asin(MIN(sin(north) / cos(latitude), 1));
    }
    return (struct geo_point){east / RADIANS_PER_DEGREE + rounding_margin,
                              north / RADIANS_PER_DEGREE + rounding_margin};
}

/* The cells along one axis, both ends included. */
struct stretch {
    uint32_t first, last;
};

static struct stretch stretch_around(double degrees, double reach, double limit)
{
    return (struct stretch){cell_at(degrees - reach, limit), cell_at(degrees + reach, limit)};
}

static struct stretch coarsen(struct stretch stretch) { return (struct stretch){stretch.first / 2, stretch.last / 2}; }

/* Covers a rectangle with the finest grid that needs few cells. Returns the end of the ranges that it added. */
static struct geo_range *cover_rectangle(struct stretch columns, struct stretch rows, struct geo_range *ranges)
{
    int shift = 0;

    for (; MAX(columns.last - columns.first, rows.last - rows.first) >= GEO_COVER_SIDE; shift += 2) {
        columns = coarsen(columns);
        rows = coarsen(rows);
    }
    for (uint32_t column = columns.first; column <= columns.last; column++)
        for (uint32_t row = rows.first; row <= rows.last; row++)
            *ranges++ = (struct geo_range){interleave(column, row) << shift, (interleave(column, row) + 1) << shift};
    return ranges;
}

static int compare_ranges(const void *a, const void *b)
{
    const struct geo_range *first = a, *second = b;
    return (first->low > second->low) - (first->low < second->low);
}

size_t geo_cover(const struct geo_shape *shape, struct geo_range ranges[static GEO_COVER_MAX])
{
    struct geo_point centre = shape->centre, reach = reach_of(shape);
    struct stretch rows = stretch_around(centre.latitude, reach.latitude, GEO_LATITUDE_MAX);
    struct geo_range *end =
        cover_rectangle(stretch_around(centre.longitude, reach.longitude, GEO_LONGITUDE_MAX), rows, ranges);

    if (fabs(centre.longitude) + reach.longitude >= GEO_LONGITUDE_MAX) {
        double wrapped = centre.longitude - copysign(2 * GEO_LONGITUDE_MAX, centre.longitude);
        end = cover_rectangle(stretch_around(wrapped, reach.longitude, GEO_LONGITUDE_MAX), rows, end);
    }
    qsort(ranges, (size_t)(end - ranges), sizeof *ranges, compare_ranges);

    size_t count = 1;
    for (const struct geo_range *range = ranges + 1; range < end; range++) {
        if (range->low > ranges[count - 1].high)
            ranges[count++] = *range;
        else
            ranges[count - 1].high = MAX(ranges[count - 1].high, range->high);
    }
    return count;
}
