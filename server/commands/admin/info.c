/* INFO. It reads only counters, so it parks no shard. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "server/access/denials.h"
#include "server/admin/command_report.h"
#include "server/admin/footprint.h"
#include "server/admin/report.h"
#include "server/admin/startup.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/front/pause.h"
#include "server/messaging/pubsub.h"
#include "server/messaging/tracking.h"
#include "server/migration/socket_cache.h"
#include "server/node.h"
#include "server/persist/status.h"
#include "server/replication/replication.h"
#include "server/scripts/scripts.h"
#include "server/shard/eviction.h"
#include "server/shard/janitor.h"
#include "server/shard/shard.h"
#include "server/worker.h"

static void report_server(struct report *report)
{
    const struct node *node = report->node;
    int64_t uptime_seconds = (report->call->now_unix_ms - node->started_unix_ms) / 1000;
    struct utsname system;

    uname(&system);
    report_text(report, "redis_version", REDIS_VERSION);
    report_text(report, "slotd_version", SLOTD_VERSION);
    report_text(report, "redis_mode", node->is_clustered ? "cluster" : "standalone");
    buffer_printf(&report->text, "os:%s %s %s\r\n", system.sysname, system.release, system.machine);
    report_number(report, "arch_bits", 8 * sizeof(void *));
    report_text(report, "multiplexing_api", report->call->worker->backend == LOOP_EPOLL ? "epoll" : "io_uring");
    report_number(report, "threads", node->worker_count);
    report_number(report, "process_id", getpid());
    report_text(report, "run_id", node->run_id);
    report_number(report, "tcp_port", node->settings->port ? node->settings->port : node->settings->tls_port);
    report_number(report, "server_time_usec", report->call->now_unix_ms * 1000);
    report_number(report, "uptime_in_seconds", uptime_seconds);
    report_number(report, "uptime_in_days", uptime_seconds / 86400);
    report_text(report, "executable", startup_places.executable);
    report_text(report, "config_file", startup_places.config_file);
}

struct client_totals {
    int64_t largest_input, largest_output, normal_memory, replica_memory, watching;
};

static struct client_totals total_clients(const struct report *report)
{
    struct registry *registry = &report->call->node->clients;
    struct client_totals totals = {0};

    pthread_mutex_lock(&registry->lock);
    CHAIN_FOR_EACH(link, &registry->clients) {
        const struct client *client = CONTAINER_OF(link, struct client, registered);

        totals.largest_input = MAX(totals.largest_input, counter_get(&client->view.input_capacity));
        totals.largest_output = MAX(totals.largest_output, counter_get(&client->view.output_size));
        *(client->link_class == CLIENT_REPLICA ? &totals.replica_memory : &totals.normal_memory) +=
            client_memory(client);
        totals.watching += counter_get(&client->view.watch_count) > 0;
    }
    pthread_mutex_unlock(&registry->lock);
    return totals;
}

static void report_clients(struct report *report)
{
    const struct node *node = report->node;
    int64_t blocked = replication_waiting_clients(node->replication) + pause_detained_count(node);
    int64_t key_counts[WAITER_KINDS] = {0};
    struct client_totals totals = total_clients(report);

    for (unsigned i = 0; i < node->map.shard_count; i++) {
        const struct waiters *waiters = &node->shards[i]->waiters;
        blocked += counter_get(&waiters->count);
        for (int kind = 0; kind < WAITER_KINDS; kind++) key_counts[kind] += counter_get(&waiters->key_counts[kind]);
    }
    report_number(report, "connected_clients", node->clients.count);
    report_number(report, "maxclients", node->settings->maxclients);
    report_number(report, "client_recent_max_input_buffer", totals.largest_input);
    report_number(report, "client_recent_max_output_buffer", totals.largest_output);
    report_number(report, "blocked_clients", blocked);
    report_number(report, "tracking_clients", tracking_counts(report->call->node).clients);
    report_number(report, "pubsub_clients", pubsub_counts(report->call->node).clients);
    report_number(report, "watching_clients", totals.watching);
    report_number(report, "total_blocking_keys", key_counts[ANY_WAITER]);
    report_number(report, "total_blocking_keys_on_nokey", key_counts[WAITER_MINDING_LOSS]);
}

static void report_script_memory(struct report *report)
{
    const struct scripts *scripts = report->node->scripts;
    int64_t for_eval = scripts_engine_memory(report->node, ENGINE_FOR_EVAL);
    int64_t for_functions = scripts_engine_memory(report->node, ENGINE_FOR_FUNCTIONS);

    report_size(report, "used_memory_lua", for_eval);
    report_number(report, "used_memory_vm_eval", for_eval);
    report_number(report, "used_memory_vm_functions", for_functions);
    report_size(report, "used_memory_vm_total", for_eval + for_functions);
    report_number(report, "used_memory_scripts_eval", counter_get(&scripts->cache.memory));
    report_size(report, "used_memory_scripts", counter_get(&scripts->cache.memory));
    report_number(report, "number_of_cached_scripts", counter_get(&scripts->cache.count));
    report_number(report, "number_of_functions", counter_get(&scripts->functions.function_count));
    report_number(report, "number_of_libraries", counter_get(&scripts->functions.library_count));
}

/* `name`_ratio and `name`_bytes say how far `outer` exceeds `inner`. */
static void report_excess(struct report *report, const char *name, int64_t outer, int64_t inner)
{
    buffer_printf(&report->text, "%s_ratio:%.2f\r\n%s_bytes:%ld\r\n", name, footprint_ratio(outer, inner), name,
                  outer - inner);
}

