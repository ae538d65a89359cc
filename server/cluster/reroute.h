/* reroute.h: brings the shards into line with the agent.
 *
 * Thread: see each function. The job and its state belong to worker 0. */
#pragma once

#include "server/shard/job.h"

struct rerouting {
    _Atomic bool is_asked; /* The job is on its way, and has not looked at the agent yet. */
    struct job job;
    bool has_swept;  /* Since the node loaded its data, or last was a replica. */
    bool must_flush; /* It was reset as a replica, and its primary's stream may not have stopped yet. */
};

/* For the start, before any client comes. */
void reroute_at_start(struct node *node);

/* Needs every shard in hand, and the control's lock. */
void reroute_now(const struct call *call);

/* For a replica that has been reset, with the same in hand. */
void reroute_drop_copy(const struct call *call);

/* Any thread. Has that done in a node-wide job, and does not wait for it. */
void reroute_soon(struct node *node);
