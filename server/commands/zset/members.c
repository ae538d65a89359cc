/* members.c: reads and removes the members of a sorted set by name, at random or by cursor. */
#include <stdio.h>

#include "net/random.h"
#include "net/real.h"
#include "server/commands/arguments.h"
#include "server/commands/sampling.h"
#include "server/commands/scan_reply.h"
#include "server/commands/zset/common.h"

static void cmd_zrem(struct call *call)
{
    struct entry *entry;
    struct zset_place place;
    int64_t removed = 0;

    if (!key_edit_as(call, call->argv[1], TYPE_ZSET, &entry)) return;
    for (int i = 2; entry && i < call->argc; i++) {
        if (!zset_find(entry_object(entry), call->argv[i], &place)) continue;
        zset_remove(entry_object(entry), &place);
        removed++;
    }
    if (removed) zset_key_shrunk(call, call->argv[1], entry, "zrem");
    reply_integer(call, removed);
}

static void cmd_zcard(struct call *call)
{
    struct zset zset;
    if (zset_key_read(call, call->argv[1], &zset)) reply_integer(call, (int64_t)zset_count(&zset));
}

static void reply_score(struct call *call, const struct zset *zset, struct bytes member)
{
    struct zset_place place;

    if (zset_find(zset, member, &place))
        reply_double(call, place.score);
    else
        reply_null(call);
}

static void cmd_zscore(struct call *call)
{
    struct zset zset;
    if (zset_key_read(call, call->argv[1], &zset)) reply_score(call, &zset, call->argv[2]);
}

static void cmd_zmscore(struct call *call)
{
    struct zset zset;

    if (!zset_key_read(call, call->argv[1], &zset)) return;
    reply_array(call, (size_t)call->argc - 2);
    for (int i = 2; i < call->argc; i++) reply_score(call, &zset, call->argv[i]);
}

static bool parse_rank_option(struct call *call)
{
    if (call->argc > 4) return reply_arity_error(call);
    return call->argc == 3 || arg_is(call, 3, "withscore") || reply_error(call, ERR_SYNTAX);
}

static void reply_rank(struct call *call, enum zset_direction direction)
{
    bool with_score = call->argc > 3;
    struct zset zset;
    struct zset_place place;

    if (!parse_rank_option(call) || !zset_key_read(call, call->argv[1], &zset)) return;
    if (!zset_find(&zset, call->argv[2], &place)) {
        (with_score ? reply_null_array : reply_null)(call);
        return;
    }
    size_t rank = zset_rank(&zset, &place);
    if (with_score) reply_array(call, 2);
    reply_integer(call, (int64_t)(direction == ZSET_ASCENDING ? rank : zset_count(&zset) - 1 - rank));
    if (with_score) reply_double(call, place.score);
}

static void cmd_zrank(struct call *call) { reply_rank(call, ZSET_ASCENDING); }
static void cmd_zrevrank(struct call *call) { reply_rank(call, ZSET_DESCENDING); }

static union pick draw_rank(const void *zset) { return (union pick){.rank = random_below(zset_count(zset))}; }

static void list_ranks(const void *zset, union pick *picks)
{
    for (size_t rank = 0, count = zset_count(zset); rank < count; rank++) picks[rank].rank = rank;
}

static void reply_pick(struct call *call, const void *zset, union pick pick, bool with_score)
{
    reply_element(call, zset_at(zset, pick.rank), with_score ? ELEMENT_FLAT : ELEMENT_MEMBER);
}

static void cmd_zrandmember(struct call *call)
{
    static const struct sampler sampler = {"withscores", draw_rank, list_ranks, reply_pick};
    struct sample sample;
    struct zset zset;

    if (!sample_parse(&sample, call, &sampler) || !zset_key_read(call, call->argv[1], &zset)) return;
    sample_reply(&sample, (struct population){&zset, zset_count(&zset), .is_packed = !zset_is_tree(&zset)});
}

static void scan_packed_element(struct zset_element element, void *scan)
{
    if (!scan_matches(scan, element.member)) return;
    scan_add(scan, element.member);
    scan_add(scan, DOUBLE_BYTES(element.score));
}

/* Redis gives all 17 digits of a score when it scans a large set. */
static void scan_tree_element(struct zset_element element, void *scan)
{
    char text[DOUBLE_TEXT_MAX];

    if (!scan_matches(scan, element.member)) return;
    scan_add(scan, element.member);
    scan_add(scan, (struct bytes){text, (size_t)snprintf(text, sizeof text, "%.17g", element.score)});
}

static void cmd_zscan(struct call *call)
{
    struct scan scan;
    struct zset zset;

    if (!scan_parse_cursor(&scan, call, 2) || !zset_key_read(call, call->argv[1], &zset)) return;
    if (zset_count(&zset) && !scan_parse_options(&scan, 3, 0)) return;
    zset_visit_fn *visit = zset_is_tree(&zset) ? scan_tree_element : scan_packed_element;
    scan_finish(&scan, zset_scan(&zset, scan.cursor, scan.count, visit, &scan));
}

// clang-format off
static struct command commands[] = {
    {
        .name = "zrem", .run = cmd_zrem, .arity = -3,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "1.2.0", .complexity = "O(log N) for each member", .syntax = "key member [member ...]",
                 .summary = "Removes members from a sorted set."},
    },
    {
        .name = "zcard", .run = cmd_zcard, .arity = 2,
        .keys = KEY_AT(1, KEY_RO),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "1.2.0", .complexity = "O(1)", .syntax = "key",
                 .summary = "Counts the members of a sorted set."},
    },
    {
        .name = "zscore", .run = cmd_zscore, .arity = 3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "1.2.0", .complexity = "O(1)", .syntax = "key member",
                 .summary = "Returns a member's score."},
    },
    {
        .name = "zmscore", .run = cmd_zmscore, .arity = -3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "6.2.0", .complexity = "O(1) for each member", .syntax = "key member [member ...]",
                 .summary = "Returns the scores of several members."},
    },
    {
        .name = "zrank", .run = cmd_zrank, .arity = -3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "2.0.0", .complexity = "O(log N)", .syntax = "key member [WITHSCORE]",
                 .summary = "Returns a member's position, counting from the lowest score."},
    },
    {
        .name = "zrevrank", .run = cmd_zrevrank, .arity = -3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "2.0.0", .complexity = "O(log N)", .syntax = "key member [WITHSCORE]",
                 .summary = "Returns a member's position, counting from the highest score."},
    },
    {
        .name = "zrandmember", .run = cmd_zrandmember, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "6.2.0", .complexity = "O(log N) for each member returned",
                 .syntax = "key [count [WITHSCORES]]",
                 .summary = "Returns random members, which may repeat if the count is negative."},
    },
    {
        .name = "zscan", .run = cmd_zscan, .arity = -3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "2.8.0", .complexity = "O(1) for each element visited",
                 .syntax = "key cursor [MATCH pattern] [COUNT count]",
                 .summary = "Walks the members and scores of a sorted set, some with each call."},
    },
};
// clang-format on
COMMAND_FAMILY("sorted-set", commands);
