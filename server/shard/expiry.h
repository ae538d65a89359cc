/* expiry.h: removes what has passed its deadline: when a command looks at it, and otherwise in short slices.
 *
 * Thread: whoever holds the shard. */
#pragma once

#include "server/commands/call.h"
#include "server/shard/keyspace.h"

/* Deletes the key if it has expired, or else at most `part_limit` expired parts. Returns the entry, if any is left.
 * A passive node only hides them from a command that does not write. */
struct entry *expiry_apply(const struct call *call, struct entry *entry, size_t part_limit);

/* Deletes a key of the call's slot to make room, in the way that an expired one goes. */
void expiry_evict(struct call *call, struct entry *entry);

/* The same for a key whose slot has gone to another node. */
void expiry_discard(struct call *call, struct entry *entry);

/* Makes sure that the shard is visited when the keyspace's first timer falls due. */
void expiry_expect(struct shard *shard, const struct keyspace *keyspace);

/* Works through the timers that are due, for a fraction of a millisecond at most. */
void expiry_run_slice(struct call *call);

/* Makes the node passive while it loads, follows a primary or is paused, and else not. Needs every shard in hand. */
void expiry_review(const struct call *call);
