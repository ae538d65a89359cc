/* ranges.c: reads, counts, stores and removes the elements between two ranks, scores or members. */
#include <math.h>

#include "net/real.h"
#include "server/commands/arguments.h"
#include "server/commands/zset/common.h"

enum range_kind { BY_RANK, BY_SCORE, BY_MEMBER };

/* The options that a command takes. */
enum { TAKES_WITHSCORES = 1, TAKES_KIND = 2, TAKES_REV = 4 };

struct range {
    enum range_kind kind;
    enum zset_direction direction;
    int64_t start, stop;         /* By rank. */
    struct zset_bound low, high; /* Otherwise. */
    bool with_scores, has_limit;
    int64_t offset, limit;
};

/* Ranks from `first` up. */
struct span {
    size_t first, count;
};

static bool parse_score_bound(struct bytes text, bool is_high, struct zset_bound *bound)
{
    bool is_open = text.size && text.data[0] == '(';

    *bound = (struct zset_bound){.ignores_member = true, .is_after = is_high != is_open};
    return bytes_to_double_loosely(bytes_slice(text, is_open, text.size), &bound->element.score);
}

static bool parse_member_bound(struct bytes text, bool is_high, struct zset_bound *bound)
{
    bool is_end = bytes_equal(text, BYTES("+"));

    if (is_end || bytes_equal(text, BYTES("-"))) {
        *bound = (struct zset_bound){
            .element.score = is_end ? INFINITY : -INFINITY, .ignores_member = true, .is_after = is_end};
        return true;
    }
    if (!text.size || (text.data[0] != '(' && text.data[0] != '[')) return false;
    *bound = (struct zset_bound){.element.member = bytes_slice(text, 1, text.size),
                                 .ignores_score = true,
                                 .is_after = is_high != (text.data[0] == '(')};
    return true;
}

/* Reads the two arguments from `index`. A descending range names its high end first. */
static bool parse_ends(struct call *call, int index, struct range *range)
{
    bool descends = range->direction == ZSET_DESCENDING;
    struct bytes low = call->argv[index + descends], high = call->argv[index + !descends];

    if (range->kind == BY_RANK) return arg_i64(call, index, &range->start) && arg_i64(call, index + 1, &range->stop);
    if (range->kind == BY_SCORE)
        return (parse_score_bound(low, false, &range->low) && parse_score_bound(high, true, &range->high)) ||
               reply_error(call, "ERR min or max is not a float");
    return (parse_member_bound(low, false, &range->low) && parse_member_bound(high, true, &range->high)) ||
           reply_error(call, "ERR min or max not valid string range item");
}

static bool parse_options(struct call *call, int index, unsigned takes, struct range *range)
{
    for (; index < call->argc; index++) {
        if (takes & TAKES_WITHSCORES && arg_is(call, index, "withscores")) {
            range->with_scores = true;
        } else if (index + 2 < call->argc && arg_is(call, index, "limit")) {
            if (!arg_i64(call, index + 1, &range->offset) || !arg_i64(call, index + 2, &range->limit)) return false;
            range->has_limit = true;
            index += 2;
        } else if (takes & TAKES_REV && range->direction == ZSET_ASCENDING && arg_is(call, index, "rev")) {
            range->direction = ZSET_DESCENDING;
        } else if (takes & TAKES_KIND && range->kind == BY_RANK && arg_is(call, index, "byscore")) {
            range->kind = BY_SCORE;
        } else if (takes & TAKES_KIND && range->kind == BY_RANK && arg_is(call, index, "bylex")) {
            range->kind = BY_MEMBER;
        } else {
            return reply_error(call, ERR_SYNTAX);
        }
    }
    /* Redis overlooks a LIMIT whose count is -1. */
    if (range->kind == BY_RANK && range->has_limit && range->limit != -1)
        return reply_error(call, ERR_SYNTAX ", LIMIT is only supported in combination with either BYSCORE or BYLEX");
    if (range->kind == BY_MEMBER && range->with_scores)
        return reply_error(call, ERR_SYNTAX ", WITHSCORES not supported in combination with BYLEX");
    return true;
}

