/* SORT and SORT_RO. Elements and the values that patterns name are borrowed from their keys, which stay as they are
 * until the result is stored. */
#include <ctype.h>

#include "net/arena.h"
#include "net/random.h"
#include "net/real.h"
#include "server/access/guard.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/shard/effects.h"
#include "server/shard/gate.h"
#include "server/types/hash.h"
#include "server/types/list.h"
#include "server/types/merge_sort.h"
#include "server/types/set.h"
#include "server/types/zset.h"
#include "slots/hash_slot.h"

/* "prefix*suffix" names a string for each element, and "prefix*suffix->field" a field of a hash. */
struct pattern {
    enum { NAMES_NOTHING, NAMES_ELEMENT, NAMES_STRING, NAMES_FIELD } kind;
    struct bytes prefix, suffix, field;
};

struct item {
    struct bytes element;
    union {
        double number;
        struct bytes text; /* Without data if BY names nothing. */
    } weight;
    size_t tie_rank; /* Orders equal texts; if it is equal too, the elements do. */
};

struct sort {
    struct call *call;
    struct pattern by, *gets;
    size_t get_count;
    int64_t offset, limit;
    bool is_descending, is_alphabetic, keeps_order;
    const struct bytes *destination;

    struct item *items;
    size_t count;
    struct arena arena;
    struct buffer key;
};

static struct pattern pattern_of(struct bytes text)
{
    const char *star = memchr(text.data, '*', text.size);
    if (!star) return (struct pattern){.kind = bytes_equal(text, BYTES("#")) ? NAMES_ELEMENT : NAMES_NOTHING};

    struct bytes prefix = {text.data, (size_t)(star - text.data)}, rest = bytes_slice(text, prefix.size + 1, text.size);
    const char *arrow = memmem(rest.data, rest.size, "->", 2);
    size_t suffix_size = arrow ? (size_t)(arrow - rest.data) : rest.size;

    if (suffix_size + 2 >= rest.size) return (struct pattern){.kind = NAMES_STRING, .prefix = prefix, .suffix = rest};
    return (struct pattern){
        NAMES_FIELD, prefix, {rest.data, suffix_size}, bytes_slice(rest, suffix_size + 2, rest.size)};
}

/* The value that a pattern names for an element; without data if there is none. */
static struct bytes look_up(struct sort *sort, const struct pattern *pattern, struct bytes element)
{
    if (pattern->kind == NAMES_ELEMENT) return element;
    if (pattern->kind == NAMES_NOTHING) return (struct bytes){0};

    sort->key.size = 0;
    buffer_append(&sort->key, pattern->prefix);
    buffer_append(&sort->key, element);
    buffer_append(&sort->key, pattern->suffix);

    const struct entry *entry = key_read(sort->call, buffer_bytes(&sort->key));
    struct hash_field field;

    if (entry && pattern->kind == NAMES_STRING && entry->type == TYPE_STRING) return entry_string(entry);
    if (entry && pattern->kind == NAMES_FIELD && entry->type == TYPE_HASH &&
        hash_get(entry_object(entry), pattern->field, &field))
        return field.value;
    return (struct bytes){0};
}

/* Which keys a pattern names shows only as the command runs. */
static bool check_rights(struct call *call, const char *option)
{
    return guard_allows_any_key(call) ||
           reply_errorf(call, "ERR %s option of SORT denied due to insufficient ACL permissions.", option);
}

static bool check_reach(struct call *call, const char *option, struct bytes pattern)
{
    if (call->settings->cluster_enabled == CLUSTER_NO || pattern_slot(pattern) == call->slot)
        return check_rights(call, option);
    return reply_errorf(call,
                        "ERR %s option of SORT denied in Cluster mode when keys formed by the pattern may be in "
                        "different slots.",
                        option);
}

static bool parse_by(struct sort *sort, struct bytes text)
{
    sort->by = pattern_of(text);
    if (sort->by.kind >= NAMES_STRING) return check_reach(sort->call, "BY", text);
    sort->keeps_order = true;
    return true;
}

