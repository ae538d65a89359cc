#include "server/shard/execute.h"

#include "net/clock.h"
#include "server/access/guard.h"
#include "server/admin/lap.h"
#include "server/admin/txlog.h"
#include "server/cluster/redirect.h"
#include "server/commands/reply.h"
#include "server/front/client.h"
#include "server/messaging/audience.h"
#include "server/messaging/tracking.h"
#include "server/node.h"
#include "server/shard/admission.h"
#include "server/shard/batch.h"
#include "server/shard/conditions.h"
#include "server/shard/savepoint.h"
#include "server/shard/shard.h"
#include "server/shard/watch.h"
#include "server/worker.h"

/* A status, a number or a short value gets through however large the replies before it are. */
enum { REPLY_ALWAYS_ALLOWED = 256 };

struct call call_on_shard(struct shard *shard, struct worker *worker)
{
    return (struct call){
        .now_unix_ms = clock_unix_ms(),
        .node = shard->node,
        .settings = shard->node->settings,
        .worker = worker,
        .shard = shard,
        .database = shard->databases,
        .slot = (int)shard->index,
    };
}

bool call_reaches_all_keys(const struct call *call)
{
    return call->flags & CALL_HOLDS_NODE || !call->node->is_clustered;
}

void call_select(struct call *call, int database_index)
{
    call->database_index = database_index;
    if (call->shard) call->database = &call->shard->databases[database_index];
}

void call_move_to_slot(struct call *call, int slot)
{
    call->slot = call->node->is_clustered ? slot : 0;
    call->shard = node_shard_of(call->node, call->slot);
    call_select(call, call->database_index);
}

static inline void count_call(const struct call *call)
{
    struct counter *counts = call->worker->stats.counts;

    counter_add(&counts[STAT_CALLS + call->command->id], 1);
    if (call->failed) counter_add(&counts[STAT_FAILED_CALLS + call->command->id], 1);
}

void call_count(const struct call *call) { count_call(call); }

void call_count_rejected(const struct call *call)
{
    if (call->command) counter_add(&call->worker->stats.counts[STAT_REJECTED_CALLS + call->command->id], 1);
}

/* A read is noted in its turn among the changes, which would otherwise invalidate it. */
static void track_reads(const struct call *call)
{
    if (!savepoint_is_set())
        tracking_note_reads(call);
    else if (call->command->flags & CMD_READONLY)
        savepoint_put_off(call, call->argv, call->argc, tracking_note_reads);
}

/* What a command pops would be lost with its reply, and cannot be asked for twice. */
static inline size_t reply_limit(const struct call *call, size_t start)
{
    bool pops = call->command->keys.use & KEY_DELETE && !call->command->more_keys.use;
    size_t limit = (size_t)call->settings->reply_buffer_limit;

    return pops || call->flags & CALL_REPLAYED ? 0 : MAX(limit, start + REPLY_ALWAYS_ALLOWED);
}

__attribute__((cold)) static void refuse_reply(struct call *call, size_t start)
{
    output_truncate(call->reply.output, start);
    call->flags |= CALL_REPLY_REFUSED;
    reply_error(call,
                call->command->flags & CMD_READONLY ? ERR_REPLY_LIMIT : ERR_REPLY_LIMIT ", but the command has run");
}

static inline void run_handler(struct call *call)
{
    size_t reply_start = call->reply.output->buffer.size;

    call->reply.limit = reply_limit(call, reply_start);
    call->command->run(call);
    if (resp_is_overfull(&call->reply)) refuse_reply(call, reply_start);
    call->reply.limit = 0;
    if (call->changed && !call->effects_stated) effect_state(call, call->argv, (size_t)call->argc);
    if (UNLIKELY(call->flags & CALL_TRACKED)) track_reads(call);
}

__attribute__((noinline)) static void run_timed(struct call *call)
{
    struct lap lap = lap_begin(call);

    run_handler(call);
    lap_end(call, lap);
}

/* call_run, for the common paths of this file to take in. */
static ALWAYS_INLINE void run_call(struct call *call)
{
    if (LIKELY(lap_skips(call))) {
        run_handler(call);
        lap_check(call);
    } else {
        run_timed(call);
    }
    if (call->blocked) return;
    count_call(call);
    /* A write that changes nothing may be the retry of one that is not committed yet, so its reply waits as well. */
    if (call->command->flags & CMD_WRITE && call->shard && !(call->flags & CALL_REPLAYED))
        call->worker->effects.has_news = true;
}

