/* errand.h: how a thread that is no worker gets work done on the shards: loading a file, applying a primary's stream,
 * taking a snapshot's cut. An errand takes its place in the inboxes like a client's batch, and is never refused.
 *
 * Thread: any but a worker submits. Errands from one thread run in the order submitted on each shard. */
#pragma once

#include <semaphore.h>

#include "server/shard/batch.h"

/* Bounds how far a thread runs ahead of the shards. */
struct errand_line {
    struct node *node;
    sem_t room;
    unsigned length;
};

struct errand {
    struct batch batch;
    struct errand_line *line;
    /* Runs with the shard in hand, on a call without a client, and should take about a millisecond at most. */
    void (*run)(struct errand *errand, struct call *call);
    /* Runs on some worker, once the log has the changes if there were any. May free the errand. */
    void (*done)(struct errand *errand);
};

/* For the shard, which has just run `batch`. An errand that changed nothing is done at once: the saver must not wait
 * for a log that only the saver can mend. Returns whether that was so; the batch is then gone. */
bool errand_finish_early(struct batch *batch, const struct worker *worker);

void errand_line_init(struct errand_line *line, struct node *node);

/* Whether submitting would have to wait. */
bool errand_line_is_full(struct errand_line *line);

/* Waits for room in the line. The caller has set `run` and `done`. */
void errand_submit(struct errand_line *line, unsigned shard, struct errand *errand);

/* Submits `errands[i]` to each shard i in `shards`, as one step. Work that `is_little` wakes one worker only. */
void errands_submit(struct errand_line *line, uint64_t shards, struct errand **errands, bool is_little);

/* Returns once every errand submitted so far is done. */
void errand_line_drain(struct errand_line *line);

/* Has `run` called with every shard in hand, after the errands submitted so far, and returns once it has been. */
void errand_run_node_wide(struct node *node, void (*run)(struct call *call, void *context), void *context);
