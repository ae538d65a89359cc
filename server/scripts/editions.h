/* editions.h: the editions of the node's function libraries, deleted ones too. They are kept as notes, and only while
 * the node has peers.
 *
 * Thread: reading needs every shard in hand, or editions_lock. */
#pragma once

#include "server/commands/call.h"
#include "slots/edition.h"

struct publication {
    struct bytes name;
    struct edition edition;
    struct bytes source;
};

void editions_lock(struct node *node);
void editions_unlock(struct node *node);

struct publication editions_find(const struct node *node, struct bytes name, bool owns_slots);
/* Returns an array of struct publication, whose texts are borrowed. */
struct buffer editions_list(const struct node *node, bool owns_slots);

/* The rest needs every shard. */

/* Whether a change by this call is one for the cluster. */
bool editions_apply(const struct call *call);

/* Gives new editions to the libraries that the latest change has touched. Its own effect must have been stated. */
void editions_advance(struct call *call);

/* For a library that is not there. Returns false unless that is because it has been deleted. */
bool editions_delete_again(struct call *call, struct bytes name);

void editions_write(struct call *call, struct bytes name, struct edition edition);

/* For a node that has left its cluster, so that it deletes nothing in the next one. */
void editions_forget(struct call *call);
