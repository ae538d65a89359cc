/* FAILOVER: a primary pauses writes until a replica has them all, becomes its replica, and promotes it with its PSYNC.
 */
#include "net/clock.h"
#include "net/log.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/front/pause.h"
#include "server/replication/state.h"

#define ERR_NO_TARGET "ERR FAILOVER target HOST and PORT is not a replica."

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

static bool parse_failover(struct call *call, struct failover *failover)
{
    int64_t timeout_ms = 0, now_us = clock_steady_us();

    for (int i = 1; i < call->argc; i++) {
        if (arg_is(call, i, "timeout") && i + 1 < call->argc && !timeout_ms) {
            if (!arg_i64(call, ++i, &timeout_ms)) return false;
            if (timeout_ms <= 0) return reply_error(call, "ERR FAILOVER timeout must be greater than 0");
        } else if (arg_is(call, i, "to") && i + 2 < call->argc && !failover->target.host[0]) {
            if (!peer_parse(call->argv[i + 1], call->argv[i + 2], &failover->target))
                return reply_error(call, ERR_NO_TARGET);
            i += 2;
        } else if (arg_is(call, i, "force") && !failover->is_forced) {
            failover->is_forced = true;
        } else {
            return reply_error(call, ERR_SYNTAX);
        }
    }
    failover->until_us = timeout_ms ? steady_us_after(now_us, timeout_ms) : NEVER_US;
    return true;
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

static const char *abort_failover(struct replication *replication)
{
    if (replication->failover.stage == FAILOVER_NONE) return "ERR No failover in progress.";
    failover_end(replication, "by FAILOVER ABORT");
    return NULL;
}

static void cmd_failover(struct call *call)
{
    struct replication *replication = call->node->replication;
    struct failover failover = {.stage = FAILOVER_AWAITS_REPLICA};
    bool aborts = call->argc == 2 && arg_is(call, 1, "abort");

    if (role_is_the_clusters(replication)) {
        reply_error(call, "ERR FAILOVER not allowed in cluster mode.");
        return;
    }
    if (!aborts && !parse_failover(call, &failover)) return;
    pthread_mutex_lock(&replication->lock);
    const char *error = aborts ? abort_failover(replication) : begin(replication, &failover);
    pthread_mutex_unlock(&replication->lock);
    if (error)
        reply_error(call, error);
    else
        reply_ok(call);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "failover", .run = cmd_failover, .arity = -1, .scope = SCOPE_ANYWHERE, .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE,
        .docs = {.since = "6.2.0", .complexity = "O(1)", .syntax = "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
                 .summary = "Has the primary change places with a replica, losing no write."},
    },
};
// clang-format on
COMMAND_FAMILY("server", commands);
