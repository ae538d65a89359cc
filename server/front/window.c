#include "server/front/window.h"

#include "server/access/guard.h"
#include "server/front/connection.h"
#include "server/messaging/post.h"
#include "server/shard/eviction.h"
#include "server/shard/execute.h"
#include "server/worker.h"

enum { REQUESTS_AT_FIRST = 64, REQUESTS_MAX = 1024, REPLY_BYTES_WANTED = 1 << 20 };

/* The replies made on the spot up to `local_end`, then those of one batch up to `last_op`. */
struct step {
    struct step *next;
    size_t local_end;
    struct batch *batch;
    struct op *last_op;
};

struct window_job {
    struct job job;
    struct batch batch;
};

struct output *window_local_output(struct connection *connection)
{
    return connection->window.first || connection->is_muted ? &connection->window.local : &connection->wire.output;
}

struct call window_local_call(struct connection *connection, const struct request *request)
{
    struct client *client = &connection->client;
    struct worker *worker = client->worker;

    return (struct call){
        .command = request->command,
        .argv = request->argv,
        .argc = request->argc,
        .flags = client->call_flags,
        .reply = {.output = window_local_output(connection), .version = client->version},
        .now_unix_ms = worker->front.now_unix_ms,
        .node = worker->node,
        .settings = worker->node->settings,
        .worker = worker,
        .client = client,
        .database_index = client->database_index,
    };
}

void window_seal_if_full(struct connection *connection)
{
    connection->window.is_sealed |= output_size(window_local_output(connection)) > REPLY_BYTES_WANTED;
}

unsigned window_limit(const struct window *window)
{
    return window->request_limit ? window->request_limit : REQUESTS_AT_FIRST;
}

static void add_step(struct window *window, struct batch *batch)
{
    struct step *step = arena_alloc(&window->arena, sizeof *step);

    *step = (struct step){.batch = batch, .local_end = window->local.buffer.size};
    *(window->last ? &window->last->next : &window->first) = step;
    window->last = step;
}

void window_hold(struct connection *connection) { connection->window.pending++; }

void window_release(struct connection *connection)
{
    if (--connection->window.pending == 0) connection_complete(connection);
}

static void on_batch_back(struct mail *mail) { window_release(connection_of(batch_of(mail)->client)); }

static void start_batch(struct connection *connection, struct batch *batch)
{
    *batch = (struct batch){
        .mail = {.to = connection->client.worker, .deliver = on_batch_back, .answers = &connection->client},
        .client = &connection->client,
        .long_argument = connection->window.long_argument};
    connection->window.pending++;
}

static inline struct op *add_op(struct connection *connection, struct batch *batch, enum op_kind kind, int slot)
{
    struct window *window = &connection->window;
    struct op *op = arena_alloc(&window->arena, sizeof *op);

    *op = (struct op){
        .slot = (uint16_t)slot,
        .database_index = (uint16_t)connection->client.database_index,
        .kind = (uint8_t)kind,
        .version = (uint8_t)connection->client.version,
        .call_flags = (uint16_t)connection->client.call_flags,
    };
    *(batch->last ? &batch->last->next : &batch->first) = op;
    batch->last = op;
    batch->op_count++;
    if (!window->last || window->last->batch != batch || window->last->local_end != window->local.buffer.size)
        add_step(window, batch);
    window->last->last_op = op;
    return op;
}

/* Work without keys stays on the shard that the window used last, or else goes to the worker's own. */
static int any_slot(const struct connection *connection)
{
    const struct worker *worker = connection->client.worker;

    if (connection->window.is_pinned) return connection->window.pinned_slot;
    if (connection->window.last) return connection->window.last->last_op->slot;
    return worker->node->is_clustered ? (int)worker->index : 0;
}

bool window_admits(struct connection *connection, int slot, bool may_send_messages)
{
    const struct node *node = node_of(connection);
    struct window *window = &connection->window;

    if (window->is_pinned && window->first)
        return slot == NO_SLOT || node_shard_of(node, slot) == node_shard_of(node, window->pinned_slot);
    window->pinned_slot = slot == NO_SLOT ? any_slot(connection) : slot;
    window->is_pinned = may_send_messages;
    return true;
}

struct op *window_add(struct connection *connection, enum op_kind kind, int slot)
{
    struct worker *worker = connection->client.worker;
    struct front *front = &worker->front;

