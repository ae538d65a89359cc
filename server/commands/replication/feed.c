/* SYNC, PSYNC and REPLCONF: what a replica sends its primary. */
#include <ctype.h>

#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/front/connection.h"
#include "server/node.h"
#include "server/replication/state.h"

enum { VALKEY_WITH_FIELD_DEADLINES = 9 };

static void start_feed(struct call *call, struct bytes id, int64_t offset)
{
    struct replica_feed *feed = feed_of(call->client);

    if (feed->stage != FEED_INTRODUCED) return;

    const char *error = wire_unsent(&connection_of(call->client)->wire)
                            ? "ERR SYNC and PSYNC are invalid with pending output"
                            : feed_start(call->node->replication, feed, id, offset);
    if (error) reply_error(call, error);
}

static void cmd_sync(struct call *call) { start_feed(call, (struct bytes){0}, NO_OFFSET); }

/* The primary has paused, and hands its place to this replica. */
static void take_over(struct call *call, int64_t offset)
{
    struct replication *replication = call->node->replication;
    struct replica_feed *feed = feed_of(call->client);

    pthread_mutex_lock(&replication->stream.lock);
    bool is_own_history = bytes_is(call->argv[1], replication->stream.history.id);
    pthread_mutex_unlock(&replication->stream.lock);
    if (role_is_the_clusters(replication)) {
        reply_error(call, "ERR FAILOVER not allowed in cluster mode.");
    } else if (!replication->is_replica) {
        reply_error(call, "ERR PSYNC FAILOVER can't be sent to a master.");
    } else if (!is_own_history) {
        reply_error(call, "ERR PSYNC FAILOVER replid must match my replid.");
    } else if (feed->stage == FEED_INTRODUCED) {
        bytes_copy(feed->takeover.id, call->argv[1]);
        feed->takeover.offset = offset;
        if (!role_promote(replication, call->client)) start_feed(call, call->argv[1], offset);
    }
}

/* A replica names the first byte that it wants, counting from 1. */
static void cmd_psync(struct call *call)
{
    int64_t wanted;

    if (!arg_i64(call, 2, &wanted)) return;
    if (arg_is(call, 3, "failover"))
        take_over(call, MAX(wanted, 0) - 1);
    else
        start_feed(call, call->argv[1], MAX(wanted, 0) - 1);
}

static void take_acknowledgement(struct call *call)
{
    struct replica_feed *feed = call->client->feed;
    int64_t offset, synced_offset = NO_OFFSET;

    if (!feed || feed->stage == FEED_INTRODUCED || !bytes_to_i64(call->argv[2], &offset)) return;
    if (arg_is(call, 3, "fack") && !bytes_to_i64(call->argv[4], &synced_offset)) return;
    acks_take(call->node->replication, feed, offset, synced_offset);
}

static bool take_version(struct call *call, struct replica_feed *feed, struct bytes version)
{
    const char *dot = memchr(version.data, '.', version.size);
    int64_t major;

    if (!dot || !bytes_to_i64(bytes_slice(version, 0, (size_t)(dot - version.data)), &major))
        return reply_errorf(call, "ERR Unrecognized version format: %.*s", BYTES_PRINTF(version));
    feed->is_valkey = major >= VALKEY_WITH_FIELD_DEADLINES;
    return true;
}

static bool take_node_id(struct call *call, struct replica_feed *feed, struct bytes id)
{
    bool is_valid = id.size == REPLICATION_ID_SIZE;

    for (size_t i = 0; is_valid && i < id.size; i++) is_valid = isalnum((unsigned char)id.data[i]);
    if (!is_valid) return reply_errorf(call, "ERR Unknown node %.*s", BYTES_PRINTF(id));
    bytes_copy(feed->peer.node_id, id);
    return true;
}

static bool check_own_id(struct call *call, struct bytes id)
{
    struct replication *replication = call->node->replication;

    pthread_mutex_lock(&replication->lock);
    bool is_own = bytes_equal(id, bytes_of(replication->node_id));
    pthread_mutex_unlock(&replication->lock);
    return is_own || reply_error(call, ERR_OTHER_NODE);
}

static bool take_option(struct call *call, struct replica_feed *feed, int index)
{
    struct bytes value = call->argv[index + 1];
    int64_t number;

    if (arg_is(call, index, "version")) return take_version(call, feed, value);
    if (arg_is(call, index, "set-cluster-node-id")) return take_node_id(call, feed, value);
    if (arg_is(call, index, OPTION_PRIMARY_ID)) return check_own_id(call, value);
    if (arg_is(call, index, "ip-address"))
        return peer_parse(value, I64_BYTES(feed->peer.port), &feed->peer) ||
               reply_error(call, "ERR REPLCONF ip-address provided by replica instance is not an address or a name");
    if (arg_is(call, index, "capa")) {
        feed->knows_new_ids |= bytes_is(value, "psync2");
        feed->acknowledges_promptly |= bytes_is(value, CAPABILITY_PROMPT_ACK);
    } else if (arg_is(call, index, "listening-port")) {
        if (!arg_i64_between(call, index + 1, 0, UINT16_MAX, NULL, &number)) return false;
        feed->peer.port = (int)number;
    } else if (arg_is(call, index, "rdb-only")) {
        if (!arg_i64_between(call, index + 1, 0, 1, NULL, &number)) return false;
        feed->wants_file_only = number;
    } else if (arg_is(call, index, "rdb-filter-only")) {
        if (!bytes_is(value, "functions"))
            return reply_errorf(call, "ERR Unsupported rdb-filter-only option: %.*s", BYTES_PRINTF(value));
        feed->wants_functions_only = true;
    } else {
        return reply_errorf(call, "ERR Unrecognized REPLCONF option: %.*s", BYTES_PRINTF(call->argv[index]));
    }
    return true;
}

static void cmd_replconf(struct call *call)
{
    if (call->argc % 2 == 0) {
        reply_error(call, ERR_SYNTAX);
    } else if (arg_is(call, 1, "ack")) {
        take_acknowledgement(call);
    } else if (!arg_is(call, 1, "getack") && feed_of(call->client)->stage == FEED_INTRODUCED) {
        for (int i = 1; i < call->argc; i += 2)
            if (!take_option(call, call->client->feed, i)) return;
        reply_ok(call);
    }
}

enum { ADMIN = CMD_ADMIN | CMD_NOSCRIPT };

// clang-format off
static struct command commands[] = {
    {
        .name = "sync", .run = cmd_sync, .arity = 1, .scope = SCOPE_CONNECTION, .flags = ADMIN | CMD_NO_MULTI,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the number of keys",
                 .summary = "Sends a snapshot, and then every change."},
    },
    {
        .name = "psync", .run = cmd_psync, .arity = -3, .scope = SCOPE_CONNECTION, .flags = ADMIN | CMD_NO_MULTI,
        .docs = {.since = "2.8.0", .complexity = "O(N) in the number of keys, or of bytes missed", .syntax = "replicationid offset",
                 .summary = "Sends a replica the changes from an offset on, after a snapshot if need be."},
    },
    {
        .name = "replconf", .run = cmd_replconf, .arity = -1, .scope = SCOPE_CONNECTION,
        .flags = ADMIN | CMD_LOADING | CMD_STALE | CMD_ALLOW_BUSY,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .summary = "Tells a primary about its replica."},
    },
};
// clang-format on
COMMAND_FAMILY("server", commands);
