/* The node's one stream, and its way into the replicas' sockets. */
#include <errno.h>

#include "net/clock.h"
#include "net/log.h"
#include "net/memory.h"
#include "net/random.h"
#include "server/front/client.h"
#include "server/front/pause.h"
#include "server/replication/state.h"
#include "server/worker.h"

enum { BLOCKS_PER_SEND = 32 };

#define GETACK BYTES("*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n")

static bool needs_backlog(const struct replica_feed *feed)
{
    return feed->stage > FEED_AWAITS_CUT && feed->stage < FEED_DROPPED && !feed->wants_file_only;
}

void feed_drop(struct replica_feed *feed, const char *reason)
{
    if (feed->stage == FEED_DROPPED) return;
    if (reason) log_line(LOG_NOTICE, "Dropping replica %s:%d: %s", feed->peer.host, feed->peer.port, reason);
    feed->stage = FEED_DROPPED;
    client_kill(feed->client);
}

/* Returns how much the socket took. */
static size_t send_vectors(struct replica_feed *feed, struct iovec *vectors, size_t count)
{
    ssize_t size = transport_send_vectors(feed->transport, vectors, count);

    if (size < 0 && errno != EAGAIN && errno != EINTR) feed_drop(feed, transport_problem(feed->transport, errno));
    return (size_t)MAX(size, 0);
}

void feed_push(struct replication *replication, struct replica_feed *feed)
{
    const struct backlog *backlog = &replication->stream.backlog;
    struct buffer *preamble = &feed->preamble;

    if (feed->is_stuck || feed->stage == FEED_DROPPED) return;
    if (UNLIKELY(preamble->size))
        buffer_drop_front(preamble, send_vectors(feed, &(struct iovec){preamble->data, preamble->size}, 1));
    if (!preamble->size && feed->stage == FEED_ONLINE && feed->sent < backlog->end) {
        struct iovec vectors[BLOCKS_PER_SEND];
        size_t count = backlog_gather(backlog, feed->sent, vectors, COUNT_OF(vectors));
        feed->sent += (int64_t)send_vectors(feed, vectors, count);
    }
    feed->is_stuck = preamble->size || (feed->stage == FEED_ONLINE && feed->sent < backlog->end);
    if (feed->is_stuck) feeder_wake(replication);
}

/* A limit below the backlog's size would only turn away replicas that cost nothing. */
void feed_check_limit(struct replication *replication, struct replica_feed *feed)
{
    const struct settings *settings = replication->node->settings;
    const struct output_limit *limit = &settings->output_limits[CLIENT_REPLICA];
    int64_t unsent = needs_backlog(feed) ? replication->stream.backlog.end - feed->sent : 0;
    bool is_over_soft = limit->soft_bytes && unsent > MAX(limit->soft_bytes, settings->repl_backlog_size);

    if (!is_over_soft)
        feed->over_soft_limit_since_us = 0;
    else if (!feed->over_soft_limit_since_us)
        feed->over_soft_limit_since_us = clock_steady_us();
    if ((limit->hard_bytes && unsent > MAX(limit->hard_bytes, settings->repl_backlog_size)) ||
        (is_over_soft && (clock_steady_us() - feed->over_soft_limit_since_us) / SECOND_US >= limit->soft_seconds))
        feed_drop(feed, "it has passed client-output-buffer-limit");
}

void relay_trim(struct replication *replication)
{
    struct replication_stream *stream = &replication->stream;
    int64_t wanted_start = stream->backlog.end - replication->node->settings->repl_backlog_size, start = wanted_start;

    FOR_EACH_FEED(feed, stream)
        if (needs_backlog(feed)) start = MIN(start, feed->sent);
    backlog_trim(&stream->backlog, start);
    atomic_store_explicit(&stream->excess_bytes, wanted_start - start, memory_order_relaxed);
}

void relay_append(struct replication *replication, struct bytes bytes)
{
    struct replication_stream *stream = &replication->stream;

    /* Shards judge memory during the copy. Trimming puts the figure right. */
    int64_t excess_bytes = replication_excess_memory(replication) + (int64_t)bytes.size;
    atomic_store_explicit(&stream->excess_bytes, excess_bytes, memory_order_relaxed);
    backlog_append(&stream->backlog, bytes);
    stream->offset = stream->backlog.end;
    FOR_EACH_FEED(feed, stream) {
        feed_push(replication, feed);
        feed_check_limit(replication, feed);
    }
    relay_trim(replication);
}

