#include "server/persist/status.h"

#include "server/node.h"
#include "server/persist/journal.h"
#include "server/persist/saver.h"

static void report_loading(struct report *report, const struct saver *saver)
{
    int64_t total = saver->loading.total_bytes, loaded = saver_loaded_bytes(saver);
    int64_t elapsed_ms = report->call->now_unix_ms - report->node->started_unix_ms;

    report_number(report, "loading_start_time", report->node->started_unix_ms / 1000);
    report_number(report, "loading_total_bytes", total);
    report_number(report, "loading_loaded_bytes", loaded);
    buffer_printf(&report->text, "loading_loaded_perc:%.2f\r\n", 100.0 * (double)loaded / (double)MAX(total, 1));
    report_number(report, "loading_eta_seconds",
                  loaded ? (int64_t)((double)(total - loaded) / (double)loaded * (double)elapsed_ms / 1000) : 1);
}

static int64_t seconds_under_way(const struct report *report, const struct chore_record *record)
{
    int64_t started_unix_ms = record->started_unix_ms;
    return started_unix_ms ? MAX(report->call->now_unix_ms - started_unix_ms, 0) / 1000 : -1;
}

static void report_outcome(struct report *report, const char *name, bool has_failed)
{
    report_text(report, name, has_failed ? "err" : "ok");
}

void report_persistence(struct report *report)
{
    const struct node *node = report->node;
    const struct saver *saver = node->saver;
    bool is_loading = node->is_loading, is_wanted = node->settings->appendonly, is_on = saver->is_log_on;

    report_number(report, "loading", is_loading);
    report_number(report, "async_loading", 0);
    report_number(report, "rdb_bgsave_in_progress", chore_is_busy(&saver->dumps));
    report_number(report, "rdb_changes_since_last_save", saver_unsaved_changes(saver));
    report_number(report, "rdb_last_save_time", saver->saved_unix_s);
    report_outcome(report, "rdb_last_bgsave_status", saver->dumps.error);
    report_number(report, "rdb_last_bgsave_time_sec", saver->dumps.last_seconds);
    report_number(report, "rdb_current_bgsave_time_sec", seconds_under_way(report, &saver->dumps));
    report_number(report, "rdb_saves", saver->dumps.count);
    report_number(report, "aof_enabled", is_wanted);
    /* A log that has been turned on counts as being rewritten until it is complete. */
    report_number(report, "aof_rewrite_in_progress",
                  chore_is_busy(&saver->rewrites) || (is_wanted && !is_on && !is_loading));
    report_number(report, "aof_rewrite_scheduled", saver->rewrites.waiting && !saver->rewrites.started_unix_ms);
    report_number(report, "aof_last_rewrite_time_sec", saver->rewrites.last_seconds);
    report_number(report, "aof_current_rewrite_time_sec", seconds_under_way(report, &saver->rewrites));
    report_outcome(report, "aof_last_bgrewrite_status", saver->rewrites.error);
    report_number(report, "aof_rewrites", saver->rewrites.count);
    report_number(report, "aof_rewrites_consecutive_failures", saver->rewrites.failures_in_a_row);
    report_outcome(report, "aof_last_write_status", node->journal->faults || node->journal->space_error);
    if (is_on) {
        report_number(report, "aof_current_size", log_folder_size(&saver->log));
        report_number(report, "aof_base_size", saver->log.base_size);
    }
    if (is_loading) report_loading(report, saver);
}
