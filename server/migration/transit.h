/* transit.h: what an atomic migration means for the rest of the node. It follows from a note, so it holds on replicas
 * and after a restart too.
 *
 * Thread: all of this needs every shard in hand. */
#pragma once

#include "server/commands/call.h"
#include "slots/slot_set.h"
#include "slots/topology.h"
#include "slots/transfer.h"

#define TRANSIT_NOTE "transfer"

/* A transfer as it is stored. */
struct transit {
    enum transfer_stage stage; /* TRANSFER_OVER if there is none. */
    struct node_id id, peer;
    struct slot_set slots;
};

void transit_store(struct call *call, const struct transit *transit);
void transit_follow_note(const struct call *call);

/* Works out which slots are hidden and which are fenced. Call it when the routes have changed. */
void transit_review(struct node *node);

/* Calls off a transfer that is not bound yet. The reason must be a constant. */
void transit_spoil(struct node *node, const char *reason);

/* Needs only the agent. The primary that speaks for a peer's shard now, or NULL if that shard is gone. */
struct member *transit_partner(const struct topology *topology, const struct node_id *peer);
