/* inspect.c: the commands that report something about each match. */
#include "server/commands/arguments.h"
#include "server/commands/json/query.h"

/* Says how a command answers. Where these differ for no good reason, they follow RedisJSON. */
struct inspection {
    int types;
    enum json_type expected; /* Named when a legacy path leads to another type. */
    void (*reply)(struct call *call, struct json value, const struct inspection *inspection);
    void (*reply_no_key)(const struct json_query *query);
    bool no_path_is_null; /* For a legacy path. Otherwise it is an error. */
    bool wraps_in_resp3;

    /* For JSON.ARRINDEX. */
    struct json sought;
    int64_t start, stop;
};

static void reply_always_null(const struct json_query *query) { reply_null(query->call); }

static void reply_null_if_legacy(const struct json_query *query)
{
    if (query->path.is_legacy)
        reply_null(query->call);
    else
        reply_error(query->call, ERR_JSON_NO_KEY);
}

static void reply_no_path(const struct json_query *query) { query_reply_no_path(query, ""); }

static void reply_no_memory(const struct json_query *query)
{
    if (query->path.is_legacy)
        reply_integer(query->call, 0);
    else
        reply_array(query->call, 0);
}

static void reply_for_first(const struct json_query *query, const struct inspection *inspection)
{
    const struct json *value = query->matches.count ? query->matches.items[0].value : NULL;

    if (!value)
        (inspection->no_path_is_null ? reply_always_null : reply_no_path)(query);
    else if (json_is_among(*value, inspection->types))
        inspection->reply(query->call, *value, inspection);
    else
        reply_errorf(query->call, "WRONGTYPE wrong type of path value - expected %s but found %s",
                     json_type_name(inspection->expected), json_type_name(json_type(*value)));
}

static void reply_for_each(const struct json_query *query, const struct inspection *inspection)
{
    reply_array(query->call, query->matches.count);
    for (size_t i = 0; i < query->matches.count; i++) {
        struct json value = *query->matches.items[i].value;

        if (json_is_among(value, inspection->types))
            inspection->reply(query->call, value, inspection);
        else
            reply_null(query->call);
    }
}

/* The path, if any, follows the key. */
static void inspect(struct call *call, const struct inspection *inspection)
{
    int key_index = call->command->keys.first;
    struct json_query query;

    if (query_open(&query, call, arg_json_path(call, key_index + 1)) && query_run(&query, call->argv[key_index])) {
        if (inspection->wraps_in_resp3 && reply_is_resp3(call)) reply_array(call, 1);
        if (!query.entry)
            inspection->reply_no_key(&query);
        else
            (query.path.is_legacy ? reply_for_first : reply_for_each)(&query, inspection);
    }
    query_close(&query);
}

/* For the commands that end with their path. */
static void inspect_path(struct call *call, const struct inspection *inspection)
{
    if (call->argc > call->command->keys.first + 2)
        reply_arity_error(call);
    else
        inspect(call, inspection);
}

static void reply_type(struct call *call, struct json value, UNUSED const struct inspection *inspection)
{
    reply_text(call, json_type_name(json_type(value)));
}

static void cmd_json_type(struct call *call)
{
    inspect_path(call, &(struct inspection){.types = JSON_ALL_TYPES,
                                            .reply = reply_type,
                                            .reply_no_key = reply_always_null,
                                            .no_path_is_null = true,
                                            .wraps_in_resp3 = true});
}

static void reply_length(struct call *call, struct json value, UNUSED const struct inspection *inspection)
{
    reply_integer(call, (int64_t)(json_is_container(value) ? json_count(value) : json_text(&value).size));
}

static void reply_names(struct call *call, struct json object, UNUSED const struct inspection *inspection)
{
    reply_array(call, json_count(object));
    JSON_FOR_EACH(member, object) reply_bulk(call, json_member_name(member));
}

static void inspect_one_type(struct call *call, enum json_type type,
                             void (*reply)(struct call *, struct json, const struct inspection *))
{
    inspect_path(call, &(struct inspection){.types = 1 << type,
                                            .expected = type,
                                            .reply = reply,
                                            .reply_no_key = reply_null_if_legacy,
                                            .no_path_is_null = type == JSON_OBJECT});
}

