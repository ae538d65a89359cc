/* SCRIPT and FUNCTION. */
#include "net/clock.h"
#include "net/glob.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/rdb/codec.h"
#include "server/scripts/editions.h"
#include "server/scripts/scripts.h"
#include "server/shard/effects.h"
#include "server/shard/gate.h"

static bool is_flush_mode(const struct call *call)
{
    return call->argc == 2 || (call->argc == 3 && (arg_is(call, 2, "sync") || arg_is(call, 2, "async")));
}

static void kill_runs(struct call *call, enum engine_kind kind)
{
    const char *error = long_runs_kill(&call->node->scripts->long_runs, kind, call->settings->busy_reply_threshold_ms);

    error ? (void)reply_error(call, error) : reply_ok(call);
}

/* SCRIPT */

static void cmd_script_load(struct call *call)
{
    struct buffer error = {0};
    struct digest digest;

    if (scripts_load(call, call->argv[2], &digest, &error))
        reply_bulk(call, digest_bytes(&digest));
    else
        reply_and_free_error(call, &error);
}

static void cmd_script_exists(struct call *call)
{
    reply_array(call, (size_t)call->argc - 2);
    for (int i = 2; i < call->argc; i++)
        reply_integer(call, cache_reach(&call->node->scripts->cache, call->argv[i]) != REACH_UNKNOWN);
}

static void cmd_script_flush(struct call *call)
{
    if (!is_flush_mode(call)) {
        reply_error(call, "ERR SCRIPT FLUSH only support SYNC|ASYNC option");
        return;
    }
    scripts_flush(call->node, !arg_is(call, 2, "async"));
    reply_ok(call);
}

static void cmd_script_kill(struct call *call) { kill_runs(call, ENGINE_FOR_EVAL); }

/* FUNCTION: changes */

/* Cluster clients send a change to every primary, which may have had it from the first by then. */
static enum install_policy default_policy(const struct call *call)
{
    return editions_apply(call) ? INSTALL_REPEAT : INSTALL_APPEND;
}

/* It is logged as it was sent, unless it has stated its effect. */
static void note_change(struct call *call)
{
    call_made_progress(call);
    if (!editions_apply(call)) return;
    if (!call->effects_stated) effect_state(call, call->argv, (size_t)call->argc);
    editions_advance(call);
}

static void cmd_function_load(struct call *call)
{
    for (int i = 2; i < call->argc - 1; i++) {
        if (arg_is(call, i, "replace")) continue;
        reply_errorf(call, "ERR Unknown option given: %.*s", BYTES_IN_FULL(call->argv[i]));
        return;
    }

    struct buffer error = {0};
    enum install_policy policy = call->argc > 3 ? INSTALL_REPLACE : default_policy(call);
    const struct library *library = functions_load(call, call->argv[call->argc - 1], policy, &error);
    if (library && policy == INSTALL_REPEAT)
        EFFECT(call, BYTES("FUNCTION"), BYTES("LOAD"), BYTES("REPLACE"), library->source);
    if (library) note_change(call);
    library ? reply_bulk(call, library->name) : reply_and_free_error(call, &error);
}

static bool parse_restore(struct call *call, struct bytes *records, enum install_policy *policy)
{
    unsigned version;

    if (call->argc > 4) return reply_subcommand_syntax_error(call);
    if (arg_is(call, 3, "replace"))
        *policy = INSTALL_REPLACE;
    else if (arg_is(call, 3, "flush"))
        *policy = INSTALL_FLUSH;
    else if (call->argc == 4 && !arg_is(call, 3, "append"))
        return reply_error(call, "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.");
    return rdb_open_payload(call->argv[2], records, &version) ||
           reply_error(call, "ERR DUMP payload version or checksum are wrong");
}

static void cmd_function_restore(struct call *call)
{
    enum install_policy policy = default_policy(call);
    struct buffer error = {0};
    struct bytes records = {0};

    if (!parse_restore(call, &records, &policy)) return;
    if (!functions_restore(call, records, policy, &error)) {
        reply_and_free_error(call, &error);
        return;
    }
    if (policy == INSTALL_REPEAT) EFFECT(call, BYTES("FUNCTION"), BYTES("RESTORE"), call->argv[2], BYTES("REPLACE"));
    note_change(call);
    reply_ok(call);
}

