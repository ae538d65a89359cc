#include <stdio.h>

#include "server/commands/catalog/describe.h"
#include "server/commands/catalog/traits.h"
#include "server/commands/reply.h"

/* Not a row's flag: it follows from the key specs. */
#define MOVABLE_KEYS (1U << 31)

struct flag_name {
    unsigned flag;
    const char *name;
};

static const struct flag_name command_flag_names[] = {
    {CMD_WRITE, "write"},
    {CMD_READONLY, "readonly"},
    {CMD_DENYOOM, "denyoom"},
    {CMD_ADMIN, "admin"},
    {CMD_PUBSUB, "pubsub"},
    {CMD_NOSCRIPT, "noscript"},
    {CMD_BLOCKING, "blocking"},
    {CMD_LOADING, "loading"},
    {CMD_STALE, "stale"},
    {CMD_SKIP_MONITOR, "skip_monitor"},
    {CMD_SKIP_SLOWLOG, "skip_slowlog"},
    {CMD_ASKING, "asking"},
    {CMD_FAST, "fast"},
    {CMD_NO_AUTH, "no_auth"},
    {CMD_NO_MANDATORY_KEYS, "no_mandatory_keys"},
    {CMD_NO_MULTI, "no_multi"},
    {MOVABLE_KEYS, "movablekeys"},
    {CMD_ALLOW_BUSY, "allow_busy"},
};

static const struct flag_name key_use_names[] = {
    {KEY_RO, "RO"},
    {KEY_RW, "RW"},
    {KEY_OW, "OW"},
    {KEY_RM, "RM"},
    {KEY_ACCESS, "access"},
    {KEY_UPDATE, "update"},
    {KEY_INSERT, "insert"},
    {KEY_DELETE, "delete"},
    {KEY_NOT_KEY, "not_key"},
    {KEY_INCOMPLETE, "incomplete"},
    {KEY_VARIABLE_FLAGS, "variable_flags"},
};

static const struct flag_name tip_names[] = {
    {TIP_RANDOM_OUTPUT, "nondeterministic_output"},
    {TIP_RANDOM_ORDER, "nondeterministic_output_order"},
    {TIP_ASK_ALL_NODES, "request_policy:all_nodes"},
    {TIP_ASK_ALL_SHARDS, "request_policy:all_shards"},
    {TIP_ASK_BY_KEYS, "request_policy:multi_shard"},
    {TIP_ASK_SPECIALLY, "request_policy:special"},
    {TIP_JOIN_BY_AND, "response_policy:agg_logical_and"},
    {TIP_JOIN_BY_MIN, "response_policy:agg_min"},
    {TIP_JOIN_BY_SUM, "response_policy:agg_sum"},
    {TIP_JOIN_SPECIALLY, "response_policy:special"},
    {TIP_ALL_MUST_SUCCEED, "response_policy:all_succeeded"},
    {TIP_ONE_MUST_SUCCEED, "response_policy:one_succeeded"},
};

static void reply_flags(struct call *call, unsigned flags, const struct flag_name *names, size_t name_count)
{
    size_t mark = reply_open(call), count = 0;

    for (size_t i = 0; i < name_count; i++) {
        if (!(flags & names[i].flag)) continue;
        reply_status(call, names[i].name);
        count++;
    }
    reply_close(call, mark, RESP_SET, count);
}

void reply_key_use(struct call *call, unsigned use) { reply_flags(call, use, key_use_names, COUNT_OF(key_use_names)); }

static bool has_fixed_place(const struct key_spec *spec)
{
    return spec->use && !spec->count_at && !spec->keyword && !spec->next;
}

/* The one range that clients older than key specs route by. Returns whether it holds every key. */
static bool find_fixed_keys(const struct command *command, struct key_range *range)
{
    const struct key_spec *keys = &command->keys, *more = &command->more_keys;

    *range = (struct key_range){0, 0, 0};
    if (!has_fixed_place(keys)) return !keys->use;
    *range = (struct key_range){keys->first, keys->last, keys->step};
    if (!has_fixed_place(more) || more->first != keys->last + 1 || more->step != keys->step) return !more->use;
    range->last = more->last;
    return true;
}

