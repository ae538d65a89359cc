/* broadcast.h: carries PUBLISH and SPUBLISH to the other nodes, and theirs to this one's subscribers.
 *
 * Thread: workers fill the queue and the control thread empties it. A worker waits while it is full, so that publishers
 *         cannot outrun the bus. */
#pragma once

#include <pthread.h>

#include "server/front/client.h"
#include "server/mail.h"
#include "slots/agent/agent.h"

struct broadcasts {
    pthread_mutex_t lock;
    pthread_cond_t has_room;
    struct mail_list queue;
    size_t size;
    bool is_closed;
};

void broadcasts_init(struct broadcasts *broadcasts);
/* Nobody will empty the queue any more, so nobody is to wait for that. */
void broadcasts_close(struct broadcasts *broadcasts);

/* For code that holds a shard. The message leaves once the changes made so far are published. */
void broadcast_send(const struct call *call, enum topic_kind kind, struct bytes channel, struct bytes payload);

/* For the control thread. */
void broadcasts_pass_on(struct broadcasts *broadcasts, struct agent *agent);
void broadcast_receive(struct node *node, const struct packet *packet);
