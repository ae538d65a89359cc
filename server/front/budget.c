#include "server/front/budget.h"

#include <stdlib.h>

#include "net/log.h"
#include "net/memory.h"
#include "server/front/connection.h"
#include "server/worker.h"

/* Charges are rounded down to this, so that small requests and replies write nothing that threads share. */
enum { CHARGE_STEP = 4096 };

struct candidate {
    struct client *client;
    int64_t memory;
};

static bool is_evictable(const struct client *client)
{
    return !client->shuns_eviction && client->link_class == CLIENT_NORMAL;
}

static int compare_larger_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return (a->memory < b->memory) - (a->memory > b->memory);
}

static void evict(struct worker *worker, struct candidate victim)
{
    log_line(LOG_WARNING, "Closing client %lu, which takes %ld bytes, to keep to maxmemory-clients", victim.client->id,
             victim.memory);
    counter_add(&worker->stats.counts[STAT_EVICTED_CLIENTS], 1);
    victim.client->was_killed = true;
    client_kill(victim.client);
}

/* Adds up anew, because the total of the charges includes clients that have been killed and have yet to close. */
void budget_enforce(struct worker *worker)
{
    struct registry *registry = &worker->node->clients;
    int64_t budget = budget_of(worker->node->settings), total = 0;
    size_t count = 0;

    if (!budget) return;
    pthread_mutex_lock(&registry->lock);
    struct candidate *candidates = mem_alloc((size_t)(registry->count + 1) * sizeof *candidates);
    CHAIN_FOR_EACH(link, &registry->clients) {
        struct client *client = CONTAINER_OF(link, struct client, registered);

        if (client->was_killed || !is_evictable(client)) continue;
        candidates[count] = (struct candidate){client, client_memory(client)};
        total += candidates[count++].memory;
    }
    if (total > budget) qsort(candidates, count, sizeof *candidates, compare_larger_first);
    for (size_t i = 0; i < count && total > budget; total -= candidates[i++].memory) evict(worker, candidates[i]);
    pthread_mutex_unlock(&registry->lock);
    mem_free(candidates);
}

/* Returns the node's total if the charge has grown, and otherwise 0. */
static int64_t set_charge(struct connection *connection, int64_t charge)
{
    int64_t growth = charge - connection->charge;

    if (!growth) return 0;
    connection->charge = charge;
    int64_t total = atomic_fetch_add(&node_of(connection)->clients.charges, growth) + growth;
    return growth > 0 ? total : 0;
}

void budget_charge(struct connection *connection)
{
    struct client *client = &connection->client;
    int64_t budget = budget_of(client->worker->node->settings);
    bool counts = budget && is_evictable(client) && !connection->is_killed;

    if (set_charge(connection, counts ? client_memory(client) / CHARGE_STEP * CHARGE_STEP : 0) > budget)
        budget_enforce(client->worker);
}

void budget_refund(struct connection *connection) { set_charge(connection, 0); }

const char *budget_parse(struct bytes text, int64_t *value)
{
    int64_t percent;

    if (setting_read_bytes(text, value)) return NULL;
    if (!text.size || text.data[text.size - 1] != '%' || !bytes_to_i64(bytes_slice(text, 0, text.size - 1), &percent) ||
        percent < 0)
        return "argument must be a memory or percent value";
    *value = -percent;
    return percent > 100 ? "percentage argument must be less or equal to 100" : NULL;
}

void budget_format(int64_t value, struct buffer *text)
{
    buffer_printf(text, value < 0 ? "%ld%%" : "%ld", labs(value));
}