static void reply_categories(struct call *call, const struct command *command)
{
    size_t mark = reply_open(call), count = 0;
    char name[32];

    for (size_t category = 0; category < category_count(); category++) {
        if (!command_in_category(command, category)) continue;
        snprintf(name, sizeof name, "@%s", category_name(category));
        reply_status(call, name);
        count++;
    }
    reply_close(call, mark, RESP_SET, count);
}

static void reply_tips(struct call *call, const struct command *command)
{
    reply_set(call, (size_t)__builtin_popcount(command->tips));
    for (size_t i = 0; i < COUNT_OF(tip_names); i++)
        if (command->tips & tip_names[i].flag) reply_text(call, tip_names[i].name);
}

/* Leaves a map open for the method's parameters. */
static void reply_method(struct call *call, const char *purpose, const char *method, size_t parameter_count)
{
    reply_text(call, purpose);
    reply_map(call, 2);
    reply_text_field(call, "type", method);
    reply_text(call, "spec");
    reply_map(call, parameter_count);
}

static void reply_begin_search(struct call *call, const struct key_spec *spec)
{
    if (spec->keyword) {
        reply_method(call, "begin_search", "keyword", 2);
        reply_text_field(call, "keyword", spec->keyword);
        reply_integer_field(call, "startfrom", spec->first);
    } else {
        reply_method(call, "begin_search", "index", 1);
        reply_integer_field(call, "index", spec->count_at ? spec->count_at : spec->first);
    }
}

static void reply_find_keys(struct call *call, const struct key_spec *spec)
{
    if (spec->count_at) {
        reply_method(call, "find_keys", "keynum", 3);
        reply_integer_field(call, "keynumidx", 0);
        reply_integer_field(call, "firstkey", 1);
        reply_integer_field(call, "keystep", spec->step);
        return;
    }
    /* After STREAMS, the first half of the arguments are keys and the second their ids. */
    bool takes_half = spec->keyword && strcmp(spec->keyword, "STREAMS") == 0;
    int last = spec->last < 0 ? spec->last : MAX(spec->last - spec->first, 0);

    reply_method(call, "find_keys", "range", 3);
    reply_integer_field(call, "lastkey", takes_half ? -1 : last);
    reply_integer_field(call, "keystep", MAX(spec->step, 1));
    reply_integer_field(call, "limit", takes_half ? 2 : 0);
}

static void reply_key_spec(struct call *call, const struct key_spec *spec)
{
    if (!spec->use) return;
    reply_map(call, 3);
    reply_text(call, "flags");
    reply_key_use(call, spec->use);
    if (spec->next) {
        reply_method(call, "begin_search", "unknown", 0);
        reply_method(call, "find_keys", "unknown", 0);
    } else {
        reply_begin_search(call, spec);
        reply_find_keys(call, spec);
    }
}

static void reply_subcommands(struct call *call, const struct command *parent)
{
    size_t mark = reply_open(call), count = 0;

    for (const struct command *command = parent; (command = command_next_subcommand(parent, command)); count++)
        reply_command_info(call, command);
    reply_close(call, mark, count ? RESP_ARRAY : RESP_SET, count); /* The types are Redis's. */
}

void reply_command_info(struct call *call, const struct command *command)
{
    struct key_range fixed;
    unsigned flags = command->flags | (find_fixed_keys(command, &fixed) ? 0 : MOVABLE_KEYS);

    reply_array(call, 10);
    reply_text(call, command->name);
    reply_integer(call, command->arity);
    reply_flags(call, flags, command_flag_names, COUNT_OF(command_flag_names));
    reply_integer(call, fixed.first);
    reply_integer(call, fixed.last);
    reply_integer(call, fixed.step);
    reply_categories(call, command);
    reply_tips(call, command);
    reply_set(call, (size_t)(command->keys.use != 0) + (command->more_keys.use != 0));
    reply_key_spec(call, &command->keys);
    reply_key_spec(call, &command->more_keys);
    reply_subcommands(call, command);
}
