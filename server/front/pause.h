/* pause.h: makes writes, or all commands, wait in their connections' input. Meanwhile nothing expires or is evicted.
 * The pause for a migration concerns only its slots, and stops only their eviction.
 *
 * Thread: any. */
#pragma once

#include "server/commands/command.h"
#include "server/node.h"

#define PAUSE_ENDLESS INT64_MAX
#define BARS_OF_PAUSES (BAR_PAUSED | BAR_SLOTS_PAUSED)

struct client;
struct connection;

/* Each purpose has a pause of its own, which the others neither end nor shorten. */
enum pause_purpose { PAUSE_BY_CLIENT, PAUSE_FOR_FAILOVER, PAUSE_FOR_PROMOTION, PAUSE_FOR_MIGRATION, PAUSE_PURPOSES };

struct pause_terms {
    int64_t until_us; /* On the steady clock. */
    bool stops_reads;
};

struct pause *pause_create(void);

/* Only ever makes the purpose's pause longer or stricter. A `client` has been suspended, and gets OK when the pause has
 * settled. */
void pause_begin(struct node *node, enum pause_purpose purpose, struct pause_terms terms, struct client *client);
void pause_end(struct node *node, enum pause_purpose purpose);

/* Begins the pause for a migration, with every shard in hand. The second is for whoever holds a shard. */
void pause_begin_for_slots(struct node *node, const struct slot_set *slots);
bool pause_covers_key(const struct node *node, struct bytes key);

/* For the whole node. */
static inline bool pause_is_on(const struct node *node) { return node->write_bars & BAR_PAUSED; }

/* Whether the writes that were under way have finished too, so that the replication offset stands still. Replication's
 * observer is told when this becomes true. */
bool pause_is_settled(struct node *node);

/* Ends the pauses whose time is up. Returns when the next one's is. */
int64_t pause_keep_time(struct node *node);

/* For the connection's thread. If the command has to wait, suspends the client until then. */
bool pause_detains(struct connection *connection, const struct request *request, struct route route);
/* For a connection that is closing. */
void pause_forget(struct connection *connection);

int64_t pause_detained_count(const struct node *node);