void call_run(struct call *call) { run_call(call); }

static inline void serve_waiters(const struct call *call)
{
    if (LIKELY(!(call->flags & CALL_HOLDS_NODE))) {
        if (call->shard->waiters.signalled.first) waiters_serve(call);
        return;
    }
    struct call on_each = *call;
    for (unsigned i = 0; i < call->node->map.shard_count; i++) {
        call_move_to_slot(&on_each, (int)i);
        waiters_serve(&on_each);
    }
}

void call_finish_unit(const struct call *call)
{
    effects_end_unit(&call->worker->effects);
    if (UNLIKELY(call->worker->stall.shards)) {
        /* A client that is woken could change the keys of the command that waits, so that one's end sees to it. */
        if (call->worker->stall.is_letting_pass) return;
        stall_end(call->worker);
    }
    serve_waiters(call);
    if (audience_has(call->node, AUDIENCE_PREFIXES)) tracking_end_unit(call);
}

/* Fills the call in place: building it elsewhere and copying it would stall on the fields just written. */
static inline void prepare_call(struct call *call, const struct call *base, struct batch *batch, const struct op *op)
{
    *call = *base;
    call->command = op->first.request.command;
    call->argv = op->first.request.argv;
    call->argc = op->first.request.argc;
    call->long_argument = batch->long_argument;
    call->flags |= op->call_flags;
    call->reply.output = &batch->output;
    call->reply.version = op->version;
    call->client = batch->client;
    call->slot = op->slot;
    call->database_index = op->database_index;
    call->database = &base->shard->databases[op->database_index];
}

/* Returns false if the command answered with an error. */
static inline bool run_queued(struct call *exec, const struct queued *queued)
{
    struct call call = call_child(exec, queued->request);

    /* Making one reply after another only to drop it could hold the shard for minutes. */
    if (UNLIKELY(call.flags & CALL_REPLY_REFUSED) && call.command->flags & CMD_READONLY)
        return reply_error(&call, ERR_REPLY_LIMIT);
    if (guard_applies(&call))
        guard_run(&call, ON_EXEC, command_named(BYTES("exec")));
    else
        run_call(&call);
    exec->flags |= call.flags & CALL_REPLY_REFUSED;
    if (call.command->scope == SCOPE_CONNECTION) {
        /* SELECT, HELLO and the choice of what to track apply from their place on. */
        call_select(exec, call.database_index);
        exec->reply.version = call.reply.version;
        exec->flags = call.flags;
    }
    return !call.failed;
}

/* The command's error is the end of the reply so far, from `reply_start` on. */
static void roll_back(struct savepoint *savepoint, struct call *exec, const struct request *failed, size_t position,
                      size_t reply_start)
{
    struct bytes replies = buffer_bytes(&exec->reply.output->buffer);
    struct bytes error = bytes_slice(replies, reply_start + strlen("-"), replies.size - strlen("\r\n"));
    struct buffer text = {0};

    buffer_printf(&text, "EXECABORT Transaction rolled back: command %zu (%s) failed: ", position,
                  failed->command->name);
    buffer_append(&text, error);
    txlog_rollback(exec, failed, error);
    savepoint_roll_back(savepoint);
    reply_error_bytes(exec, buffer_bytes(&text));
    buffer_free(&text);
}

static void run_atomically(struct call *exec, const struct op *op)
{
    struct savepoint savepoint;
    size_t position = 1;

    savepoint_set(&savepoint, exec);
    reply_array(exec, op->queued_count);
    for (const struct queued *queued = op->first.next; queued; queued = queued->next, position++) {
        size_t reply_start = exec->reply.output->buffer.size;

        if (run_queued(exec, queued)) continue;
        roll_back(&savepoint, exec, &queued->request, position, reply_start);
        /* Only a transaction with a SELECT gets here, and that runs on the client's thread. */
        if (exec->database_index != op->database_index) exec->client->database_index = op->database_index;
        return;
    }
    savepoint_release(&savepoint);
    counter_add(&exec->worker->stats.counts[STAT_COMMITS], 1);
}

/* Ends the watches. If the transaction is not to run, replies. */
static bool may_commit(struct call *exec, struct watcher *watcher)
{
    if (!watcher || watcher_settle(watcher, exec)) return LIKELY(exec->argc <= 1) || conditions_hold(exec);
    reply_null_array(exec);
    return false;
}

