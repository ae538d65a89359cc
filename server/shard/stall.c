#include "server/shard/stall.h"

#include "net/clock.h"
#include "net/log.h"
#include "server/messaging/post.h"
#include "server/node.h"
#include "server/shard/batch.h"
#include "server/shard/execute.h"
#include "server/shard/shard.h"
#include "server/worker.h"

void stall_pass_on(struct worker *worker, uint64_t visits)
{
    struct node *node = worker->node;
    uint64_t free_workers = ~node->stalled_workers & UINT64_MAX >> (64 - node->worker_count);

    /* Each stalled worker holds a shard; so if none is free, every shard has a holder who will look at its inbox. */
    FOR_EACH_BIT(i, free_workers ? visits & ~worker->stall.shards : 0)
        worker_ask_visits(node->workers[free_workers >> i & 1 ? i : (uint64_t)__builtin_ctzll(free_workers)],
                          1ULL << i);
}

/* Refuses the batches, and answers the WATCH commands that pacing holds back. */
static void turn_away(struct shard *shard, struct worker *worker, struct mail_list *batches, const char *error)
{
    struct call base = call_on_shard(shard, worker);
    struct mail_list of_script = worker->batch_outbox;

    /* What the script has sent must wait for its end; what this causes need not. */
    worker->batch_outbox = (struct mail_list){0};
    for (struct batch *batch; (batch = batch_of(mail_list_pop(batches)));) {
        for (struct op *op = batch->first; op; op = op->next) op_refuse(&base, batch, op, error);
        worker_send(worker, &batch->mail);
    }
    base.flags |= CALL_REPLAYED; /* Nothing may expire under a running script. */
    pacing_release_all(&base);
    mail_post_all(&worker->batch_outbox);
    worker->batch_outbox = of_script;
}

/* Declines jobs, and refuses batches if there is an error for them. */
static void answer_inbox(struct shard *shard, struct worker *worker, const char *error)
{
    struct mail_list kept = {0}, refused = {0};

    shard_take_inbox(shard);
    for (struct batch *batch; (batch = batch_of(mail_list_pop(&shard->backlog)));) {
        if (batch->job)
            job_decline(batch);
        else
            mail_list_append(error && !batch->run ? &refused : &kept, &batch->mail);
    }
    shard->backlog = kept;
    if (error) turn_away(shard, worker, &refused, error);
}

static void begin(const struct call *call)
{
    struct worker *worker = call->worker;
    struct stall *stall = &worker->stall;

    stall->shards = call->flags & CALL_HOLDS_NODE ? node_all_shards(call->node) : 1ULL << call->shard->index;
    stall->since_us = clock_steady_us();
    call->node->stalled_shards |= stall->shards;
    call->node->stalled_workers |= 1ULL << worker->index;
    worker_publish(worker);
    stall_pass_on(worker, stall->visits_left);
    stall->visits_left = 0;
}

void call_keep_serving(const struct call *call, const char *busy_error)
{
    struct node *node = call->node;
    struct stall *stall = &call->worker->stall;

    if (!stall->shards) begin(call);

    int64_t threshold_ms = call->settings->busy_reply_threshold_ms;
    bool is_busy = threshold_ms && (clock_steady_us() - stall->since_us) / 1000 >= threshold_ms;
    if (is_busy && !(node->busy_shards & stall->shards)) {
        log_line(LOG_WARNING, "A script has run for over %ld ms; commands for its keys now get BUSY", threshold_ms);
        node->busy_error = busy_error;
        node->is_wholly_busy = call->flags & CALL_HOLDS_NODE;
        node->busy_shards |= stall->shards;
    }
    FOR_EACH_BIT(i, stall->shards) answer_inbox(node->shards[i], call->worker, is_busy ? busy_error : NULL);
    worker_serve_connections(call->worker);
}

static bool batch_may_pass(const struct call *call, const struct batch *batch,
                           bool (*may_pass)(const struct call *call, const struct request *request))
{
    for (const struct op *op = batch->first; op; op = op->next)
        if (op->kind != OP_COMMAND || !may_pass(call, &op->first.request)) return false;
    return !batch->run;
}

static void run_out_of_turn(struct shard *shard, struct worker *worker, struct batch *batch)
{
    struct call base = call_on_shard(shard, worker);

    effects_end_unit(&worker->effects);

    struct mail_list of_waiting = worker->batch_outbox;
    bool had_news = worker->effects.has_news;
    worker->batch_outbox = (struct mail_list){0};
    worker->stall.is_letting_pass = true;
    for (struct op *op = batch->first; op; op = op->next) op_run(&base, batch, op);
    worker->stall.is_letting_pass = false;
    post_replies(&worker->batch_outbox, batch);
    worker_finish_batch(worker);
    worker_publish(worker);
    worker->batch_outbox = of_waiting;
    worker->effects.has_news = had_news;
}

void call_let_pass(const struct call *call, bool (*may_pass)(const struct call *call, const struct request *request))
{
    struct shard *shard = call->shard;
    struct mail_list kept = {0};

    if (!call->worker->stall.shards) begin(call);
    FOR_EACH_BIT(i, call->worker->stall.shards) answer_inbox(call->node->shards[i], call->worker, NULL);
    if (!(call->flags & (CALL_IN_TRANSACTION | CALL_IN_SCRIPT))) {
        for (struct batch *batch; (batch = batch_of(mail_list_pop(&shard->backlog)));) {
            if (batch_may_pass(call, batch, may_pass))
                run_out_of_turn(shard, call->worker, batch);
            else
                mail_list_append(&kept, &batch->mail);
        }
        shard->backlog = kept;
    }
    worker_serve_connections(call->worker);
}

void stall_end(struct worker *worker)
{
    struct node *node = worker->node;

    node->busy_shards &= ~worker->stall.shards;
    node->is_wholly_busy = false;
    node->stalled_shards &= ~worker->stall.shards;
    node->stalled_workers &= ~(1ULL << worker->index);
    worker->stall.shards = 0;
}