static void ask_for_acks(struct replication *replication)
{
    relay_append(replication, GETACK);
    replication->stream.asked_at = replication->stream.backlog.end;
}

int64_t replication_take_writes(struct replication *replication, struct bytes commands)
{
    struct replication_stream *stream = &replication->stream;

    pthread_mutex_lock(&stream->lock);
    int64_t end = stream->backlog.end + (int64_t)commands.size;
    if (stream->asks_after_each) {
        backlog_append(&stream->backlog, commands);
        ask_for_acks(replication);
    } else {
        relay_append(replication, commands);
    }
    pthread_mutex_unlock(&stream->lock);
    return end;
}

void relay_ask_for_acks(struct replication *replication)
{
    struct replication_stream *stream = &replication->stream;
    bool is_needed = false;

    pthread_mutex_lock(&stream->lock);
    FOR_EACH_FEED(feed, stream) is_needed |= needs_backlog(feed) && !feed->acknowledges_promptly;
    if (is_needed && stream->is_own && stream->asked_at != stream->backlog.end && !pause_is_on(replication->node))
        ask_for_acks(replication);
    pthread_mutex_unlock(&stream->lock);
}

/* The replicas learn the new id by coming back. */
void relay_rename(struct replication_stream *stream, const char *id)
{
    struct history_ids *history = &stream->history;

    memcpy(history->former_id, history->id, sizeof history->id);
    history->former_end = stream->backlog.end;
    if (id)
        memcpy(history->id, id, REPLICATION_ID_SIZE);
    else
        random_hex(history->id, REPLICATION_ID_SIZE);
    FOR_EACH_FEED(feed, stream) feed_drop(feed, "the stream has a new id");
}

void relay_restart(struct replication *replication, const char *id, int64_t offset)
{
    struct replication_stream *stream = &replication->stream;

    pthread_mutex_lock(&stream->lock);
    relay_rename(stream, id);
    memset(stream->history.former_id, '0', REPLICATION_ID_SIZE);
    stream->history.former_end = NO_OFFSET;
    backlog_restart(&stream->backlog, offset);
    stream->offset = offset;
    stream->asked_at = NO_OFFSET;
    stream->is_kept = id;
    pthread_mutex_unlock(&stream->lock);
}

/* A command on its way to the stream. As mail, it waits its turn behind the changes that were made before it. */
struct passing {
    struct mail mail;
    struct replication *replication;
    struct buffer command;
};

static void pass_on(struct mail *mail)
{
    struct passing *passing = CONTAINER_OF(mail, struct passing, mail);
    struct replication_stream *stream = &passing->replication->stream;

    pthread_mutex_lock(&stream->lock);
    if (stream->is_own) relay_append(passing->replication, buffer_bytes(&passing->command));
    pthread_mutex_unlock(&stream->lock);
    buffer_free(&passing->command);
    mem_free(passing);
}

/* One that the batch has already, so that a pipeline of messages takes one send. */
static struct passing *open_passing(const struct call *call)
{
    struct mail *first = call->worker->batch_outbox.first;

    if (first && first->deliver == pass_on) return CONTAINER_OF(first, struct passing, mail);

    struct passing *passing = mem_alloc(sizeof *passing);
    struct mail_list rest = call->worker->batch_outbox;
    *passing = (struct passing){.mail.deliver = pass_on, .replication = call->node->replication};
    call->worker->batch_outbox = (struct mail_list){0};
    worker_send(call->worker, &passing->mail);
    mail_list_take(&call->worker->batch_outbox, &rest);
    return passing;
}

void replication_pass_on(const struct call *call)
{
    const struct replication *replication = call->node->replication;

    if (!call->node->journal->is_tapped || replication->has_node_id || call->flags & CALL_UNRECORDED) return;
    resp_append_array(&open_passing(call)->command, call->argv, (size_t)call->argc);
}

int64_t replication_excess_memory(const struct replication *replication)
{
    return atomic_load_explicit(&replication->stream.excess_bytes, memory_order_relaxed);
}
