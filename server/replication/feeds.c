/* How a client becomes a replica, and leaves. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/log.h"
#include "net/memory.h"
#include "server/front/client.h"
#include "server/replication/state.h"
#include "server/worker.h"

struct replica_feed *feed_of(struct client *client)
{
    if (client->feed) return client->feed;

    struct replica_feed *feed = client->feed = mem_alloc(sizeof *feed);
    *feed = (struct replica_feed){.client = client_retain(client),
                                  .transport = {-1, client->tls},
                                  .file_fd = -1,
                                  .acknowledged = NO_OFFSET,
                                  .synced = NO_OFFSET};
    snprintf(feed->peer.host, sizeof feed->peer.host, "%s", client->peer.host);
    return feed;
}

void feed_free(struct replica_feed *feed)
{
    if (feed->transport.fd >= 0) close(feed->transport.fd);
    if (feed->file_fd >= 0) close(feed->file_fd);
    buffer_free(&feed->preamble);
    client_release(feed->client);
    mem_free(feed);
}

static bool can_continue(const struct replication_stream *stream, struct bytes id, int64_t offset)
{
    const struct history_ids *history = &stream->history;
    bool is_same_history =
        bytes_is(id, history->id) || (bytes_is(id, history->former_id) && offset <= history->former_end);

    return stream->is_kept && is_same_history && offset >= stream->backlog.start && offset <= stream->backlog.end;
}

static void begin(struct replication *replication, struct replica_feed *feed, struct bytes id, int64_t offset)
{
    const struct replication_stream *stream = &replication->stream;

    if (feed->wants_functions_only) {
        feed->stage = FEED_SENDS_FILE;
    } else if (!feed->wants_file_only && can_continue(stream, id, offset)) {
        buffer_printf(&feed->preamble, feed->knows_new_ids ? "+CONTINUE %s\r\n" : "+CONTINUE\r\n", stream->history.id);
        feed->sent = offset;
        feed->stage = FEED_ONLINE;
        replication->partial_syncs++;
        log_line(LOG_NOTICE, "Replica %s:%d goes on from offset %ld", feed->peer.host, feed->peer.port, offset);
    } else {
        feed->stage = FEED_AWAITS_CUT;
        replication->full_syncs++;
        replication->refused_partial_syncs += id.data && !bytes_is(id, "?");
        log_line(LOG_NOTICE, "Replica %s:%d needs a snapshot", feed->peer.host, feed->peer.port);
    }
}

static void enlist(struct replication *replication, struct replica_feed *feed, struct bytes id, int64_t offset)
{
    struct replication_stream *stream = &replication->stream;

    feed->knows_psync = id.data;
    feed->acknowledged_us = clock_steady_us();
    feed->progress_unix_ms = clock_unix_ms();
    feed->client->link_class = CLIENT_REPLICA;
    feed->client->is_silenced = true;

    pthread_mutex_lock(&stream->lock);
    FOR_EACH_FEED(other, stream)
        if (feed->peer.node_id[0] && !strcmp(other->peer.node_id, feed->peer.node_id))
            feed_drop(other, "it has connected again");
    begin(replication, feed, id, offset);
    chain_append(&stream->feeds, &feed->link);
    feed_push(replication, feed);
    pthread_mutex_unlock(&stream->lock);

    if (feed->stage == FEED_AWAITS_CUT) full_sync_ask(replication);
    acks_review(replication);
    relay_ask_for_acks(replication);
    feeder_wake(replication);
}

const char *feed_admit(struct replication *replication, struct replica_feed *feed, struct bytes id, int64_t offset)
{
    if (feed->wants_functions_only && (id.data || !feed->wants_file_only))
        return "ERR Filtered replica requires REPLCONF rdb-only 1 and SYNC";
    if (replication->failover.stage != FAILOVER_NONE) return "NOMASTERLINK Can't SYNC while failing over";
    if (replication->is_replica ? replication->link_stage != LINK_UP : !replication->is_leading)
        return "NOMASTERLINK Can't SYNC while not connected with my master";
    if (!replication->may_feed) return "NOMASTERLINK Can't SYNC before the cluster has confirmed this node's data";
    if ((feed->transport.fd = fcntl(feed->client->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return "ERR The server has no file descriptor left for a replica";
    if (feed->wants_functions_only) full_sync_write_functions(replication->node, &feed->preamble);
    enlist(replication, feed, id, offset);
    return NULL;
}

const char *feed_start(struct replication *replication, struct replica_feed *feed, struct bytes id, int64_t offset)
{
    pthread_mutex_lock(&replication->lock);
    const char *error = feed_admit(replication, feed, id, offset);
    pthread_mutex_unlock(&replication->lock);
    return error;
}

void replication_forget(struct client *client)
{
    struct replication *replication = client->worker->node->replication;
    struct replica_feed *feed = client->feed;

    pthread_mutex_lock(&replication->lock);
    client->feed = NULL;
    waits_cancel(replication, client, BYTES(""));
    if (feed && feed->stage == FEED_INTRODUCED) {
        feed_free(feed);
    } else if (feed) {
        pthread_mutex_lock(&replication->stream.lock);
        feed_drop(feed, feed->wants_file_only ? NULL : "its connection has closed");
        pthread_mutex_unlock(&replication->stream.lock);
        feed->has_left = true;
        acks_review(replication);
        tell_observer(replication);
        feeder_wake(replication);
    }
    pthread_mutex_unlock(&replication->lock);
}
