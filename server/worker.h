/* worker.h: one thread, with its event loop, its share of the connections, and the shard that it is home to.
 *
 * Thread: other threads touch only the atomic fields, and read the statistics. */
#pragma once

#include "net/loop.h"
#include "server/admin/rates.h"
#include "server/admin/stats.h"
#include "server/admin/stopwatch.h"
#include "server/front/front.h"
#include "server/mail.h"
#include "server/persist/journal.h"
#include "server/shard/effects.h"
#include "server/shard/job.h"
#include "server/shard/stall.h"

struct worker {
    struct mail *_Atomic mailbox;
    _Atomic uint64_t visits; /* Shards that this worker has been asked to run. */
    _Atomic bool is_asleep;

    _Alignas(CACHE_LINE) struct node *node;
    unsigned index;
    struct loop *loop;
    enum loop_backend backend;

    _Alignas(CACHE_LINE) struct front front;
    struct jobs jobs;
    struct stall stall;

    /* What the shards in its hands have produced. Nobody may hear of a change before worker_publish. */
    struct effects effects;
    struct outbox outbox;          /* Of batches that are finished. */
    struct mail_list batch_outbox; /* Of the batch under way. */
    bool owes_write;               /* To the journal, before it sleeps. */

    struct stats stats;
    struct stopwatch stopwatch;
    struct rates rates;
};

struct worker *worker_create(struct node *node, unsigned index);
void worker_start(struct worker *worker);

/* Sleeps until there is work, and does it. The worker's thread does nothing else. */
void worker_take_turn(struct worker *worker);

/* Any thread may call these two. */
void worker_wake(struct worker *worker);
void worker_ask_visits(struct worker *worker, uint64_t shards);

/* Sends mail once the changes made so far are published. For code that holds a shard. */
static inline void worker_send(struct worker *worker, struct mail *mail)
{
    mail_list_append(&worker->batch_outbox, mail);
}

/* Ends a batch or a chore: its mail may leave with the next worker_publish. */
static inline void worker_finish_batch(struct worker *worker)
{
    bool awaits_commit = worker->effects.has_news && worker->node->journal->holds_writes;

    mail_list_take(awaits_commit ? &worker->outbox.after_commit : &worker->outbox.after_write, &worker->batch_outbox);
    worker->effects.has_news = false;
}

/* Hands the journal the effects of finished units, and the mail of finished batches. */
void worker_publish(struct worker *worker);

/* One turn of the loop that never waits and runs no shard, for a worker that is inside a long script. */
void worker_serve_connections(struct worker *worker);