static struct span span_of(const struct zset *zset, const struct range *range)
{
    bool descends = range->direction == ZSET_DESCENDING;
    struct span span;

    if (range->kind == BY_RANK) {
        clamp_range(range->start, range->stop, zset_count(zset), &span.first, &span.count);
        if (descends && span.count) span.first = zset_count(zset) - span.first - span.count;
        return span;
    }
    size_t first = zset_count_before(zset, &range->low), end = zset_count_before(zset, &range->high);
    span = (struct span){first, end > first ? end - first : 0};
    if (!range->has_limit) return span;

    /* As unsigned numbers, a negative offset skips everything and a negative limit is none. */
    size_t skipped = MIN((uint64_t)range->offset, span.count), kept = MIN((uint64_t)range->limit, span.count - skipped);
    return (struct span){descends ? end - skipped - kept : first + skipped, kept};
}

/* Parses the range that follows the key at `key_index`, and finds it. */
static bool find_range(struct call *call, int key_index, unsigned takes, struct range *range, struct zset *zset,
                       struct span *span)
{
    if (!parse_options(call, key_index + 3, takes, range) || !parse_ends(call, key_index + 1, range) ||
        !zset_key_read(call, call->argv[key_index], zset))
        return false;
    *span = span_of(zset, range);
    return true;
}

static void reply_range(struct call *call, enum range_kind kind, enum zset_direction direction, unsigned takes)
{
    struct range range = {.kind = kind, .direction = direction};
    struct zset zset;
    struct span span;

    if (!find_range(call, 1, takes | TAKES_WITHSCORES, &range, &zset, &span)) return;
    struct zset_iterator iterator = zset_iterate(&zset, span.first, span.count, range.direction);
    reply_elements(call, &iterator, reply_element_array(call, span.count, range.with_scores));
}

static void cmd_zrange(struct call *call) { reply_range(call, BY_RANK, ZSET_ASCENDING, TAKES_KIND | TAKES_REV); }
static void cmd_zrevrange(struct call *call) { reply_range(call, BY_RANK, ZSET_DESCENDING, 0); }
static void cmd_zrangebyscore(struct call *call) { reply_range(call, BY_SCORE, ZSET_ASCENDING, 0); }
static void cmd_zrevrangebyscore(struct call *call) { reply_range(call, BY_SCORE, ZSET_DESCENDING, 0); }
static void cmd_zrangebylex(struct call *call) { reply_range(call, BY_MEMBER, ZSET_ASCENDING, 0); }
static void cmd_zrevrangebylex(struct call *call) { reply_range(call, BY_MEMBER, ZSET_DESCENDING, 0); }

static void cmd_zrangestore(struct call *call)
{
    struct range range = {.kind = BY_RANK};
    struct zset source, result = {0};
    struct span span;

    if (!find_range(call, 2, TAKES_KIND | TAKES_REV, &range, &source, &span)) return;
    zset_build_from(&result, zset_iterate(&source, span.first, span.count, ZSET_ASCENDING), zset_limits_of(call));
    zset_key_store(call, call->argv[1], result, "zrangestore");
}

static void count_range(struct call *call, enum range_kind kind)
{
    struct zset zset;
    struct span span;

    if (find_range(call, 1, 0, &(struct range){.kind = kind}, &zset, &span)) reply_integer(call, (int64_t)span.count);
}

static void cmd_zcount(struct call *call) { count_range(call, BY_SCORE); }
static void cmd_zlexcount(struct call *call) { count_range(call, BY_MEMBER); }

static void remove_range(struct call *call, enum range_kind kind)
{
    struct range range = {.kind = kind};
    struct entry *entry;

    if (!parse_ends(call, 2, &range) || !key_edit_as(call, call->argv[1], TYPE_ZSET, &entry)) return;
    struct span span = entry ? span_of(entry_object(entry), &range) : (struct span){0};
    if (span.count) {
        /* Deleting the key instead frees a large set in the background. */
        bool removes_all = span.count == zset_count(entry_object(entry));
        if (!removes_all) zset_remove_range(entry_object(entry), span.first, span.count);
        call_changed(call, call->argv[1], NOTIFY_ZSET, call->command->name);
        if (removes_all) key_delete_emptied(call, call->argv[1], entry);
    }
    reply_integer(call, (int64_t)span.count);
}

