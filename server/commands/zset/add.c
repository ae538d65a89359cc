/* add.c: adds members to a sorted set and changes their scores. */
#include <ctype.h>
#include <math.h>

#include "net/memory.h"
#include "server/commands/arguments.h"
#include "server/commands/zset/common.h"

enum { SCORES_ON_STACK = 128 };

static unsigned option_named(struct bytes word)
{
    static const char *const names[] = {"nx", "xx", "ch", "gt", "lt", "incr"}; /* In the order of their bits. */

    if (!word.size || isdigit((unsigned char)word.data[0])) return 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (bytes_is(word, names[i])) return 1U << i;
    return 0;
}

bool zadd_parse(struct call *call, unsigned allowed, struct zadd *add)
{
    for (add->first_index = 2; add->first_index < call->argc; add->first_index++) {
        unsigned option = option_named(call->argv[add->first_index]) & allowed;
        if (!option) break;
        add->options |= option;
    }
    int words = call->argc - add->first_index;
    add->count = words / add->stride;
    return (words && words % add->stride == 0) || reply_error(call, ERR_SYNTAX);
}

enum outcome { REFUSED, UNCHANGED, RESCORED, ADDED, NOT_A_NUMBER };

/* Leaves the member's new score in the element. */
static enum outcome add_element(struct call *call, struct zset *zset, unsigned options, struct zset_element *element)
{
    struct zset_place place;

    if (!zset_find(zset, element->member, &place)) {
        if (options & ZADD_XX) return REFUSED;
        zset_insert(zset, *element, zset_limits_of(call));
        return ADDED;
    }
    if (options & ZADD_NX) return REFUSED;
    if (options & ZADD_INCR) element->score += place.score;
    if (isnan(element->score)) return NOT_A_NUMBER;
    if ((options & ZADD_GT && element->score <= place.score) || (options & ZADD_LT && element->score >= place.score))
        return REFUSED;
    if (element->score == place.score) return UNCHANGED;
    zset_rescore(zset, &place, element->score);
    return RESCORED;
}

static void add_elements(struct call *call, const struct zadd *add, const double *scores)
{
    struct bytes key = call->argv[1];
    struct entry *entry;
    struct zset_element element = {0};
    enum outcome outcome = REFUSED;
    int64_t added = 0, rescored = 0;

    if (!key_edit_as(call, key, TYPE_ZSET, &entry)) return;
    if (!entry && !(add->options & ZADD_XX)) entry = key_create(call, key, NULL, TYPE_ZSET);
    if (entry && add->count > 1) zset_expect(entry_object(entry), (size_t)add->count, 0, zset_limits_of(call));
    for (int i = 0; entry && i < add->count; i++) {
        element = (struct zset_element){call->argv[add->first_index + (i + 1) * add->stride - 1], scores[i]};
        outcome = add_element(call, entry_object(entry), add->options, &element);
        added += outcome == ADDED;
        rescored += outcome == RESCORED;
    }
    if (added || rescored) call_changed(call, key, NOTIFY_ZSET, add->options & ZADD_INCR ? "zincr" : "zadd");

    if (!(add->options & ZADD_INCR))
        reply_integer(call, add->options & ZADD_CH ? added + rescored : added);
    else if (outcome == NOT_A_NUMBER)
        reply_error(call, "ERR resulting score is not a number (NaN)");
    else if (outcome == REFUSED)
        reply_null(call);
    else
        reply_double(call, element.score);
}

void zadd_run(struct call *call, const struct zadd *add)
{
    double on_stack[SCORES_ON_STACK];
    double *scores = add->count <= SCORES_ON_STACK ? on_stack : mem_alloc((size_t)add->count * sizeof *scores);
    int read = 0;

    while (read < add->count && add->read_score(call, add->first_index + read * add->stride, &scores[read])) read++;
    if (read == add->count) add_elements(call, add, scores);
    if (scores != on_stack) mem_free(scores);
}

static bool check_options(struct call *call, const struct zadd *add)
{
    unsigned conditions = add->options & (ZADD_NX | ZADD_GT | ZADD_LT);

    if (add->options & ZADD_NX && add->options & ZADD_XX)
        return reply_error(call, "ERR XX and NX options at the same time are not compatible");
    if (conditions & (conditions - 1))
        return reply_error(call, "ERR GT, LT, and/or NX options at the same time are not compatible");
    if (add->options & ZADD_INCR && add->count > 1)
        return reply_error(call, "ERR INCR option supports a single increment-element pair");
    return true;
}

static void add_with(struct call *call, unsigned options)
{
    struct zadd add = {.options = options, .stride = 2, .read_score = arg_double};
    if (zadd_parse(call, ~0U, &add) && check_options(call, &add)) zadd_run(call, &add);
}

static void cmd_zadd(struct call *call) { add_with(call, 0); }
static void cmd_zincrby(struct call *call) { add_with(call, ZADD_INCR); }

// clang-format off
static struct command commands[] = {
    {
        .name = "zadd", .run = cmd_zadd, .arity = -4,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "1.2.0", .complexity = "O(log N) for each element",
                 .syntax = "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]",
                 .summary = "Adds members to a sorted set, or gives them new scores."},
    },
    {
        .name = "zincrby", .run = cmd_zincrby, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_SORTEDSET,
        .docs = {.since = "1.2.0", .complexity = "O(log N)", .syntax = "key increment member",
                 .summary = "Adds to a member's score, counting from zero if it is absent."},
    },
};
// clang-format on
COMMAND_FAMILY("sorted-set", commands);
