/* roles.h: what the agent and replication tell each other.
 *
 * Thread: a holder of the control's lock. */
#pragma once

#include <stdatomic.h>

#include "net/buffer.h"
#include "server/replication/replication.h"

struct control;

/* What replication has last been told. */
struct roles {
    bool is_member, is_following, holds_all;
    bool has_slots; /* By the routes that are in force. */
    struct peer primary;
    struct buffer awaited; /* Of struct peer. */

    /* Any thread. */
    _Atomic bool is_pausing;
    _Atomic bool has_news;
};

void roles_start(struct control *control);

/* Fills in the agent's readings and feeds. */
void roles_read(struct control *control);

/* Acts on what the agent has decided and saved. What would hurt clients under the old routes waits for the next. */
void roles_apply(struct control *control);
void roles_apply_with_routes(struct control *control);

/* Has the primary named to replication again with the next routes, which revives a link that has stopped on a fault. */
static inline void roles_follow_anew(struct roles *roles) { roles->primary = (struct peer){0}; }

/* Whether the node follows a primary by REPLICAOF, and so cannot be in a cluster of several. */
#define PLAIN_REPLICA_REMEDY "this node is a replica by REPLICAOF. Send it REPLICAOF NO ONE first"
bool roles_is_plain_replica(const struct control *control);