static void cmd_function_delete(struct call *call)
{
    if (functions_delete(call->node, call->argv[2]))
        note_change(call);
    else if (!editions_apply(call) || !editions_delete_again(call, call->argv[2])) {
        reply_error(call, "ERR Library not found");
        return;
    }
    reply_ok(call);
}

static void cmd_function_flush(struct call *call)
{
    if (call->argc > 3) {
        reply_subcommand_syntax_error(call);
    } else if (!is_flush_mode(call)) {
        reply_error(call, "ERR FUNCTION FLUSH only supports SYNC|ASYNC option");
    } else {
        functions_flush(call->node, !arg_is(call, 2, "async"));
        note_change(call);
        reply_ok(call);
    }
}

/* FUNCTION: the rest */

static void cmd_function_kill(struct call *call) { kill_runs(call, ENGINE_FOR_FUNCTIONS); }

static void cmd_function_dump(struct call *call)
{
    struct buffer payload = {0};

    functions_dump(&call->node->scripts->functions, &payload);
    rdb_seal_payload(&payload);
    reply_bulk(call, buffer_bytes(&payload));
    buffer_free(&payload);
}

static void reply_function(struct call *call, const struct function *function)
{
    reply_map(call, 3);
    reply_bulk_field(call, "name", function->name);
    reply_text(call, "description");
    function->description.data ? reply_bulk(call, function->description) : reply_null(call);
    reply_text(call, "flags");
    reply_set(call, (size_t)__builtin_popcount(function->flags));
    FOR_EACH_BIT(bit, function->flags) reply_status(call, script_flag_names[bit]);
}

static void reply_library(struct call *call, const struct library *library, bool with_code)
{
    reply_map(call, 3 + with_code);
    reply_bulk_field(call, "library_name", library->name);
    reply_text_field(call, "engine", "LUA");
    reply_text(call, "functions");

    size_t mark = reply_open(call), count = 0;
    CHAIN_FOR_EACH(link, &library->functions) {
        reply_function(call, CONTAINER_OF(link, struct function, link));
        count++;
    }
    reply_close(call, mark, RESP_ARRAY, count);
    if (!with_code) return;
    reply_bulk_field(call, "library_code", library->source);
}

static bool parse_list(struct call *call, struct bytes *pattern, bool *with_code)
{
    for (int i = 2; i < call->argc; i++) {
        if (!*with_code && arg_is(call, i, "withcode"))
            *with_code = true;
        else if (pattern->data || !arg_is(call, i, "libraryname"))
            return reply_errorf(call, "ERR Unknown argument %.*s", BYTES_IN_FULL(call->argv[i]));
        else if (++i == call->argc)
            return reply_error(call, "ERR library name argument was not given");
        else
            *pattern = call->argv[i];
    }
    return true;
}

static void cmd_function_list(struct call *call)
{
    struct functions *functions = &call->node->scripts->functions;
    struct bytes pattern = {0};
    bool with_code = false;

    if (!parse_list(call, &pattern, &with_code)) return;

    size_t mark = reply_open(call), count = 0;
    pthread_mutex_lock(&functions->lock);
    CHAIN_FOR_EACH(link, &functions->catalog.in_order) {
        const struct library *library = CONTAINER_OF(link, struct library, link);

        if (pattern.data && !glob_matches_any_case(pattern, library->name)) continue;
        reply_library(call, library, with_code);
        count++;
    }
    pthread_mutex_unlock(&functions->lock);
    reply_close(call, mark, RESP_ARRAY, count);
}

static void reply_run(struct call *call, const struct long_run *run)
{
    reply_map(call, 3);
    reply_bulk_field(call, "name", run->name);
    reply_text(call, "command");
    reply_array(call, (size_t)run->call->argc);
    for (int i = 0; i < run->call->argc; i++) reply_bulk(call, run->call->argv[i]);
    reply_integer_field(call, "duration_ms", (clock_steady_us() - run->since_us) / 1000);
}

