/* The list commands that read, add and edit. Those that take elements from an end are in pop.c. */
#include "server/commands/list/shared.h"

#include "server/commands/arguments.h"
#include "server/commands/reply.h"

#define ERR_RANK_ZERO                                                                                              \
    "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative to start " \
    "from the end of the list"

static bool check_element(struct call *call, int index)
{
    return call->argv[index].size <= LIST_ELEMENT_MAX || reply_error(call, "ERR Element too large");
}

/* Reads a count whose sign chooses the end to count from. */
static bool arg_directed_count(struct call *call, int index, enum list_end *from, size_t *count)
{
    int64_t number;
    if (!arg_i64_between(call, index, -INT64_MAX, INT64_MAX, NULL, &number)) return false;

    *from = number < 0 ? LIST_TAIL : LIST_HEAD;
    *count = (size_t)(number < 0 ? -number : number);
    return true;
}

/* An index that is negative counts from the end. The result is not below the length if there is no such element. */
static size_t absolute_index(const struct list *list, int64_t index)
{
    return (size_t)index + (index < 0 ? list_length(list) : 0);
}

static void push(struct call *call, enum list_end end, bool creates)
{
    struct bytes key = call->argv[1];
    struct entry *entry;

    for (int i = 2; i < call->argc; i++)
        if (!check_element(call, i)) return;
    if (!key_edit_as(call, key, TYPE_LIST, &entry)) return;
    if (!entry && !creates) {
        reply_integer(call, 0);
        return;
    }

    struct list *list = push_to_key(call, key, entry, end, call->argv + 2, (size_t)call->argc - 2);
    reply_integer(call, (int64_t)list_length(list));
}

static void cmd_lpush(struct call *call) { push(call, LIST_HEAD, true); }
static void cmd_rpush(struct call *call) { push(call, LIST_TAIL, true); }
static void cmd_lpushx(struct call *call) { push(call, LIST_HEAD, false); }
static void cmd_rpushx(struct call *call) { push(call, LIST_TAIL, false); }

static void cmd_llen(struct call *call)
{
    const struct entry *entry;
    if (key_read_as(call, call->argv[1], TYPE_LIST, &entry)) reply_integer(call, (int64_t)length_of(entry));
}

static void cmd_lindex(struct call *call)
{
    const struct entry *entry;
    char digits[INTEGER_TEXT_MAX];
    int64_t index;

    if (!key_read_as(call, call->argv[1], TYPE_LIST, &entry) || (entry && !arg_i64(call, 2, &index))) return;

    size_t skip = entry ? absolute_index(entry_object(entry), index) : 0;
    if (skip < length_of(entry))
        reply_bulk(call, list_get(entry_object(entry), LIST_HEAD, skip, digits));
    else
        reply_null(call);
}

static void cmd_lrange(struct call *call)
{
    const struct entry *entry;
    int64_t start, stop;
    size_t first, count;

    if (!arg_i64(call, 2, &start) || !arg_i64(call, 3, &stop) || !key_read_as(call, call->argv[1], TYPE_LIST, &entry))
        return;
    clamp_range(start, stop, length_of(entry), &first, &count);
    reply_elements(call, entry, LIST_HEAD, first, count);
}

struct search {
    enum list_end from;
    size_t rank;
    int64_t count, max_length; /* 0 for no limit. */
    bool has_count;
};

static bool parse_search(struct call *call, struct search *search)
{
    *search = (struct search){.from = LIST_HEAD, .rank = 1, .count = 1};

    for (int i = 3; i < call->argc; i += 2) {
        bool has_value = i + 1 < call->argc;

        if (has_value && arg_is(call, i, "rank")) {
            if (!arg_directed_count(call, i + 1, &search->from, &search->rank)) return false;
            if (!search->rank) return reply_error(call, ERR_RANK_ZERO);
        } else if (has_value && arg_is(call, i, "count")) {
            if (!arg_i64_between(call, i + 1, 0, INT64_MAX, "ERR COUNT can't be negative", &search->count))
                return false;
            search->has_count = true;
        } else if (has_value && arg_is(call, i, "maxlen")) {
            if (!arg_i64_between(call, i + 1, 0, INT64_MAX, "ERR MAXLEN can't be negative", &search->max_length))
                return false;
        } else {
            return reply_error(call, ERR_SYNTAX);
        }
    }
    return true;
}

