#include "server/shard/shard.h"

#include "net/clock.h"
#include "net/memory.h"
#include "net/thread.h"
#include "server/admin/lap.h"
#include "server/admin/spikes.h"
#include "server/messaging/post.h"
#include "server/node.h"
#include "server/shard/batch.h"
#include "server/shard/errand.h"
#include "server/shard/execute.h"
#include "server/shard/expiry.h"
#include "server/shard/prefetch.h"
#include "server/worker.h"

/* Up to this many operations cost less to run than to hand over, with their requests and replies, to another core. */
enum { BORROW_OPS = 512 };

enum { USUAL_REPLY_BYTES = 48 };

struct shard *shard_create(struct node *node, unsigned index)
{
    struct shard *shard = mem_zalloc_isolated(sizeof *shard);

    mutex_init_spinning(&shard->lock);
    shard->node = node;
    shard->index = index;
    shard->due_unix_ms = shard->expiry_due_unix_ms = shard->eviction.due_unix_ms = NO_DEADLINE;
    shard->databases = mem_zalloc_isolated((size_t)node->database_count * sizeof *shard->databases);
    for (int i = 0; i < node->database_count; i++)
        keyspace_init(&shard->databases[i].keyspace, node->map, node->is_clustered ? SLOT_COUNT : 1);
    waiters_init(&shard->waiters);
    pacing_init(&shard->pacing);
    return shard;
}

void shard_destroy(struct shard *shard)
{
    for (int i = 0; i < shard->node->database_count; i++) keyspace_free(&shard->databases[i].keyspace);
    mem_free(shard->databases);
    mem_free(shard);
}

void shards_hand_over(struct node *node, uint64_t shards, struct mail_list *lists)
{
    FOR_EACH_BIT(i, shards) pthread_mutex_lock(&node->shards[i]->lock);
    FOR_EACH_BIT(i, shards) {
        mail_list_take(&node->shards[i]->inbox, &lists[i]);
        pthread_mutex_unlock(&node->shards[i]->lock);
    }
}

void shard_hand_over(struct shard *shard, struct mail *batch)
{
    struct mail_list lists[THREADS_MAX];

    lists[shard->index] = (struct mail_list){0};
    mail_list_append(&lists[shard->index], batch);
    shards_hand_over(shard->node, 1ULL << shard->index, lists);
}

bool shard_suits(struct shard *shard, const struct worker *worker, size_t op_count)
{
    struct worker *home = shard->node->workers[shard->index];

    if (home == worker || op_count <= BORROW_OPS) return true;
    worker_ask_visits(home, 1ULL << shard->index);
    return false;
}

void shard_take_inbox(struct shard *shard)
{
    pthread_mutex_lock(&shard->lock);
    mail_list_take(&shard->backlog, &shard->inbox);
    pthread_mutex_unlock(&shard->lock);
}

static bool claim(struct shard *shard)
{
    pthread_mutex_lock(&shard->lock);
    bool is_free = !shard->is_held;
    if (is_free) {
        shard->is_held = true;
        mail_list_take(&shard->backlog, &shard->inbox);
    } else if (shard->due_unix_ms != NO_DEADLINE && shard->due_unix_ms <= clock_unix_ms()) {
        shard->due_unix_ms = NO_DEADLINE; /* The home worker may sleep: letting go sets this anew. */
    }
    pthread_mutex_unlock(&shard->lock);
    return is_free;
}

static int64_t chores_due_unix_ms(const struct shard *shard)
{
    int64_t for_keys_unix_ms = MIN(shard->expiry_due_unix_ms, shard->eviction.due_unix_ms);
    int64_t for_turns_unix_ms = pacing_due_unix_ms(&shard->pacing);
    int64_t for_clients_unix_ms = MIN(timers_next_due(&shard->waiters.timeouts), for_turns_unix_ms);

    return MIN(for_keys_unix_ms, for_clients_unix_ms);
}

/* A home worker that is awake comes by soon, and takes the work off one that only borrowed the shard. */
static struct worker *next_holder(const struct shard *shard, struct worker *worker)
{
    struct worker *home = shard->node->workers[shard->index];
    return atomic_load_explicit(&home->is_asleep, memory_order_relaxed) ? worker : home;
}

