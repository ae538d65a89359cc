#include <criterion/criterion.h>
#include <math.h>

#include "net/random.h"
#include "server/types/geo.h"

static double between(uint64_t *seed, double low, double high)
{
    return low + (high - low) * ((double)random_next(seed) / 0x1p64);
}

static struct geo_point onto_the_map(double longitude, double latitude)
{
    return (struct geo_point){remainder(longitude, 360), MIN(MAX(latitude, -GEO_LATITUDE_MAX), GEO_LATITUDE_MAX)};
}

Test(geo, encodes_as_redis_does)
{
    double score = geo_score_of((struct geo_point){13.361389, 38.115556});
    char hash[GEOHASH_TEXT_SIZE + 1] = {0};

    cr_assert_eq(score, 3479099956230698);
    cr_assert_eq(geo_point_of(score).longitude, 13.361389338970184);
    cr_assert_eq(geo_point_of(score).latitude, 38.1155563954963);
    geo_write_hash(hash, geo_point_of(score));
    cr_assert_str_eq(hash, "sqc8b49rny0");
}

Test(geo, any_score_is_a_valid_point)
{
    const double scores[] = {-INFINITY, -1, 0, 0.5, 0x1p52, 0x1p63, 0x1p64, INFINITY};
    for (size_t i = 0; i < COUNT_OF(scores); i++) cr_expect(geo_is_valid(geo_point_of(scores[i])));
}

Test(geo, a_cover_holds_every_point_of_its_shape_once)
{
    uint64_t seed = 1;
    size_t inside = 0;

    for (int round = 0; round < 3000; round++) {
        double size_m = pow(10, between(&seed, -1, 7.8)), degrees = size_m / 1e5, distance_m;
        struct geo_shape shape = {
            .centre = onto_the_map(round % 3 ? between(&seed, -180, 180) : 180 + between(&seed, -degrees, degrees),
                                   between(&seed, -90, 90)),
            .is_box = round % 2,
            .radius_m = size_m,
            .width_m = size_m * between(&seed, 0, 2),
            .height_m = size_m * between(&seed, 0, 2),
        };
        struct geo_range ranges[GEO_COVER_MAX];
        size_t count = geo_cover(&shape, ranges);

        for (int i = 0; i < 100; i++) {
            double east = between(&seed, -degrees, degrees) * (i % 2 ? 1 : 12);
            double score = geo_score_of(
                onto_the_map(shape.centre.longitude + east, shape.centre.latitude + between(&seed, -degrees, degrees)));
            if (!geo_contains(&shape, geo_point_of(score), &distance_m)) continue;

            size_t holders = 0;
            for (size_t r = 0; r < count; r++)
                holders += score >= (double)ranges[r].low && score < (double)ranges[r].high;
            if (holders != 1) cr_assert_fail("round %d: %zu ranges hold %.0f", round, holders, score);
            inside++;
        }
    }
    cr_assert_gt(inside, 50000);
}