static bool parse_get(struct sort *sort, struct bytes text)
{
    if (!sort->gets) sort->gets = arena_alloc(&sort->arena, (size_t)sort->call->argc / 2 * sizeof *sort->gets);
    sort->gets[sort->get_count] = pattern_of(text);
    return sort->gets[sort->get_count++].kind == NAMES_ELEMENT ? check_rights(sort->call, "GET")
                                                               : check_reach(sort->call, "GET", text);
}

static bool parse_options(struct sort *sort)
{
    struct call *call = sort->call;

    for (int i = 2; i < call->argc; i++) {
        int left = call->argc - 1 - i;

        if (arg_is(call, i, "asc") || arg_is(call, i, "desc")) {
            sort->is_descending = arg_is(call, i, "desc");
        } else if (arg_is(call, i, "alpha")) {
            sort->is_alphabetic = true;
        } else if (left >= 2 && arg_is(call, i, "limit")) {
            if (!arg_i64(call, i + 1, &sort->offset) || !arg_i64(call, i + 2, &sort->limit)) return false;
            i += 2;
        } else if (left && arg_is(call, i, "store") && call->command->flags & CMD_WRITE) {
            sort->destination = &call->argv[++i];
        } else if (left && arg_is(call, i, "by")) {
            if (!parse_by(sort, call->argv[++i])) return false;
        } else if (left && arg_is(call, i, "get")) {
            if (!parse_get(sort, call->argv[++i])) return false;
        } else {
            return reply_error(call, ERR_SYNTAX);
        }
    }
    return true;
}

/* The last STORE counts, and another option's argument may spell the word. */
static struct key_range find_destination(const struct bytes *argv, int argc)
{
    struct key_range found = {0, -1, 1};

    for (int i = 2; i + 1 < argc; i++) {
        if (bytes_is(argv[i], "store")) found.first = found.last = i + 1;
        if (bytes_is(argv[i], "limit"))
            i += 2;
        else if (bytes_is(argv[i], "store") || bytes_is(argv[i], "by") || bytes_is(argv[i], "get"))
            i++;
    }
    return found;
}

static size_t element_count(const struct entry *entry)
{
    if (entry->type == TYPE_LIST) return list_length(entry_object(entry));
    return entry->type == TYPE_SET ? set_count(entry_object(entry)) : zset_count(entry_object(entry));
}

/* A walk spells each integer in the same place. */
static struct bytes lasting(struct sort *sort, struct bytes element, const char *digits)
{
    if (element.data == digits) element.data = memcpy(arena_alloc(&sort->arena, element.size), digits, element.size);
    return element;
}

/* Takes `count` elements as the items, starting `skip` from the front or, if `reversed`, from the back. */
static void gather(struct sort *sort, const struct entry *entry, size_t skip, size_t count, bool reversed)
{
    struct item *items = sort->items = arena_alloc(&sort->arena, count * sizeof *items);
    sort->count = count;

    if (entry->type == TYPE_LIST) {
        struct list_walk walk = list_walk(entry_object(entry), reversed ? LIST_TAIL : LIST_HEAD, skip);
        for (size_t i = 0; i < count; i++)
            items[i] = (struct item){.element = lasting(sort, list_next(&walk), walk.digits), .tie_rank = i};
    } else if (entry->type == TYPE_ZSET) {
        struct zset_iterator iterator =
            zset_iterate(entry_object(entry), reversed ? element_count(entry) - skip - count : skip, count,
                         reversed ? ZSET_DESCENDING : ZSET_ASCENDING);
        struct zset_element element;
        for (size_t i = 0; zset_next(&iterator, &element); i++)
            items[i] = (struct item){.element = element.member, .tie_rank = i};
    } else {
        /* A set's order differs from one server to the next, so it must not break ties. */
        struct set_iterator iterator = {.set = entry_object(entry)};
        struct bytes member;
        for (size_t i = 0; i < skip + count && set_next(&iterator, &member); i++) {
            if (i >= skip) items[i - skip] = (struct item){.element = lasting(sort, member, iterator.digits)};
        }
    }
}

/* Redis 7.0 records SORT as it was sent, and takes leading blanks, and an empty string for 0. */
static bool parse_weight(const struct call *call, struct bytes text, double *number)
{
    if (!(call->flags & CALL_REPLAYED)) return bytes_to_double(text, number);
    while (text.size && isspace((unsigned char)text.data[0])) text = bytes_slice(text, 1, text.size);
    *number = 0;
    return !text.size || bytes_to_double(text, number);
}

