#include "server/front/registry.h"

#include "server/front/client.h"
#include "server/mail.h"

void registry_init(struct registry *registry) { pthread_mutex_init(&registry->lock, NULL); }

void registry_add(struct registry *registry, struct client *client, struct mail *arrival)
{
    pthread_mutex_lock(&registry->lock);
    client->id = ++registry->last_id;
    chain_append(&registry->clients, &client->registered);
    registry->count++;
    if (arrival) mail_post(arrival);
    pthread_mutex_unlock(&registry->lock);
}

void registry_remove(struct registry *registry, struct client *client)
{
    pthread_mutex_lock(&registry->lock);
    chain_remove(&registry->clients, &client->registered);
    registry->count--;
    pthread_mutex_unlock(&registry->lock);
}

struct client *registry_find(struct registry *registry, uint64_t id)
{
    struct client *found = NULL;

    pthread_mutex_lock(&registry->lock);
    for (struct link *link = registry->clients.last; link && !found; link = link->previous) {
        struct client *client = CONTAINER_OF(link, struct client, registered);
        if (client->id == id) found = client_retain(client);
    }
    pthread_mutex_unlock(&registry->lock);
    return found;
}
