/* LATENCY: when the server was slow, and how long each command takes. */
#include "server/admin/spikes.h"
#include "server/admin/stopwatch.h"
#include "server/commands/reply.h"

static const struct {
    const char *name, *advice;
} events[SPIKE_KINDS] = {
    [SPIKE_COMMAND] = {"command", "SLOWLOG GET names the slow commands. Scan large values, and keep scripts short."},
    [SPIKE_FAST_COMMAND] = {"fast-command",
                            "Unless its arguments or reply were large, the thread was kept from running. "
                            "Look for swapping, a CPU quota, or more threads than free cores."},
    [SPIKE_EXPIRY] = {"expire-cycle", "Keys expire in short slices, so the thread was probably kept from running."},
    [SPIKE_EVICTION] = {"eviction-cycle",
                        "Keys are evicted in short slices, so the thread was probably kept from running."},
    [SPIKE_LOG_WRITE] = {"aof-write", "Writing to the log was slow, and replies wait for that. Check the disk's load."},
    [SPIKE_LOG_SYNC] = {"aof-fsync", "Syncing the log was slow. Replies wait for that only under appendfsync always."},
};

/* Empty for an unknown event. */
static struct spike_series series_named(const struct call *call, struct bytes name)
{
    for (enum spike_kind kind = 0; kind < SPIKE_KINDS; kind++)
        if (bytes_equal(name, bytes_of(events[kind].name))) return spikes_read(call->node, kind);
    return (struct spike_series){0};
}

static void cmd_latency_latest(struct call *call)
{
    size_t mark = reply_open(call), count = 0;

    for (enum spike_kind kind = 0; kind < SPIKE_KINDS; kind++) {
        struct spike_series series = spikes_read(call->node, kind);
        if (!series.count) continue;
        reply_array(call, 4);
        reply_text(call, events[kind].name);
        reply_integer(call, series.spikes[series.count - 1].unix_s);
        reply_integer(call, series.spikes[series.count - 1].ms);
        reply_integer(call, series.longest_ms);
        count++;
    }
    reply_close(call, mark, RESP_ARRAY, count);
}

static void cmd_latency_history(struct call *call)
{
    struct spike_series series = series_named(call, call->argv[2]);

    reply_array(call, series.count);
    for (size_t i = 0; i < series.count; i++) {
        reply_array(call, 2);
        reply_integer(call, series.spikes[i].unix_s);
        reply_integer(call, series.spikes[i].ms);
    }
}

static void cmd_latency_reset(struct call *call)
{
    int64_t count = 0;

    for (enum spike_kind kind = 0; kind < SPIKE_KINDS; kind++) {
        bool is_named = call->argc == 2;
        for (int i = 2; i < call->argc; i++) is_named |= bytes_equal(call->argv[i], bytes_of(events[kind].name));
        count += is_named && spikes_forget(call->node, kind);
    }
    reply_integer(call, count);
}

struct summary {
    int64_t low_ms, high_ms, mean_ms;
};

static struct summary summarize(const struct spike_series *series)
{
    struct summary summary = {.low_ms = INT64_MAX};
    int64_t total_ms = 0;

    for (size_t i = 0; i < series->count; i++) {
        summary.low_ms = MIN(summary.low_ms, series->spikes[i].ms);
        summary.high_ms = MAX(summary.high_ms, series->spikes[i].ms);
        total_ms += series->spikes[i].ms;
    }
    summary.mean_ms = total_ms / (int64_t)MAX(series->count, 1);
    return summary;
}

static void cmd_latency_graph(struct call *call)
{
    enum { BAR_COLUMNS = 56 };
    struct spike_series series = series_named(call, call->argv[2]);
    struct summary summary = summarize(&series);
    struct buffer text = {0};

    if (!series.count) {
        reply_errorf(call, "ERR No samples available for event '%.*s'", BYTES_PRINTF(call->argv[2]));
        return;
    }
    buffer_printf(&text, "%.*s - high %ld ms, low %ld ms (all time high %ld ms)\n", BYTES_PRINTF(call->argv[2]),
                  summary.high_ms, summary.low_ms, series.longest_ms);
    for (const struct spike *spike = series.spikes; spike < series.spikes + series.count; spike++) {
        buffer_printf(&text, "%6ld s ago %6ld ms ", MAX(call->now_unix_ms / 1000 - spike->unix_s, 0), spike->ms);
        for (int64_t i = 0; i * summary.high_ms < spike->ms * BAR_COLUMNS; i++) buffer_append_char(&text, '#');
        buffer_append_char(&text, '\n');
    }
    reply_verbatim(call, buffer_bytes(&text));
    buffer_free(&text);
}

