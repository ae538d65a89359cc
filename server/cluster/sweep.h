/* sweep.h: deletes the keys of slots that have gone to another node, in slices between commands. Each deletion is an
 * effect, so the log and the replicas follow.
 *
 * Thread: both functions need every shard in hand. */
#pragma once

#include "server/commands/call.h"
#include "slots/slot_set.h"

/* One for each shard, and its holder's. */
struct sweep {
    struct slot_set slots;
    bool is_under_way;
};

void sweep_begin(const struct call *call, const struct slot_set *slots);

/* Finishes at once with any slot that the routes have brought back. On a replica, gives up instead. */
void sweep_follow_routes(const struct call *call, bool is_replica);
