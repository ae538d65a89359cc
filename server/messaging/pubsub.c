#include "server/messaging/pubsub.h"

#include "net/glob.h"
#include "net/memory.h"
#include "server/messaging/audience.h"
#include "server/messaging/interests.h"
#include "server/messaging/post.h"
#include "server/worker.h"

enum { SHARED_SIZE_MIN = 4096 }; /* From this size on, sharing is cheaper than copying. */

struct topic {
    struct link link, slot_link;
    uint64_t workers;
    int64_t subscriber_count;
    size_t name_size;
    char name[];
};

struct pubsub {
    pthread_rwlock_t lock;
    struct table topics[TOPIC_KINDS];
    struct chain in_order[TOPIC_KINDS];
    struct chain *by_slot;       /* Shard channels. NULL until there has been one. */
    uint64_t subscriptions_made; /* Keeps a message that is on its way from those who subscribe meanwhile. */
    int64_t client_count, event_topic_count;

    struct {
        _Alignas(CACHE_LINE) struct table subscribers[TOPIC_KINDS];
    } workers[];
};

struct subscriptions {
    struct interests of_kind[TOPIC_KINDS];
};

static const struct {
    const char *joined, *left, *message;
} words[TOPIC_KINDS] = {
    [CHANNEL] = {"subscribe", "unsubscribe", "message"},
    [PATTERN] = {"psubscribe", "punsubscribe", "pmessage"},
    [SHARD_CHANNEL] = {"ssubscribe", "sunsubscribe", "smessage"},
};

struct pubsub *pubsub_create(unsigned worker_count)
{
    struct pubsub *pubsub = mem_zalloc_isolated(sizeof *pubsub + worker_count * sizeof *pubsub->workers);

    pubsub->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    return pubsub;
}

static struct table *subscribers_on(const struct worker *worker, enum topic_kind kind)
{
    return &worker->node->pubsub->workers[worker->index].subscribers[kind];
}

static struct bytes name_of(const void *item)
{
    const struct topic *topic = item;
    return (struct bytes){topic->name, topic->name_size};
}

static struct topic *find_topic(const struct pubsub *pubsub, enum topic_kind kind, struct bytes name)
{
    return table_find(&pubsub->topics[kind], table_hash(name), name, name_of);
}

/* Events go to channels that start with "__key". A pattern is judged by what precedes its first special character. */
static bool may_hear_events(enum topic_kind kind, struct bytes name)
{
    struct bytes start = BYTES("__key");
    size_t same = 0;

    while (same < MIN(start.size, name.size) && name.data[same] == start.data[same]) same++;
    if (same == start.size) return kind != SHARD_CHANNEL;
    return kind == PATTERN && same < name.size && strchr("*?[\\", name.data[same]);
}

static struct topic *add_topic(struct pubsub *pubsub, enum topic_kind kind, struct bytes name)
{
    struct topic *topic = mem_alloc(sizeof *topic + name.size);

    *topic = (struct topic){.name_size = name.size};
    bytes_copy(topic->name, name);
    table_insert(&pubsub->topics[kind], table_hash(name), topic, name_of);
    chain_append(&pubsub->in_order[kind], &topic->link);
    if (kind == SHARD_CHANNEL) {
        if (!pubsub->by_slot) pubsub->by_slot = mem_zalloc(SLOT_COUNT * sizeof *pubsub->by_slot);
        chain_append(&pubsub->by_slot[key_slot(name)], &topic->slot_link);
    }
    pubsub->event_topic_count += may_hear_events(kind, name);
    return topic;
}

static void remove_topic(struct pubsub *pubsub, enum topic_kind kind, struct topic *topic)
{
    pubsub->event_topic_count -= may_hear_events(kind, name_of(topic));
    chain_remove(&pubsub->in_order[kind], &topic->link);
    if (kind == SHARD_CHANNEL) chain_remove(&pubsub->by_slot[key_slot(name_of(topic))], &topic->slot_link);
    table_remove(&pubsub->topics[kind], table_hash(name_of(topic)), topic);
    mem_free(topic);
}

