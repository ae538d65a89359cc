/* What follows from the replicas' acknowledgements: which replies may leave, and whether writes are taken at all. */
#include "net/clock.h"
#include "net/memory.h"
#include "server/node.h"
#include "server/persist/journal.h"
#include "server/replication/state.h"

static bool is_same_replica(const struct peer *seen, const struct peer *named)
{
    if (seen->node_id[0]) return !strcmp(seen->node_id, named->node_id);
    return seen->port == named->port && !strcmp(seen->host, named->host);
}

/* The newest, since a replica may be back before its old connection is known to be dead. */
static const struct replica_feed *find_online(struct replication *replication, const struct peer *replica)
{
    const struct replica_feed *found = NULL;

    FOR_EACH_FEED(feed, &replication->stream)
        if (feed->stage != FEED_DROPPED && !feed->wants_file_only && is_same_replica(&feed->peer, replica))
            found = feed;
    return found && found->stage == FEED_ONLINE ? found : NULL;
}

static void release_replies(struct replication *replication)
{
    int64_t offset = replication->holds_all ? NO_OFFSET : NO_REPLICA_AWAITED;
    bool must_ask = false;

    for (size_t i = 0; i < replication->awaited_count; i++) {
        const struct replica_feed *feed = find_online(replication, &replication->awaited[i]);
        offset = MIN(offset, feed ? feed->acknowledged : NO_OFFSET);
        must_ask |= feed && !feed->acknowledges_promptly;
    }
    journal_note_replicated(replication->node->journal, offset);
    if (must_ask == replication->stream.asks_after_each) return;
    replication->stream.asks_after_each = must_ask;
    if (must_ask) relay_ask_for_acks(replication);
}

bool feed_is_good(const struct replication *replication, const struct replica_feed *feed, int64_t now_us)
{
    return feed->stage == FEED_ONLINE &&
           (now_us - feed->acknowledged_us) / SECOND_US <= replication->node->settings->min_replicas_max_lag;
}

static bool has_too_few(struct replication *replication)
{
    const struct settings *settings = replication->node->settings;
    int64_t missing = settings->min_replicas_max_lag && !replication->is_replica ? settings->min_replicas_to_write : 0;

    if (!missing) return false;
    FOR_EACH_FEED(feed, &replication->stream) missing -= feed_is_good(replication, feed, clock_steady_us());
    return missing > 0;
}

void acks_review(struct replication *replication)
{
    if (replication->is_leading) release_replies(replication);
    node_set_bar(replication->node, BAR_FEW_REPLICAS, has_too_few(replication));
}

void acks_take(struct replication *replication, struct replica_feed *feed, int64_t offset, int64_t synced_offset)
{
    pthread_mutex_lock(&replication->lock);
    if (feed->acknowledged == NO_OFFSET) tell_observer(replication);
    feed->acknowledged = MAX(feed->acknowledged, MIN(offset, replication->stream.offset));
    feed->synced = MAX(feed->synced, MIN(synced_offset, feed->acknowledged));
    feed->acknowledged_us = clock_steady_us();
    acks_review(replication);
    waits_review(replication);
    failover_review(replication);
    pthread_mutex_unlock(&replication->lock);
}

void replication_await(struct replication *replication, const struct peer *replicas, size_t count, bool holds_all)
{
    pthread_mutex_lock(&replication->lock);
    mem_free(replication->awaited);
    replication->awaited = count ? mem_duplicate(replicas, count * sizeof *replicas) : NULL;
    replication->awaited_count = count;
    replication->holds_all = holds_all;
    acks_review(replication);
    pthread_mutex_unlock(&replication->lock);
}

bool replication_acknowledged(struct replication *replication, const struct peer *replica, int64_t *offset)
{
    pthread_mutex_lock(&replication->lock);
    const struct replica_feed *feed = find_online(replication, replica);
    bool has_acknowledged = feed && feed->acknowledged != NO_OFFSET;
    *offset = has_acknowledged ? feed->acknowledged : 0;
    pthread_mutex_unlock(&replication->lock);
    return has_acknowledged;
}

void replication_follow_settings(struct replication *replication)
{
    pthread_mutex_lock(&replication->lock);
    acks_review(replication);
    pthread_mutex_unlock(&replication->lock);
    feeder_wake(replication);
}
