/* EVAL, EVALSHA, FCALL and their read-only forms. */
#include "server/commands/reply.h"
#include "server/scripts/run.h"
#include "server/scripts/scripts.h"

static void evaluate(struct call *call, const struct compiled *prepare(struct call *, struct bytes))
{
    const struct compiled *compiled;
    int key_count = 0;

    if (!parse_key_count(call, ERR_NOT_INTEGER, &key_count) || !(compiled = prepare(call, call->argv[1]))) return;

    const struct script *script = compiled->script;
    script_run(call,
               (struct runnable){ENGINE_FOR_EVAL, compiled->routine, digest_bytes(&script->digest), script->flags},
               key_count);
}

static void cmd_eval(struct call *call) { evaluate(call, interpreter_prepare_source); }

static void cmd_evalsha(struct call *call)
{
    if (call->argv[1].size == DIGEST_SIZE)
        evaluate(call, interpreter_prepare_digest);
    else
        reply_error(call, ERR_NO_SCRIPT);
}

static void cmd_fcall(struct call *call)
{
    const struct function *function = functions_find(&call->node->scripts->functions, call->argv[1]);
    int key_count = 0;

    if (!function) {
        reply_error(call, "ERR Function not found");
        return;
    }
    if (!parse_key_count(call, "ERR Bad number of keys provided", &key_count)) return;

    int routine = function->routines[call->shard->index];
    script_run(call, (struct runnable){ENGINE_FOR_FUNCTIONS, routine, function->name, function->flags}, key_count);
}

/* A script that declares no key may touch any. An unknown one may be on its way, earlier in the pipeline. */
static void route_by_reach(struct route *route, enum reach reach)
{
    if (route->slot == NO_SLOT || reach & REACH_ANY_SLOT) route->scope = SCOPE_NODE;
    route->is_provisional = reach == REACH_UNKNOWN;
    route->declares_no_writes = reach & REACH_ONLY_READS;
    route->declared_flags = (reach & REACH_WRITES ? CMD_WRITE : 0) | (reach & REACH_NEEDS_MEMORY ? CMD_DENYOOM : 0);
}

static void route_eval(UNUSED struct node *node, const struct bytes *argv, UNUSED int argc, struct route *route)
{
    struct buffer error = {0};
    unsigned flags;

    if (!shebang_parse_script(argv[1], &flags, &error)) {
        flags = SCRIPT_UNDECLARED;
        buffer_free(&error);
    }
    route_by_reach(route, reach_of(flags));
}

static void route_evalsha(struct node *node, const struct bytes *argv, UNUSED int argc, struct route *route)
{
    route_by_reach(route, cache_reach(&node->scripts->cache, argv[1]));
}

static void route_fcall(struct node *node, const struct bytes *argv, UNUSED int argc, struct route *route)
{
    route_by_reach(route, functions_reach(&node->scripts->functions, argv[1]));
}

enum {
    RUNS = CMD_NOSCRIPT | CMD_STALE | CMD_SKIP_MONITOR | CMD_NO_MANDATORY_KEYS | CMD_RUNS_SCRIPT,
    MAY_WRITE = RUNS | CMD_MAY_PUBLISH,
    ONLY_READS = RUNS | CMD_READONLY,
};

#define KEYS_TO_WRITE KEYS_COUNTED_AT(SCRIPT_KEY_COUNT_AT, KEY_RW | KEY_ACCESS | KEY_UPDATE)
#define KEYS_TO_READ KEYS_COUNTED_AT(SCRIPT_KEY_COUNT_AT, KEY_RO | KEY_ACCESS)
#define KEYS_AND_ARGUMENTS " numkeys [key [key ...]] [arg [arg ...]]"
#define ITS_OWN "That of the code that runs."

// clang-format off
static struct command commands[] = {
    {
        .name = "eval", .run = cmd_eval, .arity = -3, .keys = KEYS_TO_WRITE, .reroute = route_eval,
        .flags = MAY_WRITE, .acl = ACL_SCRIPTING,
        .docs = {.since = "2.6.0", .complexity = ITS_OWN, .syntax = "script" KEYS_AND_ARGUMENTS,
                 .summary = "Runs a Lua script, with nothing in between on its keys."},
    },
    {
        .name = "eval_ro", .run = cmd_eval, .arity = -3, .keys = KEYS_TO_READ, .reroute = route_eval,
        .flags = ONLY_READS, .acl = ACL_SCRIPTING,
        .docs = {.since = "7.0.0", .complexity = ITS_OWN, .syntax = "script" KEYS_AND_ARGUMENTS,
                 .summary = "Runs a Lua script that may not write."},
    },
    {
        .name = "evalsha", .run = cmd_evalsha, .arity = -3, .keys = KEYS_TO_WRITE, .reroute = route_evalsha,
        .flags = MAY_WRITE, .acl = ACL_SCRIPTING,
        .docs = {.since = "2.6.0", .complexity = ITS_OWN, .syntax = "sha1" KEYS_AND_ARGUMENTS,
                 .summary = "Runs a cached script, named by its digest."},
    },
    {
        .name = "evalsha_ro", .run = cmd_evalsha, .arity = -3, .keys = KEYS_TO_READ, .reroute = route_evalsha,
        .flags = ONLY_READS, .acl = ACL_SCRIPTING,
        .docs = {.since = "7.0.0", .complexity = ITS_OWN, .syntax = "sha1" KEYS_AND_ARGUMENTS,
                 .summary = "Runs a cached script that may not write."},
    },
    {
        .name = "fcall", .run = cmd_fcall, .arity = -3, .keys = KEYS_TO_WRITE, .reroute = route_fcall,
        .flags = MAY_WRITE, .acl = ACL_SCRIPTING,
        .docs = {.since = "7.0.0", .complexity = ITS_OWN, .syntax = "function" KEYS_AND_ARGUMENTS,
                 .summary = "Calls a library's function, with nothing in between on its keys."},
    },
    {
        .name = "fcall_ro", .run = cmd_fcall, .arity = -3, .keys = KEYS_TO_READ, .reroute = route_fcall,
        .flags = ONLY_READS, .acl = ACL_SCRIPTING,
        .docs = {.since = "7.0.0", .complexity = ITS_OWN, .syntax = "function" KEYS_AND_ARGUMENTS,
                 .summary = "Calls a function that has the no-writes flag."},
    },
};
// clang-format on
COMMAND_FAMILY("scripting", commands);
