/* CONFIG and TIME. */
#include "net/clock.h"
#include "net/glob.h"
#include "net/log.h"
#include "server/access/certificates.h"
#include "server/access/login.h"
#include "server/access/users.h"
#include "server/admin/lap.h"
#include "server/admin/rewrite.h"
#include "server/admin/slot_usage.h"
#include "server/admin/startup.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/messaging/tracking.h"
#include "server/node.h"
#include "server/persist/saver.h"
#include "server/replication/replication.h"
#include "server/shard/janitor.h"
#include "server/shard/shard.h"
#include "server/worker.h"

/* Replies with the name and its value if an argument matches the name. */
static size_t reply_if_asked(struct call *call, const struct setting *setting, const char *name)
{
    for (int i = 2; name && i < call->argc; i++) {
        if (!glob_matches_any_case(call->argv[i], bytes_of(name))) continue;
        struct buffer value = {0};
        setting_format(setting, call->settings, &value);
        reply_bulk_field(call, name, buffer_bytes(&value));
        buffer_free(&value);
        return 1;
    }
    return 0;
}

static size_t reply_names_asked(struct call *call, const struct setting *setting)
{
    size_t count = reply_if_asked(call, setting, setting->name);
    return count + reply_if_asked(call, setting, setting->alias);
}

static void cmd_config_get(struct call *call)
{
    size_t mark = reply_open(call), count = 0;

    if (call->argc == 3 && glob_is_literal(call->argv[2])) {
        const struct setting *named = setting_named(call->argv[2]);
        if (named) count = reply_names_asked(call, named);
    } else {
        for (const struct setting *setting = setting_table; setting->name; setting++)
            count += reply_names_asked(call, setting);
    }
    reply_close(call, mark, RESP_MAP, count);
}

/* Naming a fixed setting is harmless if it has the value already. */
static bool has_value(const struct call *call, const struct setting *setting, struct bytes wanted)
{
    struct buffer value = {0};

    setting_format(setting, call->settings, &value);
    bool is_same = bytes_equal(buffer_bytes(&value), wanted);
    buffer_free(&value);
    return is_same;
}

static const char *protection(const struct call *call, const struct setting *setting)
{
    if (!setting->is_protected) return NULL;
    if (!login_passes(call->client, (enum opening)call->settings->enable_protected_configs))
        return "can't set protected config";
    return call->node->is_loading ? "can't change a path while the dataset is loading" : NULL;
}

static bool check_pair(struct call *call, int index)
{
    const struct setting *setting = setting_named(call->argv[index]);
    struct buffer problem = {0};

    if (!setting)
        return reply_errorf(call, "ERR Unknown option or number of arguments for CONFIG SET - '%.*s'",
                            BYTES_PRINTF(call->argv[index]));
    if (protection(call, setting)) buffer_printf(&problem, "%s", protection(call, setting));
    for (int earlier = 2; earlier < index && !problem.size; earlier += 2)
        if (setting_named(call->argv[earlier]) == setting) buffer_printf(&problem, "duplicate parameter");
    if (!problem.size && setting_check(setting, call->argv[index + 1], &problem)) {
        if (!setting->is_fixed || has_value(call, setting, call->argv[index + 1])) return true;
        buffer_printf(&problem, setting->is_protected ? "files are open there, so it can't change while the server runs"
                                                      : "can't set immutable config");
    }
    reply_errorf(call, "ERR CONFIG SET failed (possibly related to argument '%.*s') - %.*s",
                 BYTES_PRINTF(call->argv[index]), (int)problem.size, problem.data);
    buffer_free(&problem);
    return false;
}

static bool renew_certificates(struct call *call)
{
    struct buffer problem = {0};

    if (certificates_renew(call->settings, call->argv + 2, call->argc - 2, &problem)) return true;
    reply_errorf(call, "ERR CONFIG SET failed - Unable to update TLS configuration: %.*s", (int)problem.size,
                 problem.data);
    buffer_free(&problem);
    return false;
}

