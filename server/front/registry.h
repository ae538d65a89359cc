/* registry.h: all clients of the node, oldest first, for commands such as CLIENT LIST.
 *
 * Thread: any, holding `lock`. A registered client stays alive while the lock is held. */
#pragma once

#include <pthread.h>

#include "net/chain.h"

struct client;
struct mail;

struct registry {
    pthread_mutex_t lock;
    struct chain clients;
    uint64_t last_id;
    _Atomic int64_t count, rejected_count;
    _Atomic int64_t charges; /* See budget.h. */
};

void registry_init(struct registry *registry);

/* The rest take the lock themselves. */

/* Gives the client its id, and posts `arrival` before anyone else can find the client and write to it. */
void registry_add(struct registry *registry, struct client *client, struct mail *arrival);
void registry_remove(struct registry *registry, struct client *client);
/* Returns a share of the client, or NULL. */
struct client *registry_find(struct registry *registry, uint64_t id);