static void reply_longest_running_function(struct call *call, struct long_runs *long_runs)
{
    pthread_mutex_lock(&long_runs->lock);
    struct link *link = long_runs->runs.first;
    while (link && CONTAINER_OF(link, struct long_run, link)->kind != ENGINE_FOR_FUNCTIONS) link = link->next;
    link ? reply_run(call, CONTAINER_OF(link, struct long_run, link)) : reply_null(call);
    pthread_mutex_unlock(&long_runs->lock);
}

static void cmd_function_stats(struct call *call)
{
    struct scripts *scripts = call->node->scripts;

    reply_map(call, 2);
    reply_text(call, "running_script");
    reply_longest_running_function(call, &scripts->long_runs);
    reply_text(call, "engines");
    reply_map(call, 1);
    reply_text(call, "LUA");
    reply_map(call, 2);
    reply_integer_field(call, "libraries_count", counter_get(&scripts->functions.library_count));
    reply_integer_field(call, "functions_count", counter_get(&scripts->functions.function_count));
}

// clang-format off
static struct command commands[] = {
    {
        .name = "script", .arity = -2,
        .docs = {.since = "2.6.0", .complexity = "That of the subcommand.", .syntax = "",
                 .summary = "Manages the cache of Lua scripts."},
    },
    {
        .name = "script|exists", .run = cmd_script_exists, .arity = -3, .scope = SCOPE_ANYWHERE,
        .flags = CMD_NOSCRIPT, .acl = ACL_SCRIPTING, .tips = TIP_ASK_ALL_SHARDS | TIP_JOIN_BY_AND,
        .docs = {.since = "2.6.0", .complexity = "O(N) for N digests", .syntax = "sha1 [sha1 ...]",
                 .summary = "Tells which of the scripts are in the cache."},
    },
    {
        .name = "script|flush", .run = cmd_script_flush, .arity = -2, .scope = SCOPE_NODE,
        .flags = CMD_NOSCRIPT, .acl = ACL_SCRIPTING, .tips = TIP_ASK_ALL_NODES | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "2.6.0", .complexity = "O(N) for N cached scripts", .syntax = "[ASYNC | SYNC]",
                 .summary = "Forgets every cached script."},
    },
    {
        .name = "script|help", .run = cmd_help, .arity = 2, .scope = SCOPE_ANYWHERE,
        .flags = CMD_LOADING | CMD_STALE, .acl = ACL_SCRIPTING,
        .docs = {.since = "5.0.0", .complexity = "O(1)", .syntax = "",
                 .summary = "Lists the subcommands."},
    },
    {
        .name = "script|kill", .run = cmd_script_kill, .arity = 2, .scope = SCOPE_ANYWHERE,
        .flags = CMD_NOSCRIPT | CMD_ALLOW_BUSY, .acl = ACL_SCRIPTING, .tips = TIP_ASK_ALL_SHARDS | TIP_ONE_MUST_SUCCEED,
        .docs = {.since = "2.6.0", .complexity = "O(1)", .syntax = "",
                 .summary = "Stops a long script that has not written."},
    },
    {
        .name = "script|load", .run = cmd_script_load, .arity = 3, .scope = SCOPE_ANYWHERE,
        .flags = CMD_NOSCRIPT | CMD_STALE, .acl = ACL_SCRIPTING, .tips = TIP_ASK_ALL_NODES | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "2.6.0", .complexity = "O(N) for N bytes of source", .syntax = "script",
                 .summary = "Caches a script for every shard, and returns its digest."},
    },
    {
        .name = "function", .arity = -2,
        .docs = {.since = "7.0.0", .complexity = "That of the subcommand.", .syntax = "",
                 .summary = "Manages libraries of Lua functions."},
    },
    {
        .name = "function|delete", .run = cmd_function_delete, .arity = 3, .scope = SCOPE_NODE,
        .flags = CMD_WRITE | CMD_NOSCRIPT, .acl = ACL_SCRIPTING, .tips = TIP_ASK_ALL_SHARDS | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "7.0.0", .complexity = "O(N) for the library's N functions", .syntax = "library-name",
                 .summary = "Removes a library and its functions."},
    },
    {
        .name = "function|dump", .run = cmd_function_dump, .arity = 2, .scope = SCOPE_ANYWHERE,
        .flags = CMD_NOSCRIPT, .acl = ACL_SCRIPTING,
        .docs = {.since = "7.0.0", .complexity = "O(N) for N bytes of source", .syntax = "",
                 .summary = "Returns all libraries as a payload for FUNCTION RESTORE."},
    },
    {
        .name = "function|flush", .run = cmd_function_flush, .arity = -2, .scope = SCOPE_NODE,
        .flags = CMD_WRITE | CMD_NOSCRIPT, .acl = ACL_SCRIPTING, .tips = TIP_ASK_ALL_SHARDS | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "7.0.0", .complexity = "O(N) for N functions", .syntax = "[ASYNC | SYNC]",
                 .summary = "Removes every library."},
    },
    {
        .name = "function|help", .run = cmd_help, .arity = 2, .scope = SCOPE_ANYWHERE,
        .flags = CMD_LOADING | CMD_STALE, .acl = ACL_SCRIPTING,
        .docs = {.since = "7.0.0", .complexity = "O(1)", .syntax = "",
                 .summary = "Lists the subcommands."},
    },
    {
        .name = "function|kill", .run = cmd_function_kill, .arity = 2, .scope = SCOPE_ANYWHERE,
        .flags = CMD_NOSCRIPT | CMD_ALLOW_BUSY, .acl = ACL_SCRIPTING, .tips = TIP_ASK_ALL_SHARDS | TIP_ONE_MUST_SUCCEED,
        .docs = {.since = "7.0.0", .complexity = "O(1)", .syntax = "",
                 .summary = "Stops a long function that has not written."},
    },
    {
        .name = "function|list", .run = cmd_function_list, .arity = -2, .scope = SCOPE_ANYWHERE,
        .flags = CMD_NOSCRIPT, .acl = ACL_SCRIPTING, .tips = TIP_RANDOM_ORDER,
        .docs = {.since = "7.0.0", .complexity = "O(N) for N functions",
                 .syntax = "[LIBRARYNAME library-name-pattern] [WITHCODE]",
                 .summary = "Describes the libraries and their functions."},
    },
    {
        .name = "function|load", .run = cmd_function_load, .arity = -3, .scope = SCOPE_NODE,
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_NOSCRIPT, .acl = ACL_SCRIPTING,
        .tips = TIP_ASK_ALL_SHARDS | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "7.0.0", .complexity = "O(N) on each shard, for N bytes of source",
                 .syntax = "[REPLACE] function-code",
                 .summary = "Loads a library into every shard at one moment."},
    },
    {
        .name = "function|restore", .run = cmd_function_restore, .arity = -3, .scope = SCOPE_NODE,
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_NOSCRIPT, .acl = ACL_SCRIPTING,
        .tips = TIP_ASK_ALL_SHARDS | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "7.0.0", .complexity = "O(N) on each shard, for N bytes of source",
                 .syntax = "serialized-value [FLUSH | APPEND | REPLACE]",
                 .summary = "Loads all the libraries in a FUNCTION DUMP payload, or none."},
    },
    {
        .name = "function|stats", .run = cmd_function_stats, .arity = 2, .scope = SCOPE_ANYWHERE,
        .flags = CMD_NOSCRIPT | CMD_ALLOW_BUSY, .acl = ACL_SCRIPTING,
        .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_SHARDS | TIP_JOIN_SPECIALLY,
        .docs = {.since = "7.0.0", .complexity = "O(1)", .syntax = "",
                 .summary = "Shows the longest-running function, and counts libraries and functions."},
    },
};
// clang-format on
COMMAND_FAMILY("scripting", commands);