    if (slot == NO_SLOT) slot = any_slot(connection);
    unsigned shard = shard_map_owner(&worker->node->map, slot);
    if (!(connection->window.shards >> shard & 1)) {
        struct batch *batch = arena_alloc(&connection->window.arena, sizeof *batch);
        start_batch(connection, batch);
        mail_list_append(&front->batches[shard], &batch->mail);
        front->has_window_across_shards |= connection->window.shards != 0;
        connection->window.shards |= 1ULL << shard;
        front->shards |= 1ULL << shard;
    }
    front->op_counts[shard]++;
    return add_op(connection, batch_of(front->batches[shard].last), kind, slot);
}

/* A job that had to step back may have been overtaken by a change to its user. */
static const char *job_denial(const struct call *base, const struct batch *batch)
{
    struct call call = call_child(base, batch->first->first.request);

    call.client = batch->client;
    return batch->first->kind == OP_COMMAND ? guard_refusal(&call, AFTER_WAITING, call.command) : NULL;
}

static void run_job(struct job *job, struct call *call)
{
    struct batch *batch = &CONTAINER_OF(job, struct window_job, job)->batch;
    const char *denial = job_denial(call, batch);

    call_move_to_slot(call, batch->first->slot);
    if (denial)
        op_refuse(call, batch, batch->first, denial);
    else
        op_run(call, batch, batch->first);
    post_replies(&call->worker->batch_outbox, batch);
    eviction_run_slice(call);
}

static void refuse_job(struct job *job, const char *error)
{
    struct batch *batch = &CONTAINER_OF(job, struct window_job, job)->batch;
    struct worker *worker = batch->mail.to;
    struct op *op = batch->first;
    struct call base = call_on_shard(node_shard_of(worker->node, op->slot), worker);
    struct watcher *watcher = op->watcher;

    /* No shard is in hand, so a transaction's watches are let go of by an operation of their own. */
    op->watcher = NULL;
    if (watcher) window_add(connection_of(batch->client), OP_UNWATCH, op->slot)->watcher = watcher;
    op_refuse(&base, batch, op, error);
    mail_post(&batch->mail);
}

struct op *window_add_job(struct connection *connection, enum op_kind kind, int slot)
{
    struct window *window = &connection->window;
    struct window_job *wrapper = arena_alloc(&window->arena, sizeof *wrapper);

    ASSERT(!window->first);
    start_batch(connection, &wrapper->batch);
    wrapper->job = (struct job){.run = run_job, .refuse = refuse_job};
    window->is_sealed = true;
    job_submit(connection->client.worker, &wrapper->job);
    return add_op(connection, &wrapper->batch, kind, slot == NO_SLOT ? 0 : slot);
}

static void adapt_limit(struct window *window, size_t reply_bytes)
{
    size_t limit = window_limit(window);

    if (reply_bytes > REPLY_BYTES_WANTED)
        limit = window->request_count * (size_t)REPLY_BYTES_WANTED / reply_bytes;
    else if (window->request_count >= limit && reply_bytes < REPLY_BYTES_WANTED / 2)
        limit *= 2;
    limit = MIN(limit, REQUESTS_MAX);
    window->request_limit = (unsigned)MAX(limit, 1);
}

bool window_merge(struct connection *connection)
{
    struct window *window = &connection->window;
    struct output dropped = {0}, *output = connection->is_muted ? &dropped : &connection->wire.output;
    struct output_cursor local_merged = {0};
    size_t size_before = output_size(output);
    bool is_blocked = window->last && window->last->batch->left_client_blocked;

    if (is_blocked) connection->blocked_slot = window->last->last_op->slot;
    for (const struct step *step = window->first; step; step = step->next) {
        struct batch *batch = step->batch;
        bool ends_batch = step->last_op == batch->last;

        if (step->local_end > local_merged.offset)
            output_append_part(output, &window->local, &local_merged, step->local_end);
        if (ends_batch && !batch->merged.offset) {
            output_take(output, &batch->output);
            continue;
        }
        output_append_part(output, &batch->output, &batch->merged, step->last_op->reply_end);
        if (ends_batch) output_free(&batch->output);
    }
    if (window->local.buffer.size) output_append_part(output, &window->local, &local_merged, window->local.buffer.size);
    adapt_limit(window, output_size(output) - size_before);
    if (UNLIKELY(connection->is_muted)) output_free(&dropped);
    return is_blocked;
}

void window_reset(struct window *window)
{
    arena_free(&window->arena);
    if (window->local.buffer.data) output_free(&window->local);
    *window = (struct window){.request_limit = window->request_limit};
}