static void cmd_zremrangebyrank(struct call *call) { remove_range(call, BY_RANK); }
static void cmd_zremrangebyscore(struct call *call) { remove_range(call, BY_SCORE); }
static void cmd_zremrangebylex(struct call *call) { remove_range(call, BY_MEMBER); }

// clang-format off
static struct command commands[] = {
    {
        .name = "zrange", .run = cmd_zrange, .arity = -4,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
        .docs = {.since = "1.2.0", .complexity = "O(log N + M) for M elements",
                 .syntax = "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
                 .summary = "Returns the members between two ranks, scores or names."},
    },
    {
        .name = "zrangestore", .run = cmd_zrangestore, .arity = -5,
        .keys = KEY_AT(1, KEY_OW | KEY_UPDATE),
        .more_keys = KEY_AT(2, KEY_RO | KEY_ACCESS),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SORTEDSET,
        .docs = {.since = "6.2.0", .complexity = "O(log N + M log M) for M elements",
                 .syntax = "dst src min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]",
                 .summary = "Stores a range of one sorted set as another."},
    },
    {
        .name = "zrevrange", .run = cmd_zrevrange, .arity = -4,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
        .docs = {.since = "1.2.0", .complexity = "O(log N + M) for M elements", .syntax = "key start stop [WITHSCORES]",
                 .summary = "Returns the members between two ranks, counting from the highest score."},
    },
    {
        .name = "zrangebyscore", .run = cmd_zrangebyscore, .arity = -4,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
        .docs = {.since = "1.0.5", .complexity = "O(log N + M) for M elements",
                 .syntax = "key min max [WITHSCORES] [LIMIT offset count]",
                 .summary = "Returns the members between two scores, lowest first."},
    },
    {
        .name = "zrevrangebyscore", .run = cmd_zrevrangebyscore, .arity = -4,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
        .docs = {.since = "2.2.0", .complexity = "O(log N + M) for M elements",
                 .syntax = "key max min [WITHSCORES] [LIMIT offset count]",
                 .summary = "Returns the members between two scores, highest first."},
    },
    {
        .name = "zrangebylex", .run = cmd_zrangebylex, .arity = -4,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
        .docs = {.since = "2.8.9", .complexity = "O(log N + M) for M elements",
                 .syntax = "key min max [LIMIT offset count]",
                 .summary = "Returns the members between two names, where all scores are equal."},
    },
    {
        .name = "zrevrangebylex", .run = cmd_zrevrangebylex, .arity = -4,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SORTEDSET,
        .docs = {.since = "2.8.9", .complexity = "O(log N + M) for M elements",
                 .syntax = "key max min [LIMIT offset count]",
                 .summary = "Returns the members between two names, last first, where all scores are equal."},
    },
    {
        .name = "zcount", .run = cmd_zcount, .arity = 4,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "2.0.0", .complexity = "O(log N)", .syntax = "key min max",
                 .summary = "Counts the members between two scores."},
    },
    {
        .name = "zlexcount", .run = cmd_zlexcount, .arity = 4,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "2.8.9", .complexity = "O(log N)", .syntax = "key min max",
                 .summary = "Counts the members between two names, where all scores are equal."},
    },
    {
        .name = "zremrangebyrank", .run = cmd_zremrangebyrank, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_SORTEDSET,
        .docs = {.since = "2.0.0", .complexity = "O(log N + M) for M elements", .syntax = "key start stop",
                 .summary = "Removes the members between two ranks."},
    },
    {
        .name = "zremrangebyscore", .run = cmd_zremrangebyscore, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_SORTEDSET,
        .docs = {.since = "1.2.0", .complexity = "O(log N + M) for M elements", .syntax = "key min max",
                 .summary = "Removes the members between two scores."},
    },
    {
        .name = "zremrangebylex", .run = cmd_zremrangebylex, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_SORTEDSET,
        .docs = {.since = "2.8.9", .complexity = "O(log N + M) for M elements", .syntax = "key min max",
                 .summary = "Removes the members between two names, where all scores are equal."},
    },
};
// clang-format on
COMMAND_FAMILY("sorted-set", commands);