/* `change` is 1 once the subscription has joined its worker's queue, and -1 before it leaves. */
static void tally(struct client *client, enum topic_kind kind, struct interest *subscription, int change)
{
    struct node *node = client->worker->node;
    struct pubsub *pubsub = node->pubsub;
    const struct chain *on_worker = &subscription->member.queue->members;
    bool was_subscriber = client_is_subscriber(client);

    counter_add(&client->view.subscription_counts[kind], change);
    counter_add(&client->view.subscribed_size,
                change * (int64_t)(interest_name(subscription).size + INTEREST_OVERHEAD));
    pthread_rwlock_wrlock(&pubsub->lock);
    struct topic *topic = find_topic(pubsub, kind, interest_name(subscription));
    if (!topic) topic = add_topic(pubsub, kind, interest_name(subscription));
    if (on_worker->first == on_worker->last) topic->workers ^= 1ULL << client->worker->index;
    if (change > 0) subscription->since = ++pubsub->subscriptions_made;
    topic->subscriber_count += change;
    if (!topic->subscriber_count) remove_topic(pubsub, kind, topic);
    pubsub->client_count += client_is_subscriber(client) - was_subscriber;
    audience_set(node, AUDIENCE_SUBSCRIBERS, pubsub->client_count);
    audience_set(node, AUDIENCE_EVENTS, pubsub->event_topic_count);
    pthread_rwlock_unlock(&pubsub->lock);
}

/* A confirmation counts channels and patterns together, and shard channels apart. */
static void confirm(const struct client *client, enum topic_kind kind, const char *word, const struct bytes *name,
                    struct resp_writer *reply)
{
    const struct counter *counts = client->view.subscription_counts;

    if (!reply) return;
    resp_write_aggregate(reply, RESP_PUSH, 3);
    resp_write_bulk(reply, bytes_of(word));
    if (name)
        resp_write_bulk(reply, *name);
    else
        resp_write_null(reply);
    resp_write_integer(reply, kind == SHARD_CHANNEL ? counter_get(&counts[SHARD_CHANNEL])
                                                    : counter_get(&counts[CHANNEL]) + counter_get(&counts[PATTERN]));
}

void pubsub_subscribe(struct client *client, enum topic_kind kind, struct bytes name, struct resp_writer *reply)
{
    if (!client->subscriptions) client->subscriptions = mem_zalloc(sizeof *client->subscriptions);

    struct interest *subscription =
        interests_add(&client->subscriptions->of_kind[kind], subscribers_on(client->worker, kind), name, client);
    if (subscription) tally(client, kind, subscription, 1);
    confirm(client, kind, words[kind].joined, &name, reply);
}

static void end_subscription(struct client *client, enum topic_kind kind, struct interest *subscription,
                             struct resp_writer *reply)
{
    struct bytes name = interest_name(subscription);

    tally(client, kind, subscription, -1);
    confirm(client, kind, words[kind].left, &name, reply);
    interests_remove(&client->subscriptions->of_kind[kind], subscribers_on(client->worker, kind), subscription);
}

void pubsub_unsubscribe(struct client *client, enum topic_kind kind, struct bytes name, struct resp_writer *reply)
{
    struct interest *subscription =
        client->subscriptions ? interests_find(&client->subscriptions->of_kind[kind], name) : NULL;

    if (subscription)
        end_subscription(client, kind, subscription, reply);
    else
        confirm(client, kind, words[kind].left, &name, reply);
}

void pubsub_unsubscribe_all(struct client *client, enum topic_kind kind, struct resp_writer *reply)
{
    if (!counter_get(&client->view.subscription_counts[kind])) {
        confirm(client, kind, words[kind].left, NULL, reply);
        return;
    }
    CHAIN_FOR_EACH(link, &client->subscriptions->of_kind[kind].in_order)
        end_subscription(client, kind, interest_of_owner(link), reply);
}

