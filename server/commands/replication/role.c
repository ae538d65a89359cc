/* REPLICAOF, FAILOVER and ROLE, which change and show who follows whom outside a cluster. */
#include "net/clock.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/front/client.h"
#include "server/node.h"
#include "server/replication/state.h"

static void cmd_replicaof(struct call *call)
{
    struct replication *replication = call->node->replication;
    struct client *patient = call->flags & CALL_IN_TRANSACTION ? NULL : call->client;
    struct peer primary = {0};

    if (role_is_the_clusters(replication)) {
        reply_error(call, "ERR REPLICAOF not allowed in cluster mode.");
    } else if (failover_is_under_way(replication)) {
        reply_error(call, "ERR REPLICAOF not allowed while failing over.");
    } else if (arg_is(call, 1, "no") && arg_is(call, 2, "one")) {
        if (!role_promote(replication, patient) || !patient) reply_ok(call);
    } else if (call->client->link_class == CLIENT_REPLICA) {
        reply_error(call, "ERR Command is not valid when client is a replica.");
    } else if (!peer_parse(BYTES("host"), call->argv[2], &primary)) {
        reply_error(call, "ERR Invalid master port");
    } else if (!peer_parse(call->argv[1], call->argv[2], &primary)) {
        reply_error(call, "ERR Invalid master host");
    } else {
        reply_status(call,
                     replication_follow(replication, &primary) ? "OK" : "OK Already connected to specified master");
    }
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

static void cmd_failover(struct call *call)
{
    struct replication *replication = call->node->replication;
    struct failover failover = {.stage = FAILOVER_AWAITS_REPLICA};
    const char *error;

    if (role_is_the_clusters(replication))
        error = "ERR FAILOVER not allowed in cluster mode.";
    else if (call->argc == 2 && arg_is(call, 1, "abort"))
        error = failover_abort(replication);
    else if (parse_failover(call, &failover))
        error = failover_begin(replication, &failover);
    else
        return;

    if (error)
        reply_error(call, error);
    else
        reply_ok(call);
}

static void reply_as_replica(struct call *call, const struct replication *replication)
{
    static const char *const states[] = {
        [LINK_DOWN] = "connect", [LINK_CONNECTING] = "connecting", [LINK_HANDSHAKE] = "handshake",
        [LINK_SYNCING] = "sync", [LINK_UP] = "connected",          [LINK_STOPPED] = "none"};

    reply_array(call, 5);
    reply_text(call, "slave");
    reply_text(call, replication->primary.host);
    reply_integer(call, replication->primary.port);
    reply_text(call, states[replication->link_stage]);
    reply_integer(call, replication->link_stage == LINK_UP ? replication->stream.offset : -1);
}

static void reply_as_primary(struct call *call, struct replication *replication)
{
    reply_array(call, 3);
    reply_text(call, "master");
    reply_integer(call, replication->stream.offset);

    size_t mark = reply_open(call), count = 0;
    FOR_EACH_FEED(feed, &replication->stream) {
        if (feed->stage != FEED_ONLINE) continue;
        reply_array(call, 3);
        reply_text(call, feed->peer.host);
        reply_bulk(call, I64_BYTES(feed->peer.port));
        reply_bulk(call, I64_BYTES(MAX(feed->acknowledged, 0)));
        count++;
    }
    reply_close(call, mark, RESP_ARRAY, count);
}

static void cmd_role(struct call *call)
{
    struct replication *replication = call->node->replication;

    pthread_mutex_lock(&replication->lock);
    if (replication->is_replica)
        reply_as_replica(call, replication);
    else
        reply_as_primary(call, replication);
    pthread_mutex_unlock(&replication->lock);
}

enum { FLAGS = CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE };

// clang-format off
static struct command commands[] = {
    {
        .name = "replicaof", .run = cmd_replicaof, .arity = 3, .scope = SCOPE_CONNECTION, .flags = FLAGS,
        .docs = {.since = "5.0.0", .complexity = "O(1)", .syntax = "host port",
                 .summary = "Makes the node a replica of another, or with NO ONE a primary."},
    },
    {
        .name = "slaveof", .run = cmd_replicaof, .arity = 3, .scope = SCOPE_CONNECTION, .flags = FLAGS,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "host port", .summary = "The old name of REPLICAOF."},
    },
    {
        .name = "role", .run = cmd_role, .arity = 1, .scope = SCOPE_ANYWHERE,
        .flags = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FAST, .acl = ACL_ADMIN | ACL_DANGEROUS,
        .docs = {.since = "2.8.12", .complexity = "O(1)", .summary = "Returns the node's role, its offset, and its primary or replicas."},
    },
    {
        .name = "failover", .run = cmd_failover, .arity = -1, .scope = SCOPE_ANYWHERE, .flags = FLAGS,
        .docs = {.since = "6.2.0", .complexity = "O(1)", .syntax = "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
                 .summary = "Has the primary change places with a replica, losing no write."},
    },
};
// clang-format on
COMMAND_FAMILY("server", commands);