static void cmd_config_set(struct call *call)
{
    if (call->argc % 2) {
        reply_error(call, ERR_SYNTAX);
        return;
    }
    for (int i = 2; i < call->argc; i += 2)
        if (!check_pair(call, i)) return;
    if (!renew_certificates(call)) return;
    for (int i = 2; i < call->argc; i += 2) {
        const struct setting *setting = setting_named(call->argv[i]);
        if (!setting->is_fixed) setting_store(setting, call->node->settings, call->argv[i + 1]);
    }
    users_follow_settings(call);
    saver_follow_settings(call->node->saver);
    replication_follow_settings(call->node->replication);
    cluster_follow_settings(call);
    laps_follow_settings(call->node);
    for (unsigned i = 0; i < call->node->worker_count; i++) worker_wake(call->node->workers[i]); /* For timeout. */
    tracking_enforce_limit(call->worker);
    reply_ok(call);
}

static void cmd_config_resetstat(struct call *call)
{
    struct node *node = call->node;

    stats_reset(node);
    stopwatches_reset(node);
    rates_reset(node);
    slot_usage_reset(node);
    janitor_reset_done();
    replication_reset_counts(node->replication);
    node->saver->dumps.count = node->saver->rewrites.count = 0;
    node->clients.rejected_count = 0;
    for (unsigned i = 0; i < node->map.shard_count; i++) {
        counter_set(&node->shards[i]->op_count, 0);
        counter_set(&node->shards[i]->longest_hold_us, 0);
    }
    reply_ok(call);
}

static void cmd_config_rewrite(struct call *call)
{
    if (!startup_places.config_file[0]) {
        reply_error(call, "ERR The server is running without a config file");
    } else if (settings_rewrite(call->settings, call->node->users)) {
        log_line(LOG_NOTICE, "Rewrote %s", startup_places.config_file);
        reply_ok(call);
    } else {
        reply_errorf(call, "ERR Rewriting config file: %m");
    }
}

static void cmd_time(struct call *call)
{
    int64_t now_us = clock_unix_us();

    reply_array(call, 2);
    reply_bulk(call, I64_BYTES(now_us / 1000000));
    reply_bulk(call, I64_BYTES(now_us % 1000000));
}

enum { CONFIG_FLAGS = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE };

// clang-format off
static struct command commands[] = {
    {
        .name = "config", .arity = -2,
        .docs = {.since = "2.0.0", .summary = "Reads and changes settings."},
    },
    {
        .name = "config|get", .run = cmd_config_get, .arity = -3, .scope = SCOPE_ANYWHERE, .flags = CONFIG_FLAGS,
        .docs = {.since = "2.0.0", .complexity = "O(N) in the number of settings", .syntax = "parameter [parameter ...]",
                 .summary = "Returns the settings whose names match a pattern."},
    },
    {
        .name = "config|set", .run = cmd_config_set, .arity = -4, .scope = SCOPE_NODE, .flags = CONFIG_FLAGS,
        .tips = TIP_ASK_ALL_NODES | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "2.0.0", .complexity = "O(N) in the number of settings given",
                 .syntax = "parameter value [parameter value ...]", .summary = "Changes settings, all or none."},
    },
    {
        .name = "config|resetstat", .run = cmd_config_resetstat, .arity = 2, .scope = SCOPE_NODE, .flags = CONFIG_FLAGS,
        .tips = TIP_ASK_ALL_NODES | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "2.0.0", .complexity = "O(1)", .summary = "Sets the counts in INFO back to zero."},
    },
    {
        .name = "config|rewrite", .run = cmd_config_rewrite, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = CONFIG_FLAGS,
        .tips = TIP_ASK_ALL_NODES | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "2.8.0", .complexity = "O(N) in the size of the file",
                 .summary = "Writes the present settings into the configuration file, keeping its comments."},
    },
    HELP_ROW("config", "5.0.0", 0),
    {
        .name = "time", .run = cmd_time, .arity = 1, .scope = SCOPE_ANYWHERE, .flags = CMD_LOADING | CMD_STALE | CMD_FAST,
        .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "2.6.0", .complexity = "O(1)", .summary = "Returns the Unix time, in seconds and microseconds."},
    },
};
// clang-format on
COMMAND_FAMILY("server", commands);