void pubsub_leave(struct client *client)
{
    for (enum topic_kind kind = 0; kind < TOPIC_KINDS; kind++) pubsub_unsubscribe_all(client, kind, NULL);
    mem_free(client->subscriptions);
    client->subscriptions = NULL;
}

bool pubsub_all_subscriptions(const struct client *client,
                              bool (*test)(enum topic_kind kind, struct bytes name, const void *context),
                              const void *context)
{
    for (enum topic_kind kind = 0; client->subscriptions && kind < TOPIC_KINDS; kind++) {
        CHAIN_FOR_EACH(link, &client->subscriptions->of_kind[kind].in_order)
            if (!test(kind, interest_name(interest_of_owner(link)), context)) return false;
    }
    return true;
}

/* The text is the topic's name, then the message as RESP2 has it. If the letter has a blob, that is its ending. */
static void copy_to_subscribers(const struct letter *letter, struct bytes text, struct worker *worker)
{
    const struct key_queue *queue =
        key_index_find(subscribers_on(worker, letter->kind), bytes_slice(text, 0, letter->name_size));
    struct bytes message = bytes_slice(text, letter->name_size, text.size);

    for (struct link *link = queue ? queue->members.first : NULL; link; link = link->next) {
        const struct interest *subscription = interest_of_queue(link);
        struct client *client = subscription->member.owner;

        if (subscription->since > letter->number) break;
        struct output *output = client_message_output(client);
        if (!output) continue;
        char *start = buffer_reserve(&output->buffer, message.size);
        buffer_commit(&output->buffer, bytes_copy(start, message));
        *start = client->version == RESP3 ? RESP_PUSH : RESP_ARRAY;
        if (letter->blob && letter->blob->size >= SHARED_SIZE_MIN)
            output_splice(output, letter->blob);
        else if (letter->blob)
            buffer_append(&output->buffer, blob_bytes(letter->blob));
    }
}

struct publication {
    struct node *node;
    struct mail_list *outbox;
    struct bytes channel, payload;
    struct blob *ending; /* Made once the letters would copy too much between them. */
    size_t letter_count;
    int64_t reached;
};

/* Every message of a publication ends with these two, whichever pattern it is for. */
static struct blob *encode_ending(struct bytes channel, struct bytes payload)
{
    struct blob *blob = blob_create_with_room(BYTES(""), 2 * (RESP_HEADER_MAX + 2UL) + channel.size + payload.size);

    blob->size = (size_t)(resp_bulk(resp_bulk(blob->data, channel), payload) - blob->data);
    return blob;
}

static void address(struct publication *publication, enum topic_kind kind, const struct topic *topic)
{
    struct bytes channel = publication->channel, payload = publication->payload;

    publication->reached += topic->subscriber_count;
    if (!publication->outbox) return;
    if (!publication->ending && ++publication->letter_count * (channel.size + payload.size) >= SHARED_SIZE_MIN)
        publication->ending = encode_ending(channel, payload);

    struct letter letter = {
        .workers = topic->workers,
        .open = copy_to_subscribers,
        .blob = publication->ending ? blob_retain(publication->ending) : NULL,
        .number = publication->node->pubsub->subscriptions_made,
        .name_size = (uint32_t)topic->name_size,
        .kind = (uint8_t)kind,
    };
    size_t size = RESP_HEADER_MAX + topic->name_size + channel.size + payload.size;
    struct buffer *text =
        post_add(publication->node, publication->outbox, letter, size * (size_t)topic->subscriber_count);

    buffer_append(text, name_of(topic));
    resp_append_header(text, RESP_ARRAY, kind == PATTERN ? 4 : 3);
    resp_append_bulk(text, bytes_of(words[kind].message));
    if (kind == PATTERN) resp_append_bulk(text, name_of(topic));
    if (letter.blob) return;
    resp_append_bulk(text, channel);
    resp_append_bulk(text, payload);
}

