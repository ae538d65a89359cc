#include "server/front/transaction.h"

#include "net/memory.h"
#include "server/admin/txlog.h"
#include "server/commands/reply.h"
#include "server/front/connection.h"
#include "server/shard/admission.h"
#include "server/shard/conditions.h"
#include "server/shard/savepoint.h"
#include "server/shard/watch.h"
#include "server/worker.h"

void transaction_begin(struct transaction *transaction)
{
    transaction->is_open = true;
    transaction->slot = NO_SLOT;
    transaction->end = transaction->borrowed = &transaction->first;
}

static void include_slot(struct transaction *transaction, int slot)
{
    if (slot == NO_SLOT) return;
    transaction->spans_slots |= transaction->slot != NO_SLOT && transaction->slot != slot;
    transaction->slot = slot;
}

static void append(struct transaction *transaction, struct arena *arena, struct request request)
{
    struct queued *queued = arena_alloc(arena, sizeof *queued);

    *queued = (struct queued){.request = request};
    *transaction->end = queued;
    transaction->end = &queued->next;
}

const char *transaction_queue(struct connection *connection, const struct request *request, struct route route)
{
    struct transaction *transaction = &connection->transaction;

    if (UNLIKELY(transaction->is_atomic) && !savepoint_admits(request->command)) return ERR_IRREVERSIBLE;
    /* A transaction that is bound to be discarded keeps nothing more. */
    if (!transaction->has_failed) {
        transaction->size += request_size(request);
        if (transaction->size > (size_t)node_of(connection)->settings->client_query_buffer_limit)
            return "ERR transaction exceeds client-query-buffer-limit";

        append(transaction, &connection->window.arena, *request);
        transaction->count++;
        transaction->command_flags |= request->command->flags | route.declared_flags;
        transaction->is_node_wide |=
            route.is_provisional || (route.scope != SCOPE_SLOT && route.scope != SCOPE_ANYWHERE);
        if (route.scope != SCOPE_SHARD) include_slot(transaction, route.slot);
    }
    buffer_append(&window_local_output(connection)->buffer, BYTES("+QUEUED\r\n"));
    return NULL;
}

void transaction_note_refusal(struct transaction *transaction, const struct call *call, const char *error)
{
    bool is_script_or_watch =
        call->command && (call->command->flags & CMD_RUNS_SCRIPT || call->command->acl & ACL_TRANSACTION);

    if (transaction->is_open ? !transaction->has_failed : is_script_or_watch && !strcmp(error, ERR_CROSSSLOT))
        txlog_refusal(call, &(struct request){call->command, call->argv, call->argc}, error);
    transaction->has_failed = transaction->is_open;
}

void transaction_keep(struct transaction *transaction)
{
    if (!transaction->is_open) return;

    transaction->end = transaction->borrowed;
    for (const struct queued *queued = *transaction->borrowed; queued; queued = queued->next) {
        struct request request = queued->request;
        request.argv = arena_copy_all(&transaction->arena, request.argv, (size_t)request.argc);
        append(transaction, &transaction->arena, request);
    }
    transaction->borrowed = transaction->end;
}

void transaction_discard(struct connection *connection)
{
    watching_end(connection);
    /* An EXEC that is on its way may still need the copies, so they go with the window. */
    arena_adopt(&connection->window.arena, &connection->transaction.arena);
    connection->transaction = (struct transaction){0};
}

static void end_unrun(struct connection *connection, const struct call *exec, const char *error)
{
    if (connection->transaction.is_open) counter_add(&exec->worker->stats.counts[STAT_ABORTS], 1);
    transaction_note_refusal(&connection->transaction, exec, error);
    transaction_discard(connection);
}

void transaction_abort(struct connection *connection, struct call *call, const char *cause)
{
    /* As in Redis, the cause keeps its code only if that says something. */
    reply_errorf(call, ERR_EXEC_ABORT "%s", strncmp(cause, "ERR ", 4) ? cause : cause + 4);
    end_unrun(connection, call, cause);
}

static void record_slots(struct connection *connection, const struct call *exec)
{
    const struct watching *watching = &connection->watching;
    struct txlog_draft draft = {.facts = {.reason = TXLOG_CROSSSLOT, .cause = "CROSSSLOT"}};

    if (watching->watcher) txlog_add_kept_key(&draft, watcher_first_key(watching->watcher));
    if (watching->stray) txlog_add_kept_key(&draft, watching->stray);
    for (const struct queued *queued = connection->transaction.first; queued; queued = queued->next)
        txlog_add_keys_of(&draft, &queued->request);
    txlog_add_keys_of(&draft, &(struct request){exec->command, exec->argv, exec->argc});
    txlog_record(exec, &draft);
    connection->transaction.has_failed = true;
}

