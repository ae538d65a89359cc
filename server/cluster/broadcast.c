#include "server/cluster/broadcast.h"

#include "net/memory.h"
#include "server/cluster/control.h"
#include "server/messaging/pubsub.h"
#include "server/worker.h"

enum { QUEUE_SIZE_MAX = 1 << 20 };

struct broadcast {
    struct mail mail;
    enum packet_type type;
    size_t channel_size, size;
    char text[];
};

void broadcasts_init(struct broadcasts *broadcasts)
{
    pthread_mutex_init(&broadcasts->lock, NULL);
    pthread_cond_init(&broadcasts->has_room, NULL);
}

void broadcasts_close(struct broadcasts *broadcasts)
{
    pthread_mutex_lock(&broadcasts->lock);
    broadcasts->is_closed = true;
    pthread_cond_broadcast(&broadcasts->has_room);
    pthread_mutex_unlock(&broadcasts->lock);
}

static void enqueue(struct mail *mail)
{
    struct control *control = mail->to->node->cluster.control;
    struct broadcasts *broadcasts = &control->broadcasts;

    pthread_mutex_lock(&broadcasts->lock);
    while (broadcasts->size > QUEUE_SIZE_MAX && !broadcasts->is_closed)
        pthread_cond_wait(&broadcasts->has_room, &broadcasts->lock);
    bool was_empty = !broadcasts->size;
    broadcasts->size += PACKET_HEADER_SIZE + CONTAINER_OF(mail, struct broadcast, mail)->size;
    mail_list_append(&broadcasts->queue, mail);
    pthread_mutex_unlock(&broadcasts->lock);
    if (was_empty) control_wake(control);
}

void broadcast_send(const struct call *call, enum topic_kind kind, struct bytes channel, struct bytes payload)
{
    size_t size = channel.size + payload.size;

    if (!call->node->cluster.peer_count || !call->client || call->flags & CALL_REPLAYED) return;
    if (size > PACKET_SIZE_MAX - 2 * PACKET_HEADER_SIZE) {
        log_line(LOG_WARNING, "A message of %zu bytes is too long for the bus, and reaches only this node", size);
        return;
    }
    /* By way of the client's own worker, which keeps its messages in order whichever worker ran them. */
    struct broadcast *broadcast = mem_alloc(sizeof *broadcast + size);
    *broadcast = (struct broadcast){{.to = call->client->worker, .deliver = enqueue},
                                    kind == SHARD_CHANNEL ? PACKET_PUBLISH_SHARD : PACKET_PUBLISH,
                                    channel.size,
                                    size};
    bytes_copy(bytes_copy(broadcast->text, channel), payload);
    worker_send(call->worker, &broadcast->mail);
}

void broadcasts_pass_on(struct broadcasts *broadcasts, struct agent *agent)
{
    struct mail_list taken = {0};

    pthread_mutex_lock(&broadcasts->lock);
    mail_list_take(&taken, &broadcasts->queue);
    broadcasts->size = 0;
    pthread_cond_broadcast(&broadcasts->has_room);
    pthread_mutex_unlock(&broadcasts->lock);

    for (struct mail *mail; (mail = mail_list_pop(&taken)); mem_free(mail)) {
        const struct broadcast *broadcast = CONTAINER_OF(mail, struct broadcast, mail);
        struct bytes text = {broadcast->text, broadcast->size};

        agent_publish(agent, broadcast->type, bytes_slice(text, 0, broadcast->channel_size),
                      bytes_slice(text, broadcast->channel_size, text.size));
    }
}

void broadcast_receive(struct node *node, const struct packet *packet)
{
    pubsub_deliver(node, packet->header.type == PACKET_PUBLISH ? CHANNEL : SHARD_CHANNEL, packet->channel,
                   packet->payload);
}