void shard_release(struct shard *shard, struct worker *worker)
{
    int64_t due_unix_ms = chores_due_unix_ms(shard), held_us = clock_steady_us() - shard->held_since_us;

    if (held_us > counter_get(&shard->longest_hold_us)) counter_set(&shard->longest_hold_us, held_us);

    pthread_mutex_lock(&shard->lock);
    bool has_more = shard->inbox.first || shard->backlog.first, is_due_sooner = due_unix_ms < shard->due_unix_ms;
    if (eviction_has_paused(&shard->eviction)) has_more = false;
    if (due_unix_ms != shard->due_unix_ms) shard->due_unix_ms = due_unix_ms;
    shard->is_held = false;
    pthread_mutex_unlock(&shard->lock);

    if (is_due_sooner) worker_wake(shard->node->workers[shard->index]);
    if (has_more) worker_ask_visits(next_holder(shard, worker), 1ULL << shard->index);
}

static void end_chore(const struct call *call, enum spike_kind kind)
{
    int64_t start_ns = call->worker->stopwatch.mark_ns;

    laps_resume(call->worker);
    spike_note(call->node, kind, (call->worker->stopwatch.mark_ns - start_ns) / 1000);
}

static void run_chores(struct call *call)
{
    const struct eviction *eviction = &call->shard->eviction;

    if (chores_due_unix_ms(call->shard) > call->now_unix_ms && !eviction->is_asked) return;
    waiters_time_out(call);
    pacing_serve(call);
    if (call->shard->expiry_due_unix_ms <= call->now_unix_ms) expiry_run_slice(call);
    end_chore(call, SPIKE_EXPIRY);
    if (eviction->due_unix_ms <= call->now_unix_ms || eviction->is_asked) eviction_run_slice(call);
    end_chore(call, SPIKE_EVICTION);
    worker_finish_batch(call->worker);
}

static void run_errand(const struct call *base, struct batch *batch)
{
    struct call call = call_on_shard(base->shard, base->worker);
    batch->run(batch, &call);
    laps_resume(base->worker);
}

/* NULL if there is none, or if eviction has to catch up first. The server's own work neither waits nor evicts. */
static struct batch *next_batch(const struct call *base, const struct batch *previous)
{
    struct mail_list *backlog = &base->shard->backlog;

    if (UNLIKELY(base->settings->maxmemory)) {
        if (backlog->first && batch_of(backlog->first)->client) {
            if (eviction_holds_back(base)) return NULL;
        } else if (previous && previous->client) {
            eviction_run_slice(base);
        }
        laps_resume(base->worker);
    }
    return batch_of(mail_list_pop(backlog));
}

/* Runs batches up to the first job's place, and returns that, if there is one. */
static struct batch *run_backlog(struct call *base)
{
    struct shard *shard = base->shard;
    struct worker *worker = base->worker;
    size_t prefetched = 0;
    struct batch *batch = NULL;

    while ((batch = next_batch(base, batch)) && !batch->job) {
        if (UNLIKELY(batch->run)) run_errand(base, batch);
        if (batch->op_count > 1) buffer_reserve(&batch->output.buffer, batch->op_count * USUAL_REPLY_BYTES);
        for (struct op *op = batch->first; op; op = op->next, prefetched--) {
            if (!prefetched) prefetched = prefetch_ahead(shard, op, shard->backlog.first);
            op_run(base, batch, op);
        }
        counter_add(&shard->op_count, (int64_t)batch->op_count);
        if (UNLIKELY(batch->run) && errand_finish_early(batch, worker))
            batch = NULL;
        else
            post_replies(&worker->batch_outbox, batch);
        worker_finish_batch(worker);
    }
    return batch;
}

void shard_visit(struct shard *shard, struct worker *worker)
{
    if (!claim(shard)) return;
    laps_resume(worker);
    shard->held_since_us = worker->stopwatch.mark_ns / 1000;

    struct call base = call_on_shard(shard, worker), chores = base;
    run_chores(&chores);
    struct batch *job_place = run_backlog(&base);
    worker_publish(worker);
    if (job_place)
        job_park(job_place);
    else
        shard_release(shard, worker);
}
