/* mover.h: carries out atomic migrations of slots, one at a time, on a thread of its own that starts with the first.
 * slots/transfer.h has the decisions, and docs/resharding.md is the manual. All that two nodes say goes over the bus.
 *
 * Thread: see each function. */
#pragma once

#include "net/chain.h"
#include "server/commands/call.h"
#include "slots/slot_set.h"
#include "slots/transfer.h"

/* A migration as CLUSTER MIGRATION STATUS shows it. */
struct migration {
    struct link link;
    struct node_id id, source, target;
    struct slot_set slots;
    bool is_import, is_bound;
    const char *state;
    char error[256];
    int64_t created_unix_ms, started_unix_ms, ended_unix_ms, paused_ms;
};

struct mover *mover_create(struct node *node);

/* For the control thread. */
void mover_deliver(struct mover *mover, const struct node_id *sender, struct bytes payload);

/* These two need every shard in hand. The first returns false if an import is under way. The second takes NULL for any
 * id, and returns how many it has cancelled. */
bool mover_import(struct mover *mover, const struct migration *wanted);
int mover_cancel(struct mover *mover, const struct bytes *id);

/* Any thread. Shows the latest migrations with that id, or with any, the newest first. Returns their number. */
size_t mover_show(struct mover *mover, const struct bytes *id, struct call *call,
                  void (*show)(struct call *call, const struct migration *migration));
