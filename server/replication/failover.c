/* FAILOVER: a primary pauses writes until a replica has them all, follows it, and promotes it with its PSYNC. */
#include "net/clock.h"
#include "net/log.h"
#include "server/front/pause.h"
#include "server/replication/state.h"

void failover_end(struct replication *replication, const char *setback)
{
    if (replication->failover.stage == FAILOVER_NONE) return;
    if (setback) {
        log_line(LOG_WARNING, "The failover is called off: %s", setback);
        role_order_primary(replication);
    }
    replication->failover = (struct failover){0};
    pause_end(replication->node, PAUSE_FOR_FAILOVER);
}

bool failover_is_under_way(struct replication *replication)
{
    pthread_mutex_lock(&replication->lock);
    bool is_under_way = replication->failover.stage != FAILOVER_NONE;
    pthread_mutex_unlock(&replication->lock);
    return is_under_way;
}

static const struct replica_feed *find_candidate(struct replication *replication, const struct peer *target,
                                                 int64_t least_offset)
{
    FOR_EACH_FEED(feed, &replication->stream)
        if (feed->stage == FEED_ONLINE && feed->acknowledged >= least_offset &&
            (!target->host[0] || (target->port == feed->peer.port && !strcasecmp(target->host, feed->peer.host))))
            return feed;
    return NULL;
}

int64_t failover_review(struct replication *replication)
{
    struct failover *failover = &replication->failover;

    if (failover->stage != FAILOVER_AWAITS_REPLICA) return NEVER_US;

    const struct replica_feed *ready = pause_is_settled(replication->node)
                                           ? find_candidate(replication, &failover->target, replication->stream.offset)
                                           : NULL;
    if (!ready && clock_steady_us() < failover->until_us) return failover->until_us;
    if (ready || failover->is_forced) {
        failover->stage = FAILOVER_HANDS_OVER;
        role_order_replica(replication, ready ? &ready->peer : &failover->target);
    } else {
        failover_end(replication, "no replica caught up in time");
    }
    return NEVER_US;
}

static const char *begin(struct replication *replication, const struct failover *failover)
{
    if (replication->failover.stage != FAILOVER_NONE) return "ERR FAILOVER already in progress.";
    if (!replication->is_leading) return "ERR FAILOVER is not valid when server is a replica.";
    if (!find_candidate(replication, &(struct peer){0}, NO_OFFSET)) return "ERR FAILOVER requires connected replicas.";
    if (failover->is_forced && (failover->until_us == NEVER_US || !failover->target.host[0]))
        return "ERR FAILOVER with force option requires both a timeout and target HOST and IP.";
    if (!find_candidate(replication, &failover->target, NO_OFFSET)) return ERR_NO_TARGET;

    replication->failover = *failover;
    pause_begin(replication->node, PAUSE_FOR_FAILOVER, (struct pause_terms){.until_us = PAUSE_ENDLESS}, NULL);
    feeder_wake(replication);
    return NULL;
}

const char *failover_begin(struct replication *replication, const struct failover *failover)
{
    pthread_mutex_lock(&replication->lock);
    const char *error = begin(replication, failover);
    pthread_mutex_unlock(&replication->lock);
    return error;
}

const char *failover_abort(struct replication *replication)
{
    pthread_mutex_lock(&replication->lock);
    const char *error = replication->failover.stage == FAILOVER_NONE ? "ERR No failover in progress." : NULL;
    failover_end(replication, "by FAILOVER ABORT");
    pthread_mutex_unlock(&replication->lock);
    return error;
}