/* Replies with the index of each match, and returns how many there were. */
static size_t reply_matches(struct call *call, const struct list *list, struct bytes wanted, struct search search)
{
    size_t length = list_length(list), found = 0;
    size_t compared = search.max_length ? MIN(length, (size_t)search.max_length) : length;
    struct list_walk walk = list_walk(list, search.from, 0);

    for (size_t i = 0, matches = 0; i < compared; i++) {
        i += list_search(&walk, wanted, compared - i);
        if (i == compared || ++matches < search.rank) continue;
        reply_integer(call, (int64_t)(search.from == LIST_HEAD ? i : length - 1 - i));
        if (++found == (size_t)search.count) break;
    }
    return found;
}

static void cmd_lpos(struct call *call)
{
    const struct entry *entry;
    struct search search;

    if (!parse_search(call, &search) || !key_read_as(call, call->argv[1], TYPE_LIST, &entry)) return;

    size_t mark = search.has_count ? reply_open(call) : 0;
    size_t found = entry ? reply_matches(call, entry_object(entry), call->argv[2], search) : 0;
    if (search.has_count)
        reply_close(call, mark, RESP_ARRAY, found);
    else if (!found)
        reply_null(call);
}

static void cmd_lset(struct call *call)
{
    struct entry *entry;
    int64_t index;

    if (!check_element(call, 3) || !key_edit_as(call, call->argv[1], TYPE_LIST, &entry)) return;
    if (!entry) {
        reply_error(call, ERR_NO_SUCH_KEY);
        return;
    }
    if (!arg_i64(call, 2, &index)) return;

    struct list *list = entry_object(entry);
    if (absolute_index(list, index) >= list_length(list)) {
        reply_error(call, ERR_INDEX_RANGE);
        return;
    }
    list_replace(list, absolute_index(list, index), call->argv[3], limit_of(call));
    call_changed(call, call->argv[1], NOTIFY_LIST, "lset");
    reply_ok(call);
}

static void cmd_linsert(struct call *call)
{
    bool after = arg_is(call, 2, "after");
    struct entry *entry;

    if (!after && !arg_is(call, 2, "before")) {
        reply_error(call, ERR_SYNTAX);
        return;
    }
    if (!check_element(call, 4) || !key_edit_as(call, call->argv[1], TYPE_LIST, &entry)) return;
    if (!entry) {
        reply_integer(call, 0);
        return;
    }

    struct list *list = entry_object(entry);
    struct list_walk walk = list_walk(list, LIST_HEAD, 0);
    size_t length = list_length(list), pivot = list_search(&walk, call->argv[3], length);

    if (pivot == length) {
        reply_integer(call, -1);
        return;
    }
    list_insert(list, pivot + after, call->argv[4], limit_of(call));
    call_changed(call, call->argv[1], NOTIFY_LIST, "linsert");
    reply_integer(call, (int64_t)length + 1);
}

static void cmd_lrem(struct call *call)
{
    struct bytes key = call->argv[1];
    struct entry *entry;
    enum list_end from;
    size_t most, removed = 0;

    if (!arg_directed_count(call, 2, &from, &most) || !key_edit_as(call, key, TYPE_LIST, &entry)) return;

    if (entry)
        removed = list_remove_equal(entry_object(entry), from, call->argv[3], most ? most : SIZE_MAX, limit_of(call));
    if (removed) {
        call_changed(call, key, NOTIFY_LIST, "lrem");
        if (!length_of(entry)) key_delete_emptied(call, key, entry);
    }
    reply_integer(call, (int64_t)removed);
}