int64_t pubsub_publish(struct node *node, struct mail_list *outbox, enum topic_kind kind, struct bytes channel,
                       struct bytes payload)
{
    struct pubsub *pubsub = node->pubsub;
    struct publication publication = {.node = node, .outbox = outbox, .channel = channel, .payload = payload};

    if (!audience_has(node, AUDIENCE_SUBSCRIBERS)) return 0;
    pthread_rwlock_rdlock(&pubsub->lock);
    const struct topic *topic = find_topic(pubsub, kind, channel);
    if (topic) address(&publication, kind, topic);
    for (struct link *link = kind == CHANNEL ? pubsub->in_order[PATTERN].first : NULL; link; link = link->next) {
        const struct topic *pattern = CONTAINER_OF(link, struct topic, link);
        if (glob_matches(name_of(pattern), channel)) address(&publication, PATTERN, pattern);
    }
    pthread_rwlock_unlock(&pubsub->lock);
    if (publication.ending) blob_release(publication.ending);
    return publication.reached;
}

int64_t pubsub_deliver(struct node *node, enum topic_kind kind, struct bytes channel, struct bytes payload)
{
    struct mail_list outbox = {0};
    int64_t reached = pubsub_publish(node, &outbox, kind, channel, payload);

    mail_post_all(&outbox);
    return reached;
}

/* The text is the shard channel's name. */
static void drop_subscribers(UNUSED const struct letter *letter, struct bytes text, struct worker *worker)
{
    for (const struct key_queue *queue; (queue = key_index_find(subscribers_on(worker, SHARD_CHANNEL), text));) {
        struct interest *subscription = interest_of_queue(queue->members.first);
        struct client *client = subscription->member.owner;
        struct resp_writer writer = {.output = client_message_output(client), .version = client->version};

        end_subscription(client, SHARD_CHANNEL, subscription, writer.output ? &writer : NULL);
    }
}

void pubsub_drop_slot(struct node *node, int slot)
{
    struct mail_list outbox = {0};

    pthread_rwlock_rdlock(&node->pubsub->lock);
    for (struct link *link = node->pubsub->by_slot ? node->pubsub->by_slot[slot].first : NULL; link;
         link = link->next) {
        const struct topic *topic = CONTAINER_OF(link, struct topic, slot_link);
        struct letter letter = {.workers = topic->workers, .open = drop_subscribers};
        buffer_append(post_add(node, &outbox, letter, 0), name_of(topic));
    }
    pthread_rwlock_unlock(&node->pubsub->lock);
    mail_post_all(&outbox);
}

int64_t pubsub_subscriber_count(struct node *node, enum topic_kind kind, struct bytes name)
{
    pthread_rwlock_rdlock(&node->pubsub->lock);
    const struct topic *topic = find_topic(node->pubsub, kind, name);
    int64_t count = topic ? topic->subscriber_count : 0;
    pthread_rwlock_unlock(&node->pubsub->lock);
    return count;
}

void pubsub_visit_topics(struct node *node, enum topic_kind kind, void (*visit)(struct bytes name, void *context),
                         void *context)
{
    pthread_rwlock_rdlock(&node->pubsub->lock);
    CHAIN_FOR_EACH(link, &node->pubsub->in_order[kind]) visit(name_of(CONTAINER_OF(link, struct topic, link)), context);
    pthread_rwlock_unlock(&node->pubsub->lock);
}

struct pubsub_counts pubsub_counts(struct node *node)
{
    struct pubsub *pubsub = node->pubsub;

    pthread_rwlock_rdlock(&pubsub->lock);
    struct pubsub_counts counts = {.clients = pubsub->client_count};
    for (int kind = 0; kind < TOPIC_KINDS; kind++) counts.topics[kind] = (int64_t)table_count(&pubsub->topics[kind]);
    pthread_rwlock_unlock(&pubsub->lock);
    return counts;
}