static void cmd_latency_doctor(struct call *call)
{
    struct buffer text = {0};

    for (enum spike_kind kind = 0; kind < SPIKE_KINDS; kind++) {
        struct spike_series series = spikes_read(call->node, kind);
        if (series.count)
            buffer_printf(&text, "%s: %zu latency spikes (average %ld ms, worst %ld ms).\n  %s\n", events[kind].name,
                          series.count, summarize(&series).mean_ms, series.longest_ms, events[kind].advice);
    }
    if (!call->settings->latency_monitor_threshold)
        buffer_printf(&text, "Latency monitoring is disabled. CONFIG SET latency-monitor-threshold <milliseconds> "
                             "turns it on.\n");
    else if (!text.size)
        buffer_printf(&text, "No latency spike was observed.\n");
    reply_verbatim(call, buffer_bytes(&text));
    buffer_free(&text);
}

/* The name of a command stands for its subcommands too. */
static bool is_asked_for(const struct call *call, const struct command *command)
{
    struct bytes parent = {command->name, strcspn(command->name, "|")};

    for (int i = 2; i < call->argc; i++) {
        const struct command *named = command_named(call->argv[i]);
        if (named && (named == command || bytes_equal(bytes_of(named->name), parent))) return true;
    }
    return call->argc == 2;
}

/* Running totals at each power of two microseconds, where they grow. As in Redis, a microsecond is 1024 ns here. */
static void reply_buckets(struct call *call, const struct durations *durations)
{
    size_t mark = reply_open(call), count = 0;
    int64_t shown = 0;

    for (int64_t ns = 1024; ns <= 1LL << DURATION_BITS; ns *= 2) {
        int64_t calls = durations_calls_up_to(durations, ns);
        if (calls == shown) continue;
        reply_integer(call, ns / 1000);
        reply_integer(call, shown = calls);
        count++;
    }
    reply_close(call, mark, RESP_MAP, count);
}

static void cmd_latency_histogram(struct call *call)
{
    size_t mark = reply_open(call), count = 0;

    for (size_t id = 0; id < command_count(); id++) {
        const struct command *command = command_at(id);
        struct durations durations = {0};

        if (!stopwatches_total(call->node, command, &durations) || !durations_calls(&durations) ||
            !is_asked_for(call, command))
            continue;
        reply_text(call, command->name);
        reply_map(call, 2);
        reply_integer_field(call, "calls", durations_calls(&durations));
        reply_text(call, "histogram_usec");
        reply_buckets(call, &durations);
        count++;
    }
    reply_close(call, mark, RESP_MAP, count);
}

#define LATENCY_ROW .scope = SCOPE_ANYWHERE, .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE

// clang-format off
static struct command commands[] = {
    {
        .name = "latency", .arity = -2,
        .docs = {.since = "2.8.13", .summary = "Shows when the server was slow, and how long commands take."},
    },
    {
        .name = "latency|latest", .run = cmd_latency_latest, .arity = 2, LATENCY_ROW,
        .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_NODES | TIP_JOIN_SPECIALLY,
        .docs = {.since = "2.8.13", .complexity = "O(1)", .summary = "Returns each event's latest and longest spike."},
    },
    {
        .name = "latency|history", .run = cmd_latency_history, .arity = 3, LATENCY_ROW,
        .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_NODES | TIP_JOIN_SPECIALLY,
        .docs = {.since = "2.8.13", .complexity = "O(1)", .syntax = "event",
                 .summary = "Returns the times and lengths of an event's spikes."},
    },
    {
        .name = "latency|reset", .run = cmd_latency_reset, .arity = -2, LATENCY_ROW,
        .tips = TIP_ASK_ALL_NODES | TIP_JOIN_BY_SUM,
        .docs = {.since = "2.8.13", .complexity = "O(1)", .syntax = "[event [event ...]]",
                 .summary = "Forgets the spikes of some events, or of all."},
    },
    {
        .name = "latency|graph", .run = cmd_latency_graph, .arity = 3, LATENCY_ROW,
        .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_NODES | TIP_JOIN_SPECIALLY,
        .docs = {.since = "2.8.13", .complexity = "O(1)", .syntax = "event", .summary = "Draws an event's spikes."},
    },
    {
        .name = "latency|doctor", .run = cmd_latency_doctor, .arity = 2, LATENCY_ROW,
        .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_NODES | TIP_JOIN_SPECIALLY,
        .docs = {.since = "2.8.13", .complexity = "O(1)", .summary = "Sums the spikes up, with their likely causes."},
    },
    {
        .name = "latency|histogram", .run = cmd_latency_histogram, .arity = -2, LATENCY_ROW,
        .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_NODES | TIP_JOIN_SPECIALLY,
        .docs = {.since = "7.0.0", .complexity = "O(N) in the number of commands", .syntax = "[command [command ...]]",
                 .summary = "Returns how many calls of each command took up to 1, 2, 4 ... microseconds."},
    },
    HELP_ROW("latency", "2.8.13", 0),
};
// clang-format on
COMMAND_FAMILY("server", commands);