static bool weigh(struct sort *sort)
{
    for (struct item *item = sort->items; item < sort->items + sort->count; item++) {
        struct bytes weight = look_up(sort, &sort->by, item->element);

        if (sort->is_alphabetic)
            item->weight.text = weight;
        else if (weight.data && !parse_weight(sort->call, weight, &item->weight.number))
            return reply_error(sort->call, "ERR One or more scores can't be converted into double");
    }
    return true;
}

static inline int compare_items(const struct item *a, const struct item *b, const struct sort *sort)
{
    int order;

    if (!sort->is_alphabetic) {
        order = (a->weight.number > b->weight.number) - (a->weight.number < b->weight.number);
    } else {
        order = !b->weight.text.data - !a->weight.text.data;
        if (!order) order = bytes_compare(a->weight.text, b->weight.text);
        if (!order && a->tie_rank != b->tie_rank) return a->tie_rank < b->tie_rank ? -1 : 1;
    }
    if (!order) order = bytes_compare(a->element, b->element);
    return sort->is_descending ? -order : order;
}

static inline bool item_precedes(const void *a, const void *b, const void *sort)
{
    return compare_items(a, b, sort) < 0;
}

/* Quickselect: afterwards no item before `boundary` is greater than one from there on. */
static void partition_at(struct sort *sort, struct item *items, size_t count, size_t boundary)
{
    for (size_t low = 0, high = count; low < boundary && boundary < high;) {
        struct item pivot = items[low + random_below(high - low)];
        size_t less_end = low, greater_start = high;

        for (size_t i = low; i < greater_start;) {
            struct item item = items[i];
            int order = compare_items(&item, &pivot, sort);
            size_t target = order < 0 ? less_end++ : order > 0 ? --greater_start : i;

            items[i] = items[target];
            items[target] = item;
            i += order <= 0;
        }
        if (boundary <= less_end)
            high = less_end;
        else
            low = greater_start;
    }
}

/* Keeps `count` items from rank `first` on, and sorts only those. */
static void sort_window(struct sort *sort, size_t first, size_t count)
{
    partition_at(sort, sort->items, sort->count, first);
    sort->items += first;
    partition_at(sort, sort->items, sort->count - first, count);
    sort->count = count;
    merge_sort(sort->items, count, sizeof *sort->items, item_precedes, sort);
}

/* Leaves the result's elements in the items, in order. */
static bool select_items(struct sort *sort, const struct entry *entry)
{
    if (entry->type != TYPE_LIST && entry->type != TYPE_SET && entry->type != TYPE_ZSET)
        return reply_error(sort->call, ERR_WRONG_TYPE);

    /* What is stored, or seen by a script, must not depend on a set's own order. */
    if (sort->keeps_order && entry->type == TYPE_SET && (sort->destination || sort->call->flags & CALL_IN_SCRIPT)) {
        sort->keeps_order = false;
        sort->is_alphabetic = true;
        sort->by.kind = NAMES_ELEMENT;
    }

    size_t total = element_count(entry), first = MIN((size_t)MAX(sort->offset, 0), total);
    size_t count = MIN((size_t)sort->limit, total - first);

    if (sort->keeps_order) {
        if (count) gather(sort, entry, first, count, sort->is_descending);
        return true;
    }
    gather(sort, entry, 0, total, false);
    if (!weigh(sort)) return false;
    sort_window(sort, first, count);
    return true;
}

static size_t values_per_item(const struct sort *sort) { return MAX(sort->get_count, 1); }
static size_t result_count(const struct sort *sort) { return sort->count * values_per_item(sort); }

static struct bytes result_at(struct sort *sort, size_t index)
{
    struct bytes element = sort->items[index / values_per_item(sort)].element;
    return sort->get_count ? look_up(sort, &sort->gets[index % sort->get_count], element) : element;
}

