/* pubsub.h: who has subscribed to what, and the way of a message to them.
 *
 * The node knows of each topic only how many subscribers it has, and on which workers. Each worker knows its own
 * subscribers, and copies a message to them. So a publisher's work does not grow with its audience.
 *
 * Thread: the topics are under a lock that publishers share; a client's subscriptions belong to its thread. */
#pragma once

#include "server/front/client.h"
#include "server/mail.h"

struct pubsub *pubsub_create(unsigned worker_count);

/* Any thread may call these. */

/* Adds a message for a CHANNEL, and the patterns that match it, or for a SHARD_CHANNEL, to an outbox. Returns the
 * number of subscriptions that it will reach. Without an outbox, it only counts them. */
int64_t pubsub_publish(struct node *node, struct mail_list *outbox, enum topic_kind kind, struct bytes channel,
                       struct bytes payload);

/* The same, but sent at once: for a thread that holds no shard. */
int64_t pubsub_deliver(struct node *node, enum topic_kind kind, struct bytes channel, struct bytes payload);

/* Soon ends all subscriptions to the slot's shard channels, and tells their clients. */
void pubsub_drop_slot(struct node *node, int slot);

int64_t pubsub_subscriber_count(struct node *node, enum topic_kind kind, struct bytes name);

/* Calls `visit` with the lock held. */
void pubsub_visit_topics(struct node *node, enum topic_kind kind, void (*visit)(struct bytes name, void *context),
                         void *context);

struct pubsub_counts {
    int64_t clients, topics[TOPIC_KINDS];
};

struct pubsub_counts pubsub_counts(struct node *node);

/* The rest is for the client's thread. Each writes its confirmations to `reply`, unless that is NULL. */

void pubsub_subscribe(struct client *client, enum topic_kind kind, struct bytes name, struct resp_writer *reply);
void pubsub_unsubscribe(struct client *client, enum topic_kind kind, struct bytes name, struct resp_writer *reply);
void pubsub_unsubscribe_all(struct client *client, enum topic_kind kind, struct resp_writer *reply);

/* Ends every subscription without a word. */
void pubsub_leave(struct client *client);

/* Whether each of the client's subscriptions passes the test. */
bool pubsub_all_subscriptions(const struct client *client,
                              bool (*test)(enum topic_kind kind, struct bytes name, const void *context),
                              const void *context);