/* Conditions are reads, and are refused where reads are. */
static void include_conditions(struct transaction *transaction, const struct call *exec)
{
    transaction->command_flags |= CMD_READONLY;
    for (int at = 0; (at = conditions_next_key(exec->argv, exec->argc, at));)
        include_slot(transaction, node_slot_of(exec->node, exec->argv[at]));
}

/* Why the transaction cannot go to a shard, or NULL. */
static const char *exec_refusal(struct connection *connection, const struct call *exec)
{
    struct transaction *transaction = &connection->transaction;
    const struct watching *watching = &connection->watching;

    if (!transaction->has_failed) {
        if (UNLIKELY(exec->argc > 1)) {
            if (!conditions_are_well_formed(exec->argv, exec->argc))
                return ERR_EXEC_ABORT "invalid check condition syntax";
            if (exec->node->is_loading) return ERR_EXEC_ABORT ERR_LOADING;
            include_conditions(transaction, exec);
        }
        if (watching->watcher) include_slot(transaction, watching->slot);
        if (watching->stray) include_slot(transaction, watching->stray->slot);
        if (transaction->spans_slots) record_slots(connection, exec);
    }
    if (transaction->spans_slots) return ERR_CROSSSLOT;
    return transaction->has_failed ? "EXECABORT Transaction discarded because of previous errors." : NULL;
}

void transaction_exec(struct connection *connection, struct call *call)
{
    struct transaction *transaction = &connection->transaction;
    struct watching *watching = &connection->watching;
    const char *error = exec_refusal(connection, call);

    if (UNLIKELY(error)) {
        reply_error(call, error);
        end_unrun(connection, call, error);
        return;
    }
    struct op *op = transaction->is_node_wide ? window_add_job(connection, OP_EXEC, transaction->slot)
                                              : window_add(connection, OP_EXEC, transaction->slot);
    op->first = (struct queued){{.argv = call->argv, .argc = call->argc}, transaction->first};
    op->call_flags |= transaction->is_atomic ? CALL_ATOMIC : 0;
    op->queued_count = transaction->count;
    op->queued_kilobytes = (uint32_t)MIN(howmany(transaction->size, 1024), UINT32_MAX);
    op->queued_flags = transaction->command_flags;
    op->watcher = watching->watcher;
    watching->watcher = NULL;
    transaction_discard(connection);
}

void watching_add(struct connection *connection, struct call *call)
{
    struct watching *watching = &connection->watching;
    bool is_first = !watching->watcher;

    watching->key_count += (uint32_t)call->argc - 1;
    for (int i = 1; i < call->argc; i++) watching->size += call->argv[i].size + INTEREST_OVERHEAD;
    if (is_first) {
        watching->watcher = watcher_create(call->argv[1], call->slot);
        watching->slot = call->slot;
    }
    /* Keys in a second slot need no watching: they make EXEC fail whatever happens to them. */
    if (call->slot != watching->slot) {
        if (!watching->stray) {
            watching->stray = mem_alloc(sizeof *watching->stray);
            txlog_key_set(watching->stray, call->argv[1], call->slot);
        }
        reply_ok(call);
        return;
    }
    struct op *op = window_add(connection, is_first ? OP_WATCH : OP_WATCH_MORE, watching->slot);
    op->first.request = (struct request){call->command, call->argv, call->argc};
    op->watcher = watching->watcher;
    if (is_first) {
        watching->opening = op;
        watching->opening_place = connection->window.request_count;
    }
}

void watching_offer_to_wait(struct connection *connection)
{
    struct watching *watching = &connection->watching;
    bool is_last = watching->opening && watching->opening_place + 1 == connection->window.request_count &&
                   !input_unread_size(&connection->input);

    watching->pace = is_last && !connection->is_muted ? PACE_OFFERED : PACE_NONE;
    if (watching->pace == PACE_OFFERED) watching->opening->kind = OP_WATCH_IN_TURN;
}

void watching_confirm(struct connection *connection)
{
    struct watching *watching = &connection->watching;

    watching->opening = NULL;
    /* A WATCH that is held back has been accepted; a stray one has too, and must still make EXEC fail. */
    if (connection->is_blocked || watching->stray) return;
    if (watcher_free_if_unused(watching->watcher)) *watching = (struct watching){0};
}

void watching_hurry(struct connection *connection)
{
    connection->watching.pace = PACE_HURRIED;
    window_add(connection, OP_HURRY_WATCH, connection->watching.slot)->watcher = connection->watching.watcher;
}

void watching_end(struct connection *connection)
{
    struct watching *watching = &connection->watching;

    if (watching->watcher) window_add(connection, OP_UNWATCH, watching->slot)->watcher = watching->watcher;
    if (UNLIKELY(watching->stray)) mem_free(watching->stray);
    *watching = (struct watching){0};
}
