#include "server/admin/command_report.h"

#include "server/admin/percentiles.h"
#include "server/admin/stopwatch.h"

void report_commands(struct report *report)
{
    for (size_t id = 0; id < command_count(); id++) {
        int64_t calls = stats_total(report->node, STAT_CALLS + id);
        int64_t rejected = stats_total(report->node, STAT_REJECTED_CALLS + id);
        if (!calls && !rejected) continue;

        struct durations durations = {0};
        stopwatches_total(report->node, command_at(id), &durations);
        buffer_printf(&report->text,
                      "cmdstat_%s:calls=%ld,usec=%ld,usec_per_call=%.2f,rejected_calls=%ld,failed_calls=%ld\r\n",
                      command_at(id)->name, calls, durations.total_ns / 1000,
                      calls ? (double)durations.total_ns / 1000 / (double)calls : 0, rejected,
                      stats_total(report->node, STAT_FAILED_CALLS + id));
    }
}

void report_errors(struct report *report)
{
    for (size_t i = 0; stats_error_code(i); i++) {
        int64_t count = stats_total(report->node, STAT_ERRORS_BY_CODE + i);
        if (count) buffer_printf(&report->text, "errorstat_%s:count=%ld\r\n", stats_error_code(i), count);
    }
}

static void report_percentiles(struct report *report, const struct command *command, const struct percentiles *wanted)
{
    struct durations durations = {0};

    if (!stopwatches_total(report->node, command, &durations) || !durations_calls(&durations)) return;
    buffer_printf(&report->text, "latency_percentiles_usec_%s:", command->name);
    for (size_t i = 0; i < wanted->count; i++)
        buffer_printf(&report->text, "%sp%.10g=%.3f", i ? "," : "", wanted->values[i],
                      (double)durations_percentile_ns(&durations, wanted->values[i]) / 1000);
    buffer_printf(&report->text, "\r\n");
}

void report_latencies(struct report *report)
{
    const struct settings *settings = report->call->settings;
    struct percentiles wanted = percentiles_of(settings);

    for (size_t id = 0; settings->latency_tracking && wanted.count && id < command_count(); id++)
        report_percentiles(report, command_at(id), &wanted);
}