static void cmd_ltrim(struct call *call)
{
    struct bytes key = call->argv[1];
    struct entry *entry;
    int64_t start, stop;
    size_t first, count;

    if (!arg_i64(call, 2, &start) || !arg_i64(call, 3, &stop) || !key_edit_as(call, key, TYPE_LIST, &entry)) return;
    reply_ok(call);
    if (!entry) return;

    clamp_range(start, stop, length_of(entry), &first, &count);
    if (count) {
        list_drop(entry_object(entry), LIST_HEAD, first);
        list_drop(entry_object(entry), LIST_TAIL, length_of(entry) - count);
    }
    call_changed(call, key, NOTIFY_LIST, "ltrim");
    if (!count) key_delete_emptied(call, key, entry);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "lpush", .run = cmd_lpush, .arity = -3,
        .keys = KEY_AT(1, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_LIST,
        .docs = {.since = "1.0.0", .complexity = "O(1) per element", .syntax = "key element [element ...]",
                 .summary = "Adds each element in turn to the head of a list, creating the list if it is absent."},
    },
    {
        .name = "rpush", .run = cmd_rpush, .arity = -3,
        .keys = KEY_AT(1, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_LIST,
        .docs = {.since = "1.0.0", .complexity = "O(1) per element", .syntax = "key element [element ...]",
                 .summary = "Adds each element in turn to the tail of a list, creating the list if it is absent."},
    },
    {
        .name = "lpushx", .run = cmd_lpushx, .arity = -3,
        .keys = KEY_AT(1, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_LIST,
        .docs = {.since = "2.2.0", .complexity = "O(1) per element", .syntax = "key element [element ...]",
                 .summary = "Adds each element in turn to the head of a list, only if the list exists."},
    },
    {
        .name = "rpushx", .run = cmd_rpushx, .arity = -3,
        .keys = KEY_AT(1, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_LIST,
        .docs = {.since = "2.2.0", .complexity = "O(1) per element", .syntax = "key element [element ...]",
                 .summary = "Adds each element in turn to the tail of a list, only if the list exists."},
    },
    {
        .name = "llen", .run = cmd_llen, .arity = 2,
        .keys = KEY_AT(1, KEY_RO),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_LIST,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key",
                 .summary = "Counts the elements of a list."},
    },
    {
        .name = "lindex", .run = cmd_lindex, .arity = 3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_LIST,
        .docs = {.since = "1.0.0", .complexity = "O(log N); O(1) at either end", .syntax = "key index",
                 .summary = "Returns the element at an index, which counts from the tail if it is negative."},
    },
    {
        .name = "lrange", .run = cmd_lrange, .arity = 4,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_LIST,
        .docs = {.since = "1.0.0", .complexity = "O(log N + M) for M elements returned", .syntax = "key start stop",
                 .summary = "Returns the elements from one index to another, both included."},
    },
    {
        .name = "lpos", .run = cmd_lpos, .arity = -3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_LIST,
        .docs = {.since = "6.0.6", .complexity = "O(N)",
                 .syntax = "key element [RANK rank] [COUNT num-matches] [MAXLEN len]",
                 .summary = "Finds the indexes at which a list holds an element."},
    },
    {
        .name = "lset", .run = cmd_lset, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_LIST,
        .docs = {.since = "1.0.0", .complexity = "O(log N), unless a chunk must be split or joined",
                 .syntax = "key index element",
                 .summary = "Replaces the element at an index."},
    },
    {
        .name = "linsert", .run = cmd_linsert, .arity = 5,
        .keys = KEY_AT(1, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_LIST,
        .docs = {.since = "2.2.0", .complexity = "O(N) for N elements before the pivot",
                 .syntax = "key <BEFORE | AFTER> pivot element",
                 .summary = "Inserts an element next to the first one that equals the pivot."},
    },
    {
        .name = "lrem", .run = cmd_lrem, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_LIST,
        .docs = {.since = "1.0.0", .complexity = "O(N) for N elements examined", .syntax = "key count element",
                 .summary = "Removes equal elements: that many from the head, from the tail if negative, all if zero."},
    },
    {
        .name = "ltrim", .run = cmd_ltrim, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE, .acl = ACL_LIST,
        .docs = {.since = "1.0.0", .complexity = "O(N) for N elements removed", .syntax = "key start stop",
                 .summary = "Keeps only the elements from one index to another, both included."},
    },
};
// clang-format on
COMMAND_FAMILY("list", commands);