/* What is not known to be something else counts as data. */
static void report_overhead(struct report *report, int64_t used)
{
    const struct node *node = report->node;
    struct client_totals clients = total_clients(report);
    int64_t uncounted = eviction_uncounted_memory(node);
    int64_t overhead = node->startup_memory + clients.normal_memory + clients.replica_memory + uncounted +
                       counter_get(&node->scripts->cache.memory) + scripts_engine_memory(node, ENGINE_FOR_EVAL) +
                       scripts_engine_memory(node, ENGINE_FOR_FUNCTIONS);
    int64_t dataset = MAX(used - overhead, 0);

    report_number(report, "used_memory_startup", node->startup_memory);
    report_number(report, "used_memory_overhead", used - dataset);
    report_number(report, "used_memory_dataset", dataset);
    report_real(report, "used_memory_dataset_perc", 100 * footprint_ratio(dataset, used - node->startup_memory), "%");
    report_number(report, "mem_not_counted_for_evict", uncounted);
    report_number(report, "mem_clients_slaves", clients.replica_memory);
    report_number(report, "mem_clients_normal", clients.normal_memory);
}

static void report_memory(struct report *report)
{
    struct footprint now = footprint_measure();

    report_size(report, "used_memory", now.used);
    report_size(report, "used_memory_rss", now.resident);
    report_size(report, "used_memory_peak", now.peak);
    report_real(report, "used_memory_peak_perc", 100 * footprint_ratio(now.used, now.peak), "%");
    report_overhead(report, now.used);
    report_number(report, "allocator_allocated", now.allocator_allocated);
    report_number(report, "allocator_active", now.allocator_active);
    report_number(report, "allocator_resident", now.allocator_resident);
    report_size(report, "total_system_memory", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    report_script_memory(report);
    report_size(report, "maxmemory", report->node->settings->maxmemory);
    buffer_printf(&report->text, "maxmemory_policy:");
    setting_format(setting_named(BYTES("maxmemory-policy")), report->node->settings, &report->text);
    buffer_printf(&report->text, "\r\n");
    report_excess(report, "allocator_frag", now.allocator_active, now.allocator_allocated);
    report_excess(report, "allocator_rss", now.allocator_resident, now.allocator_active);
    report_excess(report, "mem_fragmentation", now.resident, now.used);
    report_text(report, "mem_allocator", now.allocator);
    report_number(report, "lazyfree_pending_objects", (int64_t)janitor_pending());
    report_number(report, "lazyfreed_objects", (int64_t)janitor_done());
}

static void report_messaging(struct report *report)
{
    struct pubsub_counts pubsub = pubsub_counts(report->call->node);
    struct tracking_counts tracking = tracking_counts(report->call->node);

    report_number(report, "pubsub_channels", pubsub.topics[CHANNEL]);
    report_number(report, "pubsub_patterns", pubsub.topics[PATTERN]);
    report_number(report, "pubsubshard_channels", pubsub.topics[SHARD_CHANNEL]);
    report_number(report, "tracking_total_keys", tracking.keys);
    report_number(report, "tracking_total_items", tracking.items);
    report_number(report, "tracking_total_prefixes", tracking.prefixes);
}

static void report_stats(struct report *report)
{
    int64_t commands = 0;

    for (size_t id = 0; id < command_count(); id++) commands += stats_total(report->node, STAT_CALLS + id);
    report_total(report, "total_connections_received", STAT_CONNECTIONS);
    report_number(report, "total_commands_processed", commands);
    report_number(report, "instantaneous_ops_per_sec", (int64_t)rate_per_second(report->node, RATE_COMMANDS));
    report_total(report, "total_net_input_bytes", STAT_INPUT_BYTES);
    report_total(report, "total_net_output_bytes", STAT_OUTPUT_BYTES);
    report_real(report, "instantaneous_input_kbps", rate_per_second(report->node, RATE_INPUT_BYTES) / 1024, "");
    report_real(report, "instantaneous_output_kbps", rate_per_second(report->node, RATE_OUTPUT_BYTES) / 1024, "");
    report_number(report, "rejected_connections", report->node->clients.rejected_count);
    report_syncs(report);
    report_total(report, "expired_subkeys", STAT_EXPIRED_FIELDS);
    report_total(report, "expired_keys", STAT_EXPIRED_KEYS);
    report_total(report, "evicted_keys", STAT_EVICTED_KEYS);
    report_total(report, "evicted_scripts", STAT_EVICTED_SCRIPTS);
    report_total(report, "keyspace_hits", STAT_KEYSPACE_HITS);
    report_total(report, "keyspace_misses", STAT_KEYSPACE_MISSES);
    report_number(report, "migrate_cached_sockets", socket_cache_count());
    report_messaging(report);
    report_total(report, "transaction_commits", STAT_COMMITS);
    report_total(report, "transaction_aborts", STAT_ABORTS);
    report_total(report, "transaction_rollbacks", STAT_ROLLBACKS);
    report_total(report, "watch_paced_waits", STAT_PACED_WAITS);
    report_total(report, "total_error_replies", STAT_ERRORS);
    report_total(report, "total_reads_processed", STAT_READS);
    report_total(report, "total_writes_processed", STAT_WRITES);
    report_total(report, "client_query_buffer_limit_disconnections", STAT_INPUT_LIMIT_CLOSES);
    report_total(report, "client_output_buffer_limit_disconnections", STAT_OUTPUT_LIMIT_CLOSES);
    report_total(report, "evicted_clients", STAT_EVICTED_CLIENTS);
    /* Dashboards ask for these, though slotd never forks. */
    report_number(report, "total_forks", 0);
    report_number(report, "latest_fork_usec", 0);
    report_number(report, "acl_access_denied_auth", denials_total(report->node->denials, DENIED_LOGIN));
    report_number(report, "acl_access_denied_cmd", denials_total(report->node->denials, DENIED_COMMAND));
    report_number(report, "acl_access_denied_key", denials_total(report->node->denials, DENIED_KEY));
    report_number(report, "acl_access_denied_channel", denials_total(report->node->denials, DENIED_CHANNEL));
}

static void report_cpu(struct report *report)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    buffer_printf(&report->text, "used_cpu_sys:%ld.%06ld\r\nused_cpu_user:%ld.%06ld\r\n", usage.ru_stime.tv_sec,
                  usage.ru_stime.tv_usec, usage.ru_utime.tv_sec, usage.ru_utime.tv_usec);
}

