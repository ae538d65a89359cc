/* The primary's thread: it sends snapshots and whatever a socket did not take at once, and keeps time. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/log.h"
#include "net/memory.h"
#include "server/front/client.h"
#include "server/front/pause.h"
#include "server/node.h"
#include "server/replication/state.h"

enum { FILE_STEP_BYTES = 1 << 20 };

struct feeder {
    struct replication *replication;
    int64_t tick_us, ticks_since_ping;
    /* The sockets that have to take more, behind the descriptor that wakes the thread. */
    struct pollfd *polled;
    struct replica_feed **feeds;
    size_t count, capacity;
};

void feeder_wake(const struct replication *replication) { eventfd_write(replication->feeder_wake_fd, 1); }

void replication_keep_time(struct replication *replication) { feeder_wake(replication); }

static void watch(struct feeder *feeder, struct pollfd polled, struct replica_feed *feed)
{
    if (feeder->count == feeder->capacity) {
        feeder->capacity = 2 * feeder->capacity + 2;
        feeder->polled = mem_realloc(feeder->polled, feeder->capacity * sizeof *feeder->polled);
        feeder->feeds = mem_realloc(feeder->feeds, feeder->capacity * sizeof(struct replica_feed *));
    }
    feeder->polled[feeder->count] = polled;
    feeder->feeds[feeder->count++] = feed;
}

/* One that came by SYNC never acknowledges. One that is loading sends empty lines. */
static bool has_timed_out(const struct replica_feed *feed, int64_t timeout_seconds)
{
    int64_t active_unix_ms = feed->progress_unix_ms;

    if (feed->stage == FEED_ONLINE && !feed->knows_psync) return false;
    if (feed->stage == FEED_ONLINE)
        active_unix_ms = MAX(active_unix_ms, counter_get(&feed->client->view.last_active_unix_ms));
    return clock_unix_ms() - active_unix_ms > timeout_seconds * 1000;
}

static void tick(struct feeder *feeder)
{
    struct replication *replication = feeder->replication;
    struct replication_stream *stream = &replication->stream;
    const struct settings *settings = replication->node->settings;

    FOR_EACH_FEED(feed, stream) {
        if (feed->stage < FEED_SENDS_FILE) {
            buffer_append_char(&feed->preamble, '\n');
            feed_push(replication, feed);
        } else if (has_timed_out(feed, settings->repl_timeout)) {
            feed_drop(feed, "it has been silent for repl-timeout");
        }
        feed_check_limit(replication, feed);
    }
    if (++feeder->ticks_since_ping < settings->repl_ping_replica_period) return;
    if (!stream->is_own || !stream->is_kept || pause_is_on(replication->node)) return;
    feeder->ticks_since_ping = 0;
    relay_append(replication, BYTES("*1\r\n$4\r\nPING\r\n"));
}

/* Returns when the next chore is due. */
static int64_t do_chores(struct feeder *feeder)
{
    struct replication *replication = feeder->replication;
    struct replication_stream *stream = &replication->stream;
    int64_t now_us = clock_steady_us(), pause_due_us = pause_keep_time(replication->node);

    feeder->count = 0;
    watch(feeder, (struct pollfd){.fd = replication->feeder_wake_fd, .events = POLLIN}, NULL);
    pthread_mutex_lock(&replication->lock);
    pthread_mutex_lock(&stream->lock);
    if (feeder->tick_us <= now_us) tick(feeder);
    FOR_EACH_FEED(feed, stream) {
        if (feed->has_left) {
            chain_remove(&stream->feeds, &feed->link);
            feed_free(feed);
        } else if (feed->stage == FEED_SENDS_FILE || (feed->is_stuck && feed->stage != FEED_DROPPED)) {
            watch(feeder, (struct pollfd){.fd = feed->transport.fd, .events = POLLOUT}, feed);
        }
    }
    if (!stream->feeds.first)
        feeder->tick_us = NEVER_US;
    else if (feeder->tick_us <= now_us || feeder->tick_us == NEVER_US)
        feeder->tick_us = now_us + SECOND_US;
    relay_trim(replication);
    pthread_mutex_unlock(&stream->lock);

    acks_review(replication);
    int64_t dues_us[] = {pause_due_us, waits_review(replication), failover_review(replication)},
            due_us = feeder->tick_us;
    pthread_mutex_unlock(&replication->lock);
    for (size_t i = 0; i < COUNT_OF(dues_us); i++) due_us = MIN(due_us, dues_us[i]);
    return due_us;
}

/* Runs without a lock, since it may wait for the disk. Returns an errno, or 0. */
static int send_file(struct replica_feed *feed)
{
    if (feed->file_sent == feed->file_size) return 0;
    if (transport_send_file(feed->transport, feed->file_fd, &feed->file_sent, FILE_STEP_BYTES) < 0)
        return errno == EAGAIN ? 0 : errno;
    feed->progress_unix_ms = clock_unix_ms();
    return 0;
}

static void finish_file(struct replication *replication, struct replica_feed *feed)
{
    log_line(LOG_NOTICE, "Replica %s:%d has been sent its snapshot", feed->peer.host, feed->peer.port);
    if (feed->wants_file_only)
        feed_drop(feed, NULL);
    else
        feed->stage = FEED_ONLINE;
    feed_push(replication, feed);
}

static void use_room(struct replication *replication, struct replica_feed *feed)
{
    pthread_mutex_t *lock = &replication->stream.lock;

    pthread_mutex_lock(lock);
    feed->is_stuck = false;
    feed_push(replication, feed);
    bool is_at_file = feed->stage == FEED_SENDS_FILE && !feed->preamble.size;
    pthread_mutex_unlock(lock);
    if (!is_at_file) return;

    int error = send_file(feed);
    if (!error && feed->file_sent < feed->file_size) return;
    if (feed->file_fd >= 0) close(feed->file_fd);
    feed->file_fd = -1;
    pthread_mutex_lock(lock);
    if (error) feed_drop(feed, strerror(error));
    if (feed->stage == FEED_SENDS_FILE) finish_file(replication, feed);
    pthread_mutex_unlock(lock);
}

void *feeder_run(void *argument)
{
    struct feeder feeder = {.replication = argument, .tick_us = NEVER_US};

    for (;;) {
        int64_t due_us = do_chores(&feeder), left_us = MAX(due_us - clock_steady_us(), 0);

        mem_settle();
        poll(feeder.polled, feeder.count, due_us == NEVER_US ? -1 : (int)MIN(howmany(left_us, 1000), INT_MAX));
        if (feeder.polled[0].revents) eventfd_read(feeder.polled[0].fd, &(eventfd_t){0});
        for (size_t i = 1; i < feeder.count; i++)
            if (feeder.polled[i].revents) use_room(feeder.replication, feeder.feeds[i]);
    }
    return NULL;
}
