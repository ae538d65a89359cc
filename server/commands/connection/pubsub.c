/* Subscribing, publishing, and PUBSUB. */
#include "server/messaging/pubsub.h"
#include "net/glob.h"
#include "server/cluster/broadcast.h"
#include "server/commands/reply.h"
#include "server/replication/replication.h"
#include "server/shard/admission.h"
#include "server/shard/savepoint.h"
#include "server/worker.h"

static void subscribe(struct call *call, enum topic_kind kind)
{
    const char *refusal = admission_refusal(call, call->command->flags);

    if (refusal && !(call->flags & CALL_IN_TRANSACTION)) {
        reply_error(call, refusal);
        return;
    }
    client_insist_on_reply(call);
    for (int i = 1; i < call->argc; i++) pubsub_subscribe(call->client, kind, call->argv[i], &call->reply);
}

static void unsubscribe(struct call *call, enum topic_kind kind)
{
    client_insist_on_reply(call);
    if (call->argc == 1) pubsub_unsubscribe_all(call->client, kind, &call->reply);
    for (int i = 1; i < call->argc; i++) pubsub_unsubscribe(call->client, kind, call->argv[i], &call->reply);
}

static enum topic_kind kind_published(const struct call *call)
{
    return call->command->keys.use ? SHARD_CHANNEL : CHANNEL;
}

static int64_t send_message(const struct call *call)
{
    enum topic_kind kind = kind_published(call);

    replication_pass_on(call);
    broadcast_send(call, kind, call->argv[1], call->argv[2]);
    return pubsub_publish(call->node, &call->worker->batch_outbox, kind, call->argv[1], call->argv[2]);
}

static void send_held_message(const struct call *call) { send_message(call); }

static void cmd_publish(struct call *call)
{
    if (!savepoint_is_set()) {
        reply_integer(call, send_message(call));
        return;
    }
    savepoint_put_off(call, call->argv, call->argc, send_held_message);
    reply_integer(call, pubsub_publish(call->node, NULL, kind_published(call), call->argv[1], call->argv[2]));
}

struct listing {
    struct call *call;
    size_t count;
};

static void list_if_matching(struct bytes name, void *context)
{
    struct listing *listing = context;

    if (listing->call->argc == 3 && !glob_matches(listing->call->argv[2], name)) return;
    reply_bulk(listing->call, name);
    listing->count++;
}

static void list_channels(struct call *call, enum topic_kind kind)
{
    struct listing listing = {.call = call};

    if (call->argc > 3) {
        reply_subcommand_syntax_error(call);
        return;
    }
    size_t mark = reply_open(call);
    pubsub_visit_topics(call->node, kind, list_if_matching, &listing);
    reply_close(call, mark, RESP_ARRAY, listing.count);
}

static void count_subscribers(struct call *call, enum topic_kind kind)
{
    reply_array(call, 2 * ((size_t)call->argc - 2));
    for (int i = 2; i < call->argc; i++) {
        reply_bulk(call, call->argv[i]);
        reply_integer(call, pubsub_subscriber_count(call->node, kind, call->argv[i]));
    }
}

