/* slot_usage.h: the time and traffic that each slot has cost, while cluster-slot-stats-enabled is on.
 *
 * Thread: a slot's figures belong to whoever holds its shard. */
#pragma once

#include "server/commands/call.h"

struct slot_usage {
    int64_t cpu_ns, input_bytes, output_bytes;
};

/* Charges a finished call to its slot, if it has keys. */
void slot_usage_add(const struct call *call, int64_t ns, size_t reply_bytes);

/* These need every shard in hand. */
void slot_usage_keep(struct node *node, bool is_wanted);
void slot_usage_reset(struct node *node);
/* NULL while none is kept. */
struct slot_usage *slot_usage_of(const struct node *node, int slot);