static void reply_result(struct sort *sort)
{
    reply_array(sort->call, result_count(sort));
    for (size_t i = 0; i < result_count(sort) && !resp_is_overfull(&sort->call->reply); i++) {
        struct bytes value = result_at(sort, i);
        if (value.data)
            reply_bulk(sort->call, value);
        else
            reply_null(sort->call);
    }
}

/* Servers break ties and read patterns differently, so a replica is given the result. */
static void state_stored(struct call *call, struct bytes key, const struct list *list)
{
    EFFECT(call, BYTES("DEL"), key);
    if (!list_length(list) || !effects_wanted(call)) return;

    struct list_walk walk = list_walk(list, LIST_HEAD, 0);
    effect_begin(call, 2 + list_length(list));
    effect_word(call, BYTES("RPUSH"));
    effect_word(call, key);
    for (size_t i = 0; i < list_length(list); i++) effect_word(call, list_next(&walk));
}

/* GET can fetch one value any number of times. An element also costs a few bytes in the list and in the log. */
static bool is_too_large_to_store(struct sort *sort)
{
    enum { ELEMENT_OVERHEAD = 8 };
    size_t limit = (size_t)sort->call->settings->reply_buffer_limit, size = result_count(sort) * ELEMENT_OVERHEAD;

    if (!sort->get_count || sort->call->flags & CALL_REPLAYED) return false;
    for (size_t i = 0; i < result_count(sort) && size <= limit; i++) size += result_at(sort, i).size;
    return size > limit;
}

/* The list is built aside, since its elements may come from the value that it replaces. */
static void store_result(struct sort *sort, struct bytes key)
{
    struct call *call = sort->call;
    struct list_limit limit = list_limit_of(call->settings->list_max_listpack_size);
    struct list list = {0};

    if (is_too_large_to_store(sort)) {
        reply_error(call, "ERR the list to store exceeds reply-buffer-limit");
        return;
    }
    for (size_t i = 0; i < result_count(sort); i++) {
        struct bytes value = result_at(sort, i);
        list_push(&list, LIST_TAIL, &value, 1, limit);
    }
    reply_integer(call, (int64_t)list_length(&list));

    struct entry *old = key_edit(call, key);
    if (list_length(&list) || old) state_stored(call, key, &list);
    if (list_length(&list)) {
        *(struct list *)entry_object(key_create(call, key, old, TYPE_LIST)) = list;
        call_changed(call, key, NOTIFY_LIST, "sortstore");
    } else if (old) {
        key_delete(call, old);
        call_changed(call, key, NOTIFY_GENERIC, "del");
    }
}

static void run_sort(struct sort *sort)
{
    if (!parse_options(sort)) return;

    const struct entry *entry = key_read(sort->call, sort->call->argv[1]);
    if (entry && !select_items(sort, entry)) return;

    if (sort->destination)
        store_result(sort, *sort->destination);
    else
        reply_result(sort);
}

static void cmd_sort(struct call *call)
{
    struct sort sort = {.call = call, .by.kind = NAMES_ELEMENT, .limit = -1};

    run_sort(&sort);
    arena_free(&sort.arena);
    buffer_free(&sort.key);
}

#define SORT_SYNTAX "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA]"
#define SORT_CATEGORIES (ACL_SET | ACL_SORTEDSET | ACL_LIST | ACL_DANGEROUS)

// clang-format off
static struct command commands[] = {
    {
        .name = "sort", .run = cmd_sort, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .more_keys = {.first = 2, .find = find_destination, .keyword = "STORE", .use = KEY_OW | KEY_UPDATE},
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = SORT_CATEGORIES,
        .docs = {.since = "1.0.0", .complexity = "O(N + M log M) for M of N elements returned",
                 .syntax = SORT_SYNTAX " [STORE destination]",
                 .summary = "Returns or stores a list, set or sorted set, ordered by value or by other keys."},
    },
    {
        .name = "sort_ro", .run = cmd_sort, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = SORT_CATEGORIES,
        .docs = {.since = "7.0.0", .complexity = "O(N + M log M) for M of N elements returned", .syntax = SORT_SYNTAX,
                 .summary = "Returns the elements of a list, set or sorted set, ordered by value or by other keys."},
    },
};
// clang-format on
COMMAND_FAMILY("generic", commands);
