/* control.h: the node's agent, and the thread that connects it to the bus, the disk and the clock. That thread runs no
 * command and never waits for a shard, so a busy script does not make the node look dead.
 *
 * Thread:    `lock` guards the agent. A holder of shards may take it, but no holder of it may wait for a shard.
 * Invariant: whenever the lock is free, nodes.conf has all that the agent has asked to save. */
#pragma once

#include "server/cluster/broadcast.h"
#include "server/cluster/bus.h"
#include "server/cluster/libraries.h"
#include "server/cluster/reroute.h"
#include "server/cluster/roles.h"
#include "server/cluster/sweep.h"
#include "server/node.h"

struct control {
    struct node *node;
    pthread_mutex_t lock;
    struct agent agent;
    struct bus bus;
    int64_t clock_offset_ms;
    char hostname[NAME_SIZE], name[NAME_SIZE];
    char isolation[256]; /* Why a lone node cannot meet others, or empty. */
    int bus_port;
    bool had_own_data; /* At the control thread's last turn. */
    bool may_save, has_file, is_stopped;
    unsigned meetings_weighed; /* Packets that wait for a node-wide job. */

    struct roles roles;
    struct broadcasts broadcasts;
    struct library_gossip library_gossip;
    struct rerouting rerouting;
    struct sweep sweeps[];
};

/* Whether the keys are the node's to change: it is neither loading them nor still a replica. */
static inline bool node_has_own_data(const struct node *node)
{
    return !node->is_loading && !(node->write_bars & BAR_REPLICA);
}

/* For reading the agent, or for sending through it; then wake the control thread. */
struct agent *control_lock(struct node *node);
void control_unlock(struct node *node);
static inline void control_wake(struct control *control) { bus_wake(&control->bus); }

/* For giving orders, with every shard in hand. When the second returns, the disk and the shards have the outcome. */
struct agent *control_begin_orders(const struct call *call);
void control_end_orders(const struct call *call);

/* The rest needs the lock. */

int64_t control_now_ms(const struct control *control);

/* Writes nodes.conf if the agent has asked for that. A node with peers cannot go on without it. */
void control_save(struct control *control);
/* Returns false with errno set. */
bool control_write_file(struct control *control);

void *control_run(void *argument);
