#include "server/commands/geo/query.h"

#include "net/real.h"
#include "server/commands/arguments.h"
#include "server/commands/geo/points.h"
#include "server/commands/zset/common.h"

enum { RADIUS_OPTIONS_AT = 6, BY_MEMBER_OPTIONS_AT = 5 };

struct parser {
    struct call *call;
    struct geo_query *query;
    enum geo_syntax syntax;
    int next; /* The first argument that has not been read. */
    bool from_member, from_point, by_radius, by_box;
};

static bool may_store(const struct parser *parser) { return parser->call->command->flags & CMD_WRITE; }

/* Steps over `word` if it comes next, with at least that many operands after it. */
static bool accept(struct parser *parser, const char *word, int operands)
{
    if (parser->next + operands >= parser->call->argc || !arg_is(parser->call, parser->next, word)) return false;
    parser->next++;
    return true;
}

static bool parse_point(struct parser *parser)
{
    parser->from_point = true;
    parser->next += 2;
    return arg_geo_point(parser->call, parser->next - 2, &parser->query->shape.centre);
}

/* A missing key has no matches around any centre. */
static bool parse_member(struct parser *parser)
{
    struct bytes member = parser->call->argv[parser->next++];
    struct zset_place place;

    parser->from_member = true;
    if (!zset_count(&parser->query->zset)) return true;
    if (!zset_find(&parser->query->zset, member, &place))
        return reply_error(parser->call, "ERR could not decode requested zset member");
    parser->query->shape.centre = geo_point_of(place.score);
    return true;
}

static bool parse_length(struct parser *parser, const char *name, double *length)
{
    return bytes_to_double(parser->call->argv[parser->next++], length) ||
           reply_errorf(parser->call, "ERR need numeric %s", name);
}

static bool parse_radius(struct parser *parser)
{
    struct geo_query *query = parser->query;
    double radius;

    if (!parse_length(parser, "radius", &radius)) return false;
    if (radius < 0) return reply_error(parser->call, "ERR radius cannot be negative");
    if (!arg_geo_unit(parser->call, parser->next++, &query->unit_m)) return false;
    query->shape.radius_m = radius * query->unit_m;
    parser->by_radius = true;
    return true;
}

static bool parse_box(struct parser *parser)
{
    struct geo_query *query = parser->query;
    double width, height;

    if (!parse_length(parser, "width", &width) || !parse_length(parser, "height", &height)) return false;
    if (width < 0 || height < 0) return reply_error(parser->call, "ERR height or width cannot be negative");
    if (!arg_geo_unit(parser->call, parser->next++, &query->unit_m)) return false;
    query->shape.width_m = width * query->unit_m;
    query->shape.height_m = height * query->unit_m;
    query->shape.is_box = parser->by_box = true;
    return true;
}

static bool parse_count(struct parser *parser)
{
    if (!arg_i64(parser->call, parser->next++, &parser->query->count)) return false;
    return parser->query->count > 0 || reply_error(parser->call, "ERR COUNT must be > 0");
}

static bool parse_search_option(struct parser *parser)
{
    if (!parser->from_point && accept(parser, "frommember", 1)) return parse_member(parser);
    if (!parser->from_member && accept(parser, "fromlonlat", 2)) return parse_point(parser);
    if (!parser->by_box && accept(parser, "byradius", 2)) return parse_radius(parser);
    if (!parser->by_radius && accept(parser, "bybox", 3)) return parse_box(parser);
    if (!may_store(parser) || !accept(parser, "storedist", 0)) return reply_error(parser->call, ERR_SYNTAX);
    parser->query->stores_distance = true;
    return true;
}

static bool parse_radius_option(struct parser *parser)
{
    parser->query->stores_distance = accept(parser, "storedist", 1);
    if (!may_store(parser) || !(parser->query->stores_distance || accept(parser, "store", 1)))
        return reply_error(parser->call, ERR_SYNTAX);
    parser->query->destination_index = parser->next++;
    return true;
}

static bool parse_option(struct parser *parser)
{
    struct geo_query *query = parser->query;

    if (accept(parser, "withdist", 0))
        query->with_distance = true;
    else if (accept(parser, "withhash", 0))
        query->with_score = true;
    else if (accept(parser, "withcoord", 0))
        query->with_point = true;
    else if (accept(parser, "any", 0))
        query->takes_any = true;
    else if (accept(parser, "asc", 0))
        query->order = GEO_NEAREST_FIRST;
    else if (accept(parser, "desc", 0))
        query->order = GEO_FARTHEST_FIRST;
    else if (accept(parser, "count", 1))
        return parse_count(parser);
    else
        return parser->syntax == GEO_SEARCH ? parse_search_option(parser) : parse_radius_option(parser);
    return true;
}

static bool parse_fixed_arguments(struct parser *parser)
{
    if (parser->syntax == GEO_SEARCH) return true;
    if (parser->syntax == GEO_RADIUS) return parse_point(parser) && parse_radius(parser);
    if (zset_count(&parser->query->zset)) return parse_member(parser) && parse_radius(parser);
    parser->next = BY_MEMBER_OPTIONS_AT; /* Redis does not check the radius around a member of a missing key. */
    return true;
}

static bool check_options(const struct parser *parser)
{
    struct call *call = parser->call;
    const struct geo_query *query = parser->query;
    bool is_search = parser->syntax == GEO_SEARCH;

    if (query->destination_index && (query->with_distance || query->with_score || query->with_point))
        return reply_errorf(call, "ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options",
                            is_search ? "GEOSEARCHSTORE" : "STORE option in GEORADIUS");
    if (is_search && !parser->from_member && !parser->from_point)
        return reply_errorf(call, "ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %.*s",
                            BYTES_PRINTF(call->argv[0]));
    if (is_search && !parser->by_radius && !parser->by_box)
        return reply_errorf(call, "ERR exactly one of BYRADIUS and BYBOX can be specified for %.*s",
                            BYTES_PRINTF(call->argv[0]));
    return !query->takes_any || query->count || reply_error(call, "ERR the ANY argument requires COUNT argument");
}

bool geo_query_parse(struct call *call, enum geo_syntax syntax, struct geo_query *query)
{
    struct parser parser = {.call = call, .query = query, .syntax = syntax, .next = 1};

    *query = (struct geo_query){.unit_m = 1};
    if (syntax == GEO_SEARCH && may_store(&parser)) query->destination_index = parser.next++;
    if (!zset_key_read(call, call->argv[parser.next++], &query->zset) || !parse_fixed_arguments(&parser)) return false;
    while (parser.next < call->argc)
        if (!parse_option(&parser)) return false;
    if (query->count && !query->takes_any && query->order == GEO_UNSORTED) query->order = GEO_NEAREST_FIRST;
    return check_options(&parser);
}

/* The last one counts. */
static struct key_range find_destination(const struct bytes *argv, int argc, int index)
{
    struct key_range found = {.first = 1, .last = 0, .step = 1};

    for (; index + 1 < argc; index++)
        if (bytes_is(argv[index], "store") || bytes_is(argv[index], "storedist")) found.first = found.last = ++index;
    return found;
}

struct key_range geo_radius_destination(const struct bytes *argv, int argc)
{
    return find_destination(argv, argc, RADIUS_OPTIONS_AT);
}

struct key_range geo_by_member_destination(const struct bytes *argv, int argc)
{
    return find_destination(argv, argc, BY_MEMBER_OPTIONS_AT);
}
