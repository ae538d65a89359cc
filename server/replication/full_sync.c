/* A snapshot for the replicas that wait for one. It goes to a nameless file, so a slow replica costs no memory. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/log.h"
#include "net/memory.h"
#include "net/resp_writer.h"
#include "net/thread.h"
#include "server/node.h"
#include "server/persist/journal.h"
#include "server/persist/saver.h"
#include "server/persist/snapshot.h"
#include "server/replication/state.h"
#include "server/scripts/scripts.h"

struct offer {
    struct saver_task task;
    struct snapshot snapshot;
    struct replication *replication;
    bool has_cut;
};

static enum rdb_dialect dialect_of(const struct replica_feed *feed, const struct settings *settings)
{
    if (feed->is_valkey) return RDB_FOR_VALKEY;
    return feed->wants_file_only ? (enum rdb_dialect)settings->rdb_dialect : RDB_FOR_REDIS;
}

static struct replica_feed *first_waiting(struct replication *replication)
{
    FOR_EACH_FEED(feed, &replication->stream)
        if (feed->stage == FEED_AWAITS_CUT) return feed;
    return NULL;
}

static bool is_served(const struct offer *offer, const struct replica_feed *feed)
{
    return feed->stage == FEED_AWAITS_CUT &&
           dialect_of(feed, offer->replication->node->settings) == offer->snapshot.dialect;
}

static void note_cut(struct offer *offer, struct buffer *fields)
{
    struct replication *replication = offer->replication;
    struct replication_stream *stream = &replication->stream;

    pthread_mutex_lock(&stream->lock);
    rdb_write_aux(fields, "repl-stream-db", I64_BYTES(stream->is_own ? 0 : replication->stream_database));
    FOR_EACH_FEED(feed, stream) {
        if (!is_served(offer, feed)) continue;
        feed->stage = FEED_AWAITS_FILE;
        feed->sent = stream->backlog.end;
        if (feed->knows_psync) buffer_printf(&feed->preamble, "+FULLRESYNC %s %ld\r\n", stream->history.id, feed->sent);
        feed_push(replication, feed);
    }
    pthread_mutex_unlock(&stream->lock);
}

static int cut(struct snapshot *snapshot, struct call *call, struct buffer *fields)
{
    struct offer *offer = CONTAINER_OF(snapshot, struct offer, snapshot);
    struct replication *replication = offer->replication;
    struct replication_stream *stream = &replication->stream;
    struct journal *journal = call->node->journal;
    bool needs_stream = false;

    pthread_mutex_lock(&replication->lock);
    FOR_EACH_FEED(feed, stream) needs_stream |= is_served(offer, feed) && !feed->wants_file_only;
    int error = needs_stream && stream->is_own && !journal_tap(journal, stream->offset) ? journal->error : 0;
    if (!error) {
        if (needs_stream && stream->is_own) stream->is_kept = true;
        note_cut(offer, fields);
        offer->has_cut = true;
    }
    pthread_mutex_unlock(&replication->lock);
    sem_post(&replication->between_batches);
    return error;
}

static int write_snapshot(struct offer *offer)
{
    struct replication *replication = offer->replication;

    if ((offer->snapshot.fd = file_create_unnamed()) < 0) return errno;
    semaphore_take(&replication->between_batches);
    return snapshot_write(&offer->snapshot, replication->node);
}

static void hand_out(struct offer *offer, int error)
{
    struct replication *replication = offer->replication;

    FOR_EACH_FEED(feed, &replication->stream) {
        if (offer->has_cut ? feed->stage != FEED_AWAITS_FILE : !is_served(offer, feed)) continue;
        if (error || (feed->file_fd = fcntl(offer->snapshot.fd, F_DUPFD_CLOEXEC, 0)) < 0) {
            feed_drop(feed, "there is no snapshot for it");
            continue;
        }
        feed->file_size = offer->snapshot.size;
        feed->progress_unix_ms = clock_unix_ms();
        feed->stage = FEED_SENDS_FILE;
        resp_append_header(&feed->preamble, '$', feed->file_size);
    }
    feeder_wake(replication);
}

static void run_offer(struct saver_task *task, struct saver *saver)
{
    struct offer *offer = CONTAINER_OF(task, struct offer, task);
    struct replication *replication = offer->replication;

    offer->snapshot.is_cancelled = &saver->is_cancelled;
    pthread_mutex_lock(&replication->lock);
    const struct replica_feed *first = first_waiting(replication);
    if (first) {
        offer->snapshot.dialect = dialect_of(first, saver->node->settings);
        pthread_mutex_unlock(&replication->lock);
        int error = write_snapshot(offer);
        if (error) log_line(LOG_WARNING, "Cannot write a snapshot for replicas: %s", strerror(error));
        pthread_mutex_lock(&replication->lock);
        pthread_mutex_lock(&replication->stream.lock);
        hand_out(offer, error);
        pthread_mutex_unlock(&replication->stream.lock);
    }
    replication->has_snapshot_task = false;
    if (first_waiting(replication)) full_sync_ask(replication);
    pthread_mutex_unlock(&replication->lock);
    if (offer->snapshot.fd >= 0) close(offer->snapshot.fd);
    mem_free(offer);
}

void full_sync_ask(struct replication *replication)
{
    if (replication->has_snapshot_task) return;

    struct offer *offer = mem_alloc(sizeof *offer);
    *offer = (struct offer){.task.run = run_offer, .snapshot = {.fd = -1, .at_cut = cut}, .replication = replication};
    replication->has_snapshot_task = true;
    saver_add_task(replication->node->saver, &offer->task);
}

void full_sync_write_functions(struct node *node, struct buffer *out)
{
    struct buffer file = {0};

    buffer_append(&file, rdb_magic(RDB_FOR_REDIS, false));
    functions_dump(&node->scripts->functions, &file);
    buffer_append_char(&file, (char)RDB_END);
    rdb_write_fixed(&file, rdb_checksum(0, buffer_bytes(&file)), RDB_CHECKSUM_SIZE);
    resp_append_header(out, '$', (int64_t)file.size);
    buffer_append(out, buffer_bytes(&file));
    buffer_free(&file);
}
