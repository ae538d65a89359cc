/* The clients in WAIT and WAITAOF. Each waits for all that the node had written when it asked. */
#include <sys/eventfd.h>

#include "net/clock.h"
#include "net/memory.h"
#include "server/commands/reply.h"
#include "server/front/client.h"
#include "server/node.h"
#include "server/persist/journal.h"
#include "server/persist/saver.h"
#include "server/replication/state.h"

struct wait {
    struct link link;
    struct client *client;
    struct wait_terms terms;
    int64_t offset, position, until_us;
};

struct tally {
    int64_t own_disk, replicas;
};

static struct tally count(struct replication *replication, const struct wait *wait)
{
    struct node *node = replication->node;
    struct tally tally = {0};

    if (wait->terms.is_for_disk)
        tally.own_disk = node->saver->is_log_on && journal_progress(node->journal).synced >= wait->position;
    FOR_EACH_FEED(feed, &replication->stream)
        tally.replicas +=
            feed->stage == FEED_ONLINE && (wait->terms.is_for_disk ? feed->synced : feed->acknowledged) >= wait->offset;
    return tally;
}

static bool is_enough(const struct wait *wait, struct tally tally)
{
    return tally.replicas >= wait->terms.replica_count && tally.own_disk >= wait->terms.needs_own_disk;
}

static void write_tally(const struct wait *wait, struct tally tally, struct buffer *reply)
{
    if (wait->terms.is_for_disk) {
        resp_append_header(reply, RESP_ARRAY, 2);
        resp_append_header(reply, ':', tally.own_disk);
    }
    resp_append_header(reply, ':', tally.replicas);
}

static void begin(struct replication *replication, struct wait *wait)
{
    client_suspend(wait->client);
    client_retain(wait->client)->is_waiting = true;
    chain_append(&replication->waits, &wait->link);
    replication->wait_count++;
    if (wait->terms.needs_own_disk) journal_ask_sync(replication->node->journal);
    if (wait->terms.replica_count) relay_ask_for_acks(replication);
    if (wait->terms.timeout_ms) feeder_wake(replication);
}

static void finish(struct replication *replication, struct wait *wait, struct bytes reply)
{
    chain_remove(&replication->waits, &wait->link);
    replication->wait_count--;
    wait->client->is_waiting = false;
    client_resume(wait->client, reply);
    client_release(wait->client);
    mem_free(wait);
}

void waits_add(struct call *call, struct wait_terms terms)
{
    struct replication *replication = call->node->replication;
    struct journal_progress progress = journal_progress(call->node->journal);
    struct wait wait = {.client = call->client,
                        .terms = terms,
                        .offset = progress.streamed,
                        .position = progress.written,
                        .until_us = terms.timeout_ms ? steady_us_after(clock_steady_us(), terms.timeout_ms) : NEVER_US};

    pthread_mutex_lock(&replication->lock);
    if (terms.needs_own_disk) replication->minds_syncs = true;
    struct tally tally = count(replication, &wait);
    if (is_enough(&wait, tally) || call->flags & (CALL_IN_TRANSACTION | CALL_IN_SCRIPT) || replication->is_replica)
        write_tally(&wait, tally, &call->reply.output->buffer);
    else
        begin(replication, mem_duplicate(&wait, sizeof wait));
    pthread_mutex_unlock(&replication->lock);
}

int64_t waits_review(struct replication *replication)
{
    int64_t due_us = NEVER_US;

    if (!replication->waits.first && replication->minds_syncs) replication->minds_syncs = false;
    CHAIN_FOR_EACH(link, &replication->waits) {
        struct wait *wait = CONTAINER_OF(link, struct wait, link);
        struct tally tally = count(replication, wait);
        struct buffer reply = {0};

        if (wait->terms.needs_own_disk && !replication->node->settings->appendonly) {
            finish(replication, wait, BYTES("-" ERR_NO_LOG_TO_WAIT_FOR "\r\n"));
        } else if (is_enough(wait, tally) || wait->until_us <= clock_steady_us()) {
            write_tally(wait, tally, &reply);
            finish(replication, wait, buffer_bytes(&reply));
            buffer_free(&reply);
        } else {
            due_us = MIN(due_us, wait->until_us);
        }
    }
    return due_us;
}

void waits_cancel(struct replication *replication, const struct client *client, struct bytes reply)
{
    CHAIN_FOR_EACH(link, &replication->waits) {
        struct wait *wait = CONTAINER_OF(link, struct wait, link);
        if (!client || wait->client == client) finish(replication, wait, reply);
    }
}

bool replication_end_wait(struct replication *replication, const struct client *client, const char *error)
{
    struct buffer reply = {0};

    pthread_mutex_lock(&replication->lock);
    CHAIN_FOR_EACH(link, &replication->waits) {
        struct wait *wait = CONTAINER_OF(link, struct wait, link);
        if (wait->client != client) continue;
        if (error)
            buffer_printf(&reply, "-%s\r\n", error);
        else
            write_tally(wait, count(replication, wait), &reply);
        finish(replication, wait, buffer_bytes(&reply));
    }
    pthread_mutex_unlock(&replication->lock);

    bool was_waiting = reply.size;
    buffer_free(&reply);
    return was_waiting;
}

void replication_note_sync(struct replication *replication)
{
    if (replication->minds_syncs) feeder_wake(replication);
    if (replication->is_replica) eventfd_write(replication->uplink_wake_fd, 1);
}

int64_t replication_waiting_clients(const struct replication *replication) { return replication->wait_count; }