static void run_transaction(struct call *exec, const struct op *op)
{
    if (!may_commit(exec, op->watcher)) {
        counter_add(&exec->worker->stats.counts[STAT_ABORTS], 1);
        return;
    }
    exec->flags |= CALL_IN_TRANSACTION;
    admission_begin_unit(exec);
    if (UNLIKELY(exec->flags & CALL_ATOMIC)) {
        run_atomically(exec, op);
        return;
    }
    reply_array(exec, op->queued_count);
    for (const struct queued *queued = op->first.next; queued; queued = queued->next) run_queued(exec, queued);
    counter_add(&exec->worker->stats.counts[STAT_COMMITS], 1);
}

static inline void run_kind(struct call *call, struct batch *batch, const struct op *op)
{
    switch (op->kind) {
    case OP_COMMAND:
        run_call(call);
        batch->left_client_blocked = call->blocked;
        break;
    case OP_WATCH: pacing_admit(call, op->watcher, false); break;
    case OP_WATCH_IN_TURN: batch->left_client_blocked = pacing_admit(call, op->watcher, true); break;
    case OP_WATCH_MORE: watcher_run_watch(op->watcher, call); break;
    case OP_HURRY_WATCH: pacing_hurry(call, op->watcher); break;
    case OP_EXEC: {
        struct transaction_lap lap = lap_begin_transaction(call);
        run_transaction(call, op);
        lap_end_transaction(call, lap);
        break;
    }
    case OP_UNWATCH: watcher_abandon(op->watcher, call); break;
    default: waiters_release(call, call->client, NULL); break;
    }
}

static inline const char *refusal_of(const struct call *call, const struct op *op)
{
    unsigned flags = call->command ? call->command->flags : op->queued_flags;
    const char *refusal = admission_refusal(call, flags);

    if (refusal || !call->node->records_effects || !(flags & CMD_WRITE)) return refusal;
    return admission_refusal_to_log(call, call->command ? request_size(&op->first.request)
                                                        : (size_t)op->queued_kilobytes * 1024);
}

static void abandon_transaction(const struct call *exec, const struct op *op, const char *error)
{
    if (op->watcher) watcher_abandon(op->watcher, exec);
    txlog_refusal(exec, &(struct request){command_named(BYTES("exec")), exec->argv, exec->argc}, error);
    counter_add(&exec->worker->stats.counts[STAT_ABORTS], 1);
}

/* Returns whether the operation belongs elsewhere, and has been answered so. */
static bool redirects(struct call *call, struct op *op)
{
    if (op->kind >= OP_HURRY_WATCH) return false;

    struct queued work = op->first;
    if (op->kind == OP_EXEC) work.request.command = command_named(BYTES("exec"));

    const char *error = redirect_work(call, &work);
    if (!error) return false;
    if (op->kind == OP_EXEC) abandon_transaction(call, op, error);
    reply_error(call, error);
    call_count_rejected(call);
    op->reply_end = call->reply.output->buffer.size;
    return true;
}

void op_run(struct call *base, struct batch *batch, struct op *op)
{
    struct call call;

    prepare_call(&call, base, batch, op);
    if (UNLIKELY(!cluster_serves(&call.node->cluster, op->slot)) && redirects(&call, op)) return;

    const char *refusal = refusal_of(&call, op);
    if (UNLIKELY(refusal)) {
        op_refuse(base, batch, op, refusal);
        return;
    }
    run_kind(&call, batch, op);
    op->reply_end = batch->output.buffer.size;
    call_finish_unit(&call);
    if (op->watcher) pacing_serve(&call);
    if (stopwatch_has_run_on(&call.worker->stopwatch)) base->now_unix_ms = clock_unix_ms();
}

void op_refuse(const struct call *base, struct batch *batch, struct op *op, const char *error)
{
    struct call call;

    prepare_call(&call, base, batch, op);
    call.flags |= CALL_REPLAYED; /* Nothing may expire under a running script. */
    if (op->kind == OP_COMMAND) {
        reply_error(&call, error);
        call_count_rejected(&call);
    } else if (op->kind == OP_EXEC) {
        abandon_transaction(&call, op, error);
        reply_errorf(&call, ERR_EXEC_ABORT "%s", error);
    } else {
        run_kind(&call, batch, op);
    }
    op->reply_end = batch->output.buffer.size;
}