static void report_cluster(struct report *report)
{
    report_number(report, "cluster_enabled", report->node->is_clustered);
}

struct key_counts {
    int64_t keys, deadlines, expiring_parts;
    __int128 deadline_sum;
};

static void count_keys(struct key_counts *counts, const struct database *database)
{
    int64_t deadlines = counter_get(&database->keyspace.deadline_count);

    counts->keys += counter_get(&database->keyspace.key_count);
    counts->deadlines += deadlines;
    counts->deadline_sum += (__int128)deadlines * counter_get(&database->keyspace.mean_deadline_unix_ms);
    counts->expiring_parts += counter_get(&database->keyspace.expiring_parts_count);
}

static void report_shards(struct report *report)
{
    for (unsigned i = 0; i < report->node->map.shard_count; i++) {
        const struct shard *shard = report->node->shards[i];
        struct key_counts counts = {0};

        for (int j = 0; j < report->node->database_count; j++) count_keys(&counts, &shard->databases[j]);
        buffer_printf(&report->text,
                      "shard%u:keys=%ld,expires=%ld,operations=%ld,blocked_clients=%ld,longest_hold_us=%ld\r\n", i,
                      counts.keys, counts.deadlines, counter_get(&shard->op_count), counter_get(&shard->waiters.count),
                      counter_get(&shard->longest_hold_us));
    }
}

