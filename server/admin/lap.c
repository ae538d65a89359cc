#include "server/admin/lap.h"

#include "server/admin/monitor.h"
#include "server/admin/slot_usage.h"
#include "server/admin/slowlog.h"
#include "server/admin/spikes.h"
#include "server/front/client.h"

/* On the connection's thread EXEC only sends the transaction off, unless it fails there. */
static bool is_exec(const struct command *command) { return strcmp(command->name, "exec") == 0; }

static bool is_resumed(const struct call *call) { return call->client && call->client->waiter; }

struct lap lap_begin(const struct call *call)
{
    if (audience_has(call->node, AUDIENCE_MONITORS) && !is_exec(call->command) && !is_resumed(call)) monitor_show(call);
    return (struct lap){clock_steady_ns(), output_size(call->reply.output)};
}

static void record(const struct call *call, const struct command *command, int64_t ns, int64_t calls)
{
    struct durations *durations = stopwatch_durations(&call->worker->stopwatch, command);

    durations->total_ns += ns * calls;
    if (call->blocked) return;
    if (call->settings->latency_tracking) durations_count(durations, ns, calls);
    if (call->node->is_loading && call->flags & CALL_REPLAYED) return;
    spike_note(call->node, command->flags & CMD_FAST ? SPIKE_FAST_COMMAND : SPIKE_COMMAND, ns / 1000);
    if (!(command->flags & CMD_SKIP_SLOWLOG)) slowlog_note(call, ns / 1000);
}

/* The mark says nothing about a call that runs off the shards, so only the trivial ones there may be skipped. */
static bool may_skip(const struct command *command)
{
    return command->flags & CMD_EAGER || (command->scope == SCOPE_SLOT && !(command->flags & CMD_BLOCKING));
}

void lap_end(const struct call *call, struct lap lap)
{
    struct stopwatch *stopwatch = &call->worker->stopwatch;
    const struct command *command = call->command;
    int64_t now_ns = clock_steady_ns(), ns = now_ns - lap.start_ns;
    int64_t calls = sampler_take(&stopwatch->samplers[command->id], ns, now_ns, may_skip(command));

    if (is_exec(command)) {
        if (call->failed && audience_has(call->node, AUDIENCE_MONITORS)) monitor_show(call);
        return;
    }
    record(call, command, ns, calls);
    if (!call->shard || call->flags & CALL_IN_SCRIPT) return;
    stopwatch->mark_ns = now_ns;
    if (call->settings->cluster_slot_stats_enabled)
        slot_usage_add(call, ns, output_size(call->reply.output) - lap.output_before);
}

/* A shorter call is caught only by chance, and the samples stand for it already. */
static void record_if_long(const struct call *call, const struct command *command, struct call_sampler *sampler,
                           int64_t ns)
{
    if (ns >= stopwatch_sure_ns()) record(call, command, ns, sampler_take(sampler, ns, 0, false));
}

void lap_end_late(const struct call *call)
{
    struct stopwatch *stopwatch = &call->worker->stopwatch;
    int64_t start_ns = stopwatch->mark_ns;

    stopwatch->mark_ns = clock_steady_ns();
    record_if_long(call, call->command, &stopwatch->samplers[call->command->id], stopwatch->mark_ns - start_ns);
}

void lap_record_transaction(const struct call *exec, struct transaction_lap lap)
{
    struct stopwatch *stopwatch = &exec->worker->stopwatch;
    struct call_sampler *sampler = &stopwatch->of_transactions;
    struct bytes name = BYTES("exec");
    struct call call = *exec;

    call.command = command_named(name);
    call.argv = &name;
    call.argc = 1;
    if (!lap.is_timed) {
        record_if_long(&call, call.command, sampler, stopwatch->mark_ns - lap.start_ns);
        return;
    }
    stopwatch->mark_ns = clock_steady_ns();
    int64_t ns = stopwatch->mark_ns - lap.start_ns;
    record(&call, call.command, ns, sampler_take(sampler, ns, stopwatch->mark_ns, true));
    if (audience_has(call.node, AUDIENCE_MONITORS)) monitor_show(&call);
}

void laps_follow_settings(struct node *node)
{
    const struct settings *settings = node->settings;
    int64_t sure_us = stopwatch_sure_ns() / 1000;
    int64_t slow_us = settings->slowlog_log_slower_than, spike_ms = settings->latency_monitor_threshold;
    bool counts_slots = settings->cluster_slot_stats_enabled && node->is_clustered;

    slot_usage_keep(node, counts_slots);
    audience_set(node, AUDIENCE_TIMERS,
                 counts_slots || (slow_us >= 0 && slow_us < sure_us) || (spike_ms && spike_ms * 1000 < sure_us));
}
