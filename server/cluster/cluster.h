/* cluster.h: the node's place in its cluster, as the rest of the server sees it.
 *
 * Thread: any reads `served`. It and the routes change with every shard in hand, so never during a command. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "slots/slot_set.h"

struct call;
struct node;

struct cluster {
    /* Slots whose commands need no further thought: the node owns them, they are not moving, and the cluster is up. */
    _Atomic uint64_t served[SLOT_WORDS];
    _Atomic size_t peer_count;

    /* See migration/transit.h. Both sets change with every shard in hand, and the second under `routes_lock`. */
    bool hides_keys;
    struct slot_set
        hidden; /* Their keys are on the way in or out. They are not listed, and neither expire nor are evicted. */
    struct slot_set fenced; /* Owned, but perhaps taken over by now. */

    struct routes *routes;
    pthread_mutex_t routes_lock; /* For a reader that holds no shard. */
    struct control *control;     /* These three are NULL without clustering. */
    struct mover *mover;
    struct notes *notes;
};

/* Serves every slot, until cluster_open says otherwise. */
void cluster_init(struct cluster *cluster);

/* Reads nodes.conf and opens the bus port, before any client comes. Ends the process if the node needs them in vain. */
void cluster_open(struct node *node);
/* Starts the control thread, after replication_start. Until then no file is written, so a failed start leaves none. */
void cluster_start(struct node *node);
/* The node falls silent on the bus. */
void cluster_stop(struct node *node);

/* After CONFIG SET. */
void cluster_follow_settings(struct call *call);

static inline bool cluster_serves(const struct cluster *cluster, int slot)
{
    return atomic_load_explicit(&cluster->served[(unsigned)slot / 64], memory_order_relaxed) >> (unsigned)slot % 64 & 1;
}

/* For whoever holds a shard. */
static inline bool cluster_hides(const struct cluster *cluster, int slot)
{
    return UNLIKELY(cluster->hides_keys) && slot_set_has(&cluster->hidden, slot);
}

static inline bool cluster_hides_key(const struct cluster *cluster, struct bytes key)
{
    return UNLIKELY(cluster->hides_keys) && slot_set_has(&cluster->hidden, key_slot(key));
}