static void cmd_json_strlen(struct call *call) { inspect_one_type(call, JSON_STRING, reply_length); }
static void cmd_json_arrlen(struct call *call) { inspect_one_type(call, JSON_ARRAY, reply_length); }
static void cmd_json_objlen(struct call *call) { inspect_one_type(call, JSON_OBJECT, reply_length); }
static void cmd_json_objkeys(struct call *call) { inspect_one_type(call, JSON_OBJECT, reply_names); }

static void reply_resp(struct call *call, struct json value, UNUSED const struct inspection *inspection)
{
    reply_json_as_resp(call, value);
}

static void cmd_json_resp(struct call *call)
{
    inspect_path(call,
                 &(struct inspection){.types = JSON_ALL_TYPES, .reply = reply_resp, .reply_no_key = reply_always_null});
}

static void reply_memory(struct call *call, struct json value, UNUSED const struct inspection *inspection)
{
    reply_integer(call, (int64_t)(sizeof value + json_memory(value)));
}

static void cmd_json_debug_memory(struct call *call)
{
    inspect_path(call,
                 &(struct inspection){.types = JSON_ALL_TYPES, .reply = reply_memory, .reply_no_key = reply_no_memory});
}

/* The stop is exclusive, and 0 stands for the end. */
static void reply_position(struct call *call, struct json array, const struct inspection *search)
{
    int64_t count = (int64_t)json_count(array);
    int64_t at = search->start < 0 ? search->start + count : MIN(search->start, count - 1);
    int64_t stop = search->stop <= 0 ? search->stop + count : MIN(search->stop, count);

    at = MAX(at, 0);
    while (at < stop && !json_equal(*json_element(array, (size_t)at), search->sought)) at++;
    reply_integer(call, at < stop ? at : -1);
}

static void cmd_json_arrindex(struct call *call)
{
    struct inspection search = {
        .types = JSON_ARRAYS, .expected = JSON_ARRAY, .reply = reply_position, .reply_no_key = reply_no_path};

    if (call->argc > 6) {
        reply_arity_error(call);
        return;
    }
    if (arg_json(call, 3, &search.sought) && (call->argc < 5 || arg_i64(call, 4, &search.start)) &&
        (call->argc < 6 || arg_i64(call, 5, &search.stop)))
        inspect(call, &search);
    json_free(search.sought);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "json.type", .run = cmd_json_type, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(1) for each match", .syntax = "key [path]",
                 .summary = "Names the type of each matching value."},
    },
    {
        .name = "json.strlen", .run = cmd_json_strlen, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(1) for each match", .syntax = "key [path]",
                 .summary = "Counts the bytes of each matching string."},
    },
    {
        .name = "json.arrlen", .run = cmd_json_arrlen, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(1) for each match", .syntax = "key [path]",
                 .summary = "Counts the elements of each matching array."},
    },
    {
        .name = "json.arrindex", .run = cmd_json_arrindex, .arity = -4,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the elements searched",
                 .syntax = "key path value [start [stop]]",
                 .summary = "Finds the first position of a value in each matching array."},
    },
    {
        .name = "json.objlen", .run = cmd_json_objlen, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(1) for each match", .syntax = "key [path]",
                 .summary = "Counts the members of each matching object."},
    },
    {
        .name = "json.objkeys", .run = cmd_json_objkeys, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the names returned", .syntax = "key [path]",
                 .summary = "Lists the member names of each matching object."},
    },
    {
        .name = "json.resp", .run = cmd_json_resp, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the values returned", .syntax = "key [path]",
                 .summary = "Returns each matching value as nested RESP replies."},
    },
    {
        .name = "json.debug", .arity = -2,
        .docs = {.since = "1.0.0", .complexity = "Depends on the subcommand",
                 .summary = "Holds the commands that look into how documents are stored."},
    },
    {
        .name = "json.debug|memory", .run = cmd_json_debug_memory, .arity = -3,
        .keys = KEY_AT(2, KEY_RO),
        .flags = CMD_READONLY, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the values measured", .syntax = "key [path]",
                 .summary = "Measures the bytes that each matching value takes."},
    },
    {
        .name = "json.debug|help", .run = cmd_help, .arity = 2, .scope = SCOPE_ANYWHERE,
        .flags = CMD_LOADING | CMD_STALE, .acl = ACL_JSON,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .summary = "Lists the subcommands of JSON.DEBUG."},
    },
};
// clang-format on
COMMAND_FAMILY("json", commands);