static void report_keyspace(struct report *report)
{
    for (int j = 0; j < report->node->database_count; j++) {
        struct key_counts counts = {0};

        for (unsigned i = 0; i < report->node->map.shard_count; i++)
            count_keys(&counts, &report->node->shards[i]->databases[j]);
        if (!counts.keys) continue;

        int64_t ttl_ms =
            counts.deadlines ? (int64_t)(counts.deadline_sum / counts.deadlines) - report->call->now_unix_ms : 0;
        buffer_printf(&report->text, "db%d:keys=%ld,expires=%ld,avg_ttl=%ld,subexpiry=%ld\r\n", j, counts.keys,
                      counts.deadlines, MAX(ttl_ms, 0), counts.expiring_parts);
    }
}

static const struct section {
    const char *title;
    void (*write)(struct report *report);
    bool is_default;
} sections[] = {
    {"Server", report_server, true},     {"Clients", report_clients, true},
    {"Memory", report_memory, true},     {"Persistence", report_persistence, true},
    {"Stats", report_stats, true},       {"Replication", report_replication, true},
    {"CPU", report_cpu, true},           {"Commandstats", report_commands, false},
    {"Errorstats", report_errors, true}, {"Latencystats", report_latencies, false},
    {"Cluster", report_cluster, true},   {"Shards", report_shards, true},
    {"Keyspace", report_keyspace, true},
};

static bool is_wanted(const struct call *call, const struct section *section)
{
    for (int i = 1; i < call->argc; i++)
        if (arg_is(call, i, section->title) || arg_is(call, i, "all") || arg_is(call, i, "everything") ||
            (section->is_default && arg_is(call, i, "default")))
            return true;
    return call->argc == 1 && section->is_default;
}

static void cmd_info(struct call *call)
{
    struct report report = {.call = call, .node = call->node};

    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (!is_wanted(call, &sections[i])) continue;
        buffer_append(&report.text, report.text.size ? BYTES("\r\n# ") : BYTES("# "));
        buffer_append(&report.text, bytes_of(sections[i].title));
        buffer_append(&report.text, BYTES("\r\n"));
        sections[i].write(&report);
    }
    reply_verbatim(call, buffer_bytes(&report.text));
    buffer_free(&report.text);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "info", .run = cmd_info, .arity = -1, .scope = SCOPE_ANYWHERE,
        .flags = CMD_LOADING | CMD_STALE, .acl = ACL_DANGEROUS,
        .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_SHARDS | TIP_JOIN_SPECIALLY,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "[section [section ...]]",
                 .summary = "Returns the server's state and counts; the section shards has a line for each shard."},
    },
};
// clang-format on
COMMAND_FAMILY("server", commands);