static void cmd_ssubscribe(struct call *call)
{
    if (call->flags & CALL_IN_TRANSACTION)
        reply_error(call, "ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
    else
        subscribe(call, SHARD_CHANNEL);
}

static void cmd_subscribe(struct call *call) { subscribe(call, CHANNEL); }
static void cmd_psubscribe(struct call *call) { subscribe(call, PATTERN); }
static void cmd_unsubscribe(struct call *call) { unsubscribe(call, CHANNEL); }
static void cmd_punsubscribe(struct call *call) { unsubscribe(call, PATTERN); }
static void cmd_sunsubscribe(struct call *call) { unsubscribe(call, SHARD_CHANNEL); }
static void cmd_pubsub_channels(struct call *call) { list_channels(call, CHANNEL); }
static void cmd_pubsub_shardchannels(struct call *call) { list_channels(call, SHARD_CHANNEL); }
static void cmd_pubsub_numsub(struct call *call) { count_subscribers(call, CHANNEL); }
static void cmd_pubsub_shardnumsub(struct call *call) { count_subscribers(call, SHARD_CHANNEL); }
static void cmd_pubsub_numpat(struct call *call) { reply_integer(call, pubsub_counts(call->node).topics[PATTERN]); }

enum {
    FLAGS = CMD_PUBSUB | CMD_LOADING | CMD_STALE,
    LEAVES = FLAGS | CMD_NOSCRIPT | CMD_SUBSCRIBED,
    LISTENS = LEAVES | CMD_DENYOOM,
    PUBLISHES = FLAGS | CMD_FAST | CMD_MAY_PUBLISH,
};

// clang-format off
static struct command commands[] = {
    {
        .name = "subscribe", .run = cmd_subscribe, .arity = -2, .scope = SCOPE_CONNECTION, .flags = LISTENS,
        .docs = {.since = "2.0.0", .complexity = "O(1) for each channel", .syntax = "channel [channel ...]",
                 .summary = "Listens to channels."},
    },
    {
        .name = "psubscribe", .run = cmd_psubscribe, .arity = -2, .scope = SCOPE_CONNECTION, .flags = LISTENS,
        .docs = {.since = "2.0.0", .complexity = "O(1) for each pattern", .syntax = "pattern [pattern ...]",
                 .summary = "Listens to the channels that match patterns."},
    },
    {
        .name = "ssubscribe", .run = cmd_ssubscribe, .arity = -2, .scope = SCOPE_CONNECTION,
        .keys = KEYS_FROM(1, KEY_NOT_KEY), .flags = LISTENS,
        .docs = {.since = "7.0.0", .complexity = "O(1) for each channel", .syntax = "shardchannel [shardchannel ...]",
                 .summary = "Listens to shard channels of one slot."},
    },
    {
        .name = "unsubscribe", .run = cmd_unsubscribe, .arity = -1, .scope = SCOPE_CONNECTION, .flags = LEAVES,
        .docs = {.since = "2.0.0", .complexity = "O(1) for each channel", .syntax = "[channel [channel ...]]",
                 .summary = "Stops listening to these channels, or to all."},
    },
    {
        .name = "punsubscribe", .run = cmd_punsubscribe, .arity = -1, .scope = SCOPE_CONNECTION, .flags = LEAVES,
        .docs = {.since = "2.0.0", .complexity = "O(1) for each pattern", .syntax = "[pattern [pattern ...]]",
                 .summary = "Stops listening to these patterns, or to all."},
    },
    {
        .name = "sunsubscribe", .run = cmd_sunsubscribe, .arity = -1, .scope = SCOPE_CONNECTION,
        .keys = KEYS_FROM(1, KEY_NOT_KEY | KEY_UNROUTED), .flags = LEAVES,
        .docs = {.since = "7.0.0", .complexity = "O(1) for each channel", .syntax = "[shardchannel [shardchannel ...]]",
                 .summary = "Stops listening to these shard channels, or to all."},
    },
    {
        .name = "publish", .run = cmd_publish, .arity = 3, .flags = PUBLISHES,
        .docs = {.since = "2.0.0", .complexity = "O(N) in the channel's subscribers and the node's patterns",
                 .syntax = "channel message", .summary = "Sends a message to a channel, and counts who will get it."},
    },
    {
        .name = "spublish", .run = cmd_publish, .arity = 3, .keys = KEY_AT(1, KEY_NOT_KEY), .flags = PUBLISHES,
        .docs = {.since = "7.0.0", .complexity = "O(N) in the channel's subscribers", .syntax = "shardchannel message",
                 .summary = "Sends a message to a shard channel, and counts who will get it."},
    },
    {
        .name = "pubsub", .arity = -2,
        .docs = {.since = "2.8.0", .summary = "Describes the node's subscriptions."},
    },
    {
        .name = "pubsub|channels", .run = cmd_pubsub_channels, .arity = -2, .scope = SCOPE_ANYWHERE, .flags = FLAGS,
        .docs = {.since = "2.8.0", .complexity = "O(N) in the number of channels", .syntax = "[pattern]",
                 .summary = "Lists the channels that have subscribers."},
    },
    {
        .name = "pubsub|shardchannels", .run = cmd_pubsub_shardchannels, .arity = -2, .scope = SCOPE_ANYWHERE, .flags = FLAGS,
        .docs = {.since = "7.0.0", .complexity = "O(N) in the number of shard channels", .syntax = "[pattern]",
                 .summary = "Lists the shard channels that have subscribers."},
    },
    {
        .name = "pubsub|numsub", .run = cmd_pubsub_numsub, .arity = -2, .scope = SCOPE_ANYWHERE, .flags = FLAGS,
        .docs = {.since = "2.8.0", .complexity = "O(1) for each channel", .syntax = "[channel [channel ...]]",
                 .summary = "Counts each channel's subscribers, leaving patterns out."},
    },
    {
        .name = "pubsub|shardnumsub", .run = cmd_pubsub_shardnumsub, .arity = -2, .scope = SCOPE_ANYWHERE, .flags = FLAGS,
        .docs = {.since = "7.0.0", .complexity = "O(1) for each channel", .syntax = "[shardchannel [shardchannel ...]]",
                 .summary = "Counts each shard channel's subscribers."},
    },
    {
        .name = "pubsub|numpat", .run = cmd_pubsub_numpat, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = FLAGS,
        .docs = {.since = "2.8.0", .complexity = "O(1)", .summary = "Counts the patterns that have subscribers."},
    },
    HELP_ROW("pubsub", "6.2.0", 0),
};
// clang-format on
COMMAND_FAMILY("pubsub", commands);
