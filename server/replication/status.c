/* What the cluster tells replication and asks of it, and what INFO shows. */
#include <stdio.h>

#include "net/clock.h"
#include "server/admin/report.h"
#include "server/node.h"
#include "server/replication/state.h"

void replication_observe(struct replication *replication, void (*on_change)(void *context), void *context)
{
    pthread_mutex_lock(&replication->lock);
    replication->on_change = on_change;
    replication->change_context = context;
    pthread_mutex_unlock(&replication->lock);
}

void replication_note_change(struct replication *replication)
{
    pthread_mutex_lock(&replication->lock);
    failover_review(replication);
    tell_observer(replication);
    pthread_mutex_unlock(&replication->lock);
}

void replication_set_node_id(struct replication *replication, const char *node_id)
{
    pthread_mutex_lock(&replication->lock);
    snprintf(replication->node_id, sizeof replication->node_id, "%s", node_id ? node_id : "");
    replication->has_node_id = node_id;
    pthread_mutex_unlock(&replication->lock);
}

void replication_set_feeding(struct replication *replication, bool may_feed) { replication->may_feed = may_feed; }

struct replication_status replication_status(struct replication *replication)
{
    pthread_mutex_lock(&replication->lock);
    struct replication_status status = {.is_replica = replication->is_replica,
                                        .is_linked = replication->link_stage == LINK_UP,
                                        .offset = replication->stream.offset};
    memcpy(status.copy_of, replication->copy_of, sizeof status.copy_of);
    pthread_mutex_unlock(&replication->lock);
    return status;
}

static int64_t seconds_since(int64_t steady_us) { return (clock_steady_us() - steady_us) / SECOND_US; }

/* The text may quote the primary, so only its printable characters are kept. */
static void report_problem(struct report *report, struct bytes problem)
{
    buffer_printf(&report->text, "master_link_error:");
    for (size_t i = 0; i < problem.size; i++)
        buffer_append_char(&report->text,
                           (char)(problem.data[i] < ' ' || problem.data[i] > '~' ? '?' : problem.data[i]));
    buffer_printf(&report->text, "\r\n");
}

static void report_link(struct report *report, const struct replication *replication)
{
    enum link_stage stage = replication->link_stage;

    report_text(report, "master_host", replication->primary.host);
    report_number(report, "master_port", replication->primary.port);
    report_text(report, "master_link_status", stage == LINK_UP ? "up" : "down");
    report_number(report, "master_last_io_seconds_ago", stage == LINK_UP ? seconds_since(replication->heard_us) : -1);
    report_number(report, "master_sync_in_progress", stage == LINK_SYNCING);
    report_number(report, "slave_read_repl_offset", replication->stream.offset);
    report_number(report, "slave_repl_offset", replication->stream.offset);
    if (stage == LINK_SYNCING) {
        report_number(report, "master_sync_total_bytes", replication->sync_total_bytes);
        report_number(report, "master_sync_read_bytes", replication->sync_read_bytes);
    }
    if (stage != LINK_UP)
        report_number(report, "master_link_down_since_seconds",
                      replication->link_down_us ? seconds_since(replication->link_down_us) : -1);
    if (replication->link_problem.size) report_problem(report, buffer_bytes(&replication->link_problem));
    report_number(report, "slave_priority", replication->node->settings->replica_priority);
    report_number(report, "slave_read_only", replication->node->settings->replica_read_only);
}

static void report_feeds(struct report *report, struct replication *replication)
{
    static const char *const states[] = {[FEED_AWAITS_CUT] = "wait_bgsave",
                                         [FEED_AWAITS_FILE] = "wait_bgsave",
                                         [FEED_SENDS_FILE] = "send_bulk",
                                         [FEED_ONLINE] = "online"};
    int count = 0, good_count = 0, index = 0;

    FOR_EACH_FEED(feed, &replication->stream) {
        count += feed->stage != FEED_DROPPED;
        good_count += feed_is_good(replication, feed, clock_steady_us());
    }
    report_number(report, "connected_slaves", count);
    if (replication->node->settings->min_replicas_to_write) report_number(report, "min_slaves_good_slaves", good_count);
    FOR_EACH_FEED(feed, &replication->stream)
        if (feed->stage != FEED_DROPPED)
            buffer_printf(&report->text, "slave%d:ip=%s,port=%d,state=%s,offset=%ld,lag=%ld\r\n", index++,
                          feed->peer.host, feed->peer.port, states[feed->stage], MAX(feed->acknowledged, 0),
                          seconds_since(feed->acknowledged_us));
    report_number(report, "awaited_replicas", (int64_t)replication->awaited_count);
}

void report_replication(struct report *report)
{
    static const char *const failover_states[] = {"no-failover", "waiting-for-sync", "failover-in-progress"};
    struct replication *replication = report->node->replication;
    struct replication_stream *stream = &replication->stream;
    const struct history_ids *history = &stream->history;

    pthread_mutex_lock(&replication->lock);
    pthread_mutex_lock(&stream->lock);
    report_text(report, "role", replication->is_replica ? "slave" : "master");
    if (replication->is_replica) report_link(report, replication);
    report_feeds(report, replication);
    report_text(report, "master_failover_state", failover_states[replication->failover.stage]);
    report_text(report, "master_replid", history->id);
    report_text(report, "master_replid2", history->former_id);
    report_number(report, "master_repl_offset", stream->backlog.end);
    report_number(report, "second_repl_offset", history->former_end == NO_OFFSET ? -1 : history->former_end + 1);
    report_number(report, "repl_backlog_active", stream->is_kept);
    report_number(report, "repl_backlog_size", report->node->settings->repl_backlog_size);
    report_number(report, "repl_backlog_first_byte_offset", stream->is_kept ? stream->backlog.start + 1 : 0);
    report_number(report, "repl_backlog_histlen", stream->backlog.end - stream->backlog.start);
    pthread_mutex_unlock(&stream->lock);
    pthread_mutex_unlock(&replication->lock);
}

void replication_reset_counts(struct replication *replication)
{
    replication->full_syncs = replication->partial_syncs = replication->refused_partial_syncs = 0;
}

void report_syncs(struct report *report)
{
    const struct replication *replication = report->node->replication;

    report_number(report, "sync_full", replication->full_syncs);
    report_number(report, "sync_partial_ok", replication->partial_syncs);
    report_number(report, "sync_partial_err", replication->refused_partial_syncs);
}
