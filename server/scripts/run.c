#include "server/scripts/run.h"

#include "server/access/guard.h"
#include "server/admin/txlog.h"
#include "server/cluster/redirect.h"
#include "server/commands/reply.h"
#include "server/debugger/scratch.h"
#include "server/messaging/audience.h"
#include "server/scripts/scripts.h"
#include "server/shard/admission.h"
#include "server/shard/execute.h"
#include "server/shard/savepoint.h"
#include "server/shard/stall.h"

#define ERR_KILLED "ERR Script killed by user with SCRIPT KILL..."

enum { REPLY_KEPT_MAX = 64 * 1024 };

struct run {
    struct script_host host;
    struct long_run visible;
    struct call next; /* The parent of the script's commands, which carries its SELECT. */
    unsigned flags;
    int slot; /* NO_SLOT until a script that declares no key touches one. */
    bool has_strayed;
    size_t published_size;
};

static struct run *run_of(struct script_host *host) { return CONTAINER_OF(host, struct run, host); }

/* Once for each run, since a script may catch the error and go on. */
static const char *record_stray(struct run *run, const struct call *call, const char *error)
{
    const struct call *script = run->visible.call;
    struct txlog_draft draft = {.facts = {.reason = TXLOG_CROSSSLOT, .command = script->command}};

    if (run->has_strayed) return error;
    run->has_strayed = true;
    txlog_set_cause(&draft, bytes_of(call->command->name));
    txlog_add_keys_of(&draft, &(struct request){script->command, script->argv, script->argc});
    txlog_add_keys_of(&draft, &(struct request){call->command, call->argv, call->argc});
    txlog_record(call, &draft);
    return error;
}

/* The judges below return an error, or NULL. */

/* Points the call at the slot that it needs. */
static const char *judge_place(struct run *run, struct call *call)
{
    struct route route;

    if (!request_route(call->node, &(struct request){call->command, call->argv, call->argc}, &route))
        return record_stray(run, call, ERR_CROSSSLOT);

    bool has_keys = route.scope == SCOPE_SLOT && route.slot != NO_SLOT;
    if (!has_keys && call->shard->fetch_missing) return scratch_refusal(call->command);
    if (has_keys && run->slot == NO_SLOT) run->slot = route.slot;
    if (has_keys && route.slot != run->slot && !(run->flags & SCRIPT_ALLOW_CROSS_SLOT_KEYS))
        return record_stray(run, call, "CROSSSLOT Script attempted to access keys that do not hash to the same slot");

    bool needs_node = route.scope == SCOPE_NODE || (route.scope == SCOPE_SHARD && route.slot != run->slot);
    if (needs_node && !call_reaches_all_keys(call))
        return "ERR This command needs the whole node, so the script must declare no keys or have the "
               "allow-cross-slot-keys flag";
    if (route.slot != NO_SLOT && route.slot != call->slot) call_move_to_slot(call, route.slot);
    return has_keys && UNLIKELY(!cluster_serves(&call->node->cluster, route.slot)) ? redirect_script_call(call) : NULL;
}

/* A script that has begun to write must be able to finish. */
static const char *admit(const struct run *run, const struct call *call, unsigned command_flags)
{
    bool ignores_memory = run->flags & SCRIPT_ALLOW_OOM || run->visible.fate == RUN_HAS_WRITTEN;
    const char *refusal =
        admission_refusal(call, ignores_memory ? command_flags & ~(unsigned)CMD_DENYOOM : command_flags);

    if (refusal || !call->node->records_effects || !(command_flags & CMD_WRITE)) return refusal;
    return admission_refusal_to_log(call, request_size(&(struct request){call->command, call->argv, call->argc}));
}

/* Changes and messages leave only when the script ends. */
static const char *judge_pile(struct run *run, const struct call *call)
{
    if (call->command->flags & CMD_WRITE)
        return effects_unit_is_full(call) ? "ERR The script's changes exceed client-query-buffer-limit" : NULL;
    if (!(call->command->flags & CMD_MAY_PUBLISH) || !audience_has(call->node, AUDIENCE_SUBSCRIBERS)) return NULL;

    run->published_size += request_size(&(struct request){call->command, call->argv, call->argc});
    return run->published_size > (size_t)call->settings->client_query_buffer_limit
               ? "ERR The script's messages exceed client-query-buffer-limit"
               : NULL;
}

static bool is_stale(const struct call *call)
{
    return UNLIKELY(admission_is_too_stale(call->node)) && !(call->flags & CALL_REPLAYED);
}

static const char *judge_command(struct run *run, struct call *call)
{
    const struct command *command = call->command;

    if (!command) return "ERR Unknown Redis command called from script";
    if (!command_accepts(command, call->argc)) return "ERR Wrong number of args calling Redis command from script";
    if (command->flags & CMD_NOSCRIPT) return "ERR This Redis command is not allowed from script";

    const char *denial = guard_applies(call) ? guard_refusal(call, ON_SCRIPT_CALL, run->visible.call->command) : NULL;
    if (denial) return denial;
    if (run->flags & SCRIPT_NO_WRITES && command->flags & (CMD_WRITE | CMD_MAY_PUBLISH))
        return "ERR Write commands are not allowed from read-only scripts.";
    if (is_stale(call) && !(command->flags & CMD_STALE)) return "ERR Can not execute the command on a stale replica";

    const char *error = savepoint_is_set() ? savepoint_refusal(call) : NULL;
    if (!error) error = admit(run, call, command->flags);
    if (!error) error = judge_pile(run, call);
    if (!error) error = judge_place(run, call);
    if (error || !(command->flags & CMD_WRITE) || savepoint_is_set()) return error;
    return run_begin_writing(&run->visible) ? NULL : ERR_KILLED;
}

static const char *judge_script(const struct run *run, const struct call *call, unsigned declared)
{
    if (declared & (SCRIPT_UNDECLARED | SCRIPT_NO_WRITES) && !(declared & SCRIPT_ALLOW_STALE) && is_stale(call))
        return ERR_MASTER_DOWN;
    if (declared & SCRIPT_UNDECLARED) return NULL;
    if (declared & SCRIPT_NO_CLUSTER && call->node->is_clustered)
        return "ERR Can not run script on cluster, 'no-cluster' flag is set.";
    if (declared & SCRIPT_ALLOW_CROSS_SLOT_KEYS && !call_reaches_all_keys(call))
        return "TRYAGAIN The script was loaded or changed after this call was routed";
    if (declared & SCRIPT_NO_WRITES) return NULL;
    if (call->command->flags & CMD_READONLY) return "ERR Can not execute a script with write flag using *_ro command.";
    return admit(run, &run->next, CMD_WRITE | CMD_DENYOOM);
}

static const char *host_call(struct script_host *host, struct bytes *argv, int argc)
{
    struct run *run = run_of(host);
    struct call call = call_child(&run->next, (struct request){command_find(argv, argc), argv, argc});
    const char *error = judge_command(run, &call);

    call.reply.version = host->version;
    call.reply.output->buffer.size = 0;
    if (UNLIKELY(!host->effect_targets)) call.flags |= CALL_UNRECORDED;
    if (UNLIKELY(error)) {
        reply_error(&call, error);
        call_count_rejected(&call);
    } else {
        call_run(&call);
        if (UNLIKELY(call.command->scope == SCOPE_CONNECTION)) call_select(&run->next, call.database_index);
    }
    return call.reply.output->buffer.data;
}

static enum command_check host_check(struct script_host *host, struct bytes *argv, int argc)
{
    const struct command *command = command_find(argv, argc);

    if (!command) return COMMAND_UNKNOWN;
    if (!command_accepts(command, argc)) return COMMAND_WRONG_ARITY;
    return guard_allows(&run_of(host)->next, &(struct request){command, argv, argc}) ? COMMAND_ALLOWED : COMMAND_DENIED;
}

static const char *host_tick(struct script_host *host)
{
    struct long_run *visible = &run_of(host)->visible;
    const struct call *call = visible->call;

    if (call->shard->fetch_missing) return NULL; /* Nobody waits for a scratch shard. */

    /* Ticks do not restart with each script, so the first one may find a script that has only just begun. */
    if (!visible->since_us) {
        long_runs_add(&call->node->scripts->long_runs, visible);
    } else {
        struct undo *undo = savepoint_suspend();
        call_keep_serving(call, busy_error_for(visible->kind));
        savepoint_resume(undo);
    }
    return visible->fate == RUN_KILLED ? ERR_KILLED : NULL;
}

/* A node-wide call is on shard 0, whatever its keys are. */
static int declared_slot(const struct call *call, int key_count)
{
    if (!key_count) return NO_SLOT;
    return call->flags & CALL_HOLDS_NODE && call->node->is_clustered ? key_slot(call->argv[SCRIPT_KEYS_AT])
                                                                     : call->slot;
}

static void reply_failure(struct call *call, struct script_failure failure)
{
    if (!failure.from_command) {
        reply_error_bytes(call, failure.error);
        return;
    }
    /* The statistics have counted this error already. */
    resp_write_error(&call->reply, failure.error);
    call->failed = true;
}

static inline struct script_failure invoke(struct run *run, struct engine *engine, const struct invocation *invocation)
{
    struct output *output = invocation->reply->output;
    size_t reply_start = output->buffer.size;
    struct script_failure failure = engine_run(engine, invocation, &run->host);

    if (LIKELY(!run->visible.since_us)) return failure;
    long_runs_remove(&run->next.node->scripts->long_runs, &run->visible);
    if (failure.error.data || run->visible.fate != RUN_KILLED) return failure;

    /* It ended before it noticed, but its killer has been told that nothing of it stays. */
    output_truncate(output, reply_start);
    return (struct script_failure){.error = BYTES(ERR_KILLED)};
}

static bool needs_savepoint(const struct run *run)
{
    bool is_atomic = run->flags & SCRIPT_ATOMIC || run->next.flags & CALL_ATOMIC;
    return UNLIKELY(is_atomic) && !(run->flags & SCRIPT_NO_WRITES) && !savepoint_is_set();
}

static struct script_failure invoke_atomically(struct run *run, struct call *call, struct engine *engine,
                                               const struct invocation *invocation)
{
    struct savepoint savepoint;

    savepoint_set(&savepoint, call);
    struct script_failure failure = invoke(run, engine, invocation);
    if (failure.error.data) {
        txlog_rollback(call, &(struct request){call->command, call->argv, call->argc}, failure.error);
        savepoint_roll_back(&savepoint);
    } else {
        savepoint_release(&savepoint);
    }
    return failure;
}

bool parse_key_count(struct call *call, const char *if_not_a_number, int *key_count)
{
    int64_t count;

    if (!bytes_to_i64(call->argv[SCRIPT_KEY_COUNT_AT], &count)) return reply_error(call, if_not_a_number);
    if (count > call->argc - SCRIPT_KEYS_AT)
        return reply_error(call, "ERR Number of keys can't be greater than number of args");
    if (count < 0) return reply_error(call, "ERR Number of keys can't be negative");
    *key_count = (int)count;
    return true;
}

void script_run(struct call *call, struct runnable runnable, int key_count)
{
    script_run_in(call_interpreter(call), call, runnable, key_count);
}

void script_run_in(struct interpreter *interpreter, struct call *call, struct runnable runnable, int key_count)
{
    struct run run = {
        .host = {host_call, host_check, host_tick, RESP2, EFFECTS_TO_ALL},
        .visible = {.call = call, .kind = runnable.kind, .name = runnable.name},
        .next = *call,
        .flags = runnable.flags | (call->command->flags & CMD_READONLY ? SCRIPT_NO_WRITES : 0),
        .slot = declared_slot(call, key_count),
    };
    struct invocation invocation = {
        .routine = runnable.routine,
        .name = runnable.name,
        .keys = call->argv + SCRIPT_KEYS_AT,
        .key_count = key_count,
        .arguments = call->argv + SCRIPT_KEYS_AT + key_count,
        .argument_count = call->argc - SCRIPT_KEYS_AT - key_count,
        .reply = &call->reply,
    };

    admission_begin_unit(&run.next);
    const char *error = judge_script(&run, call, runnable.flags);
    if (error) {
        reply_error(call, error);
        return;
    }
    run.next.flags |= CALL_IN_SCRIPT;
    run.next.reply = (struct resp_writer){.output = &interpreter->command_reply, .copies_blobs = true};

    struct engine *engine = interpreter_engine(interpreter, runnable.kind, call->settings);
    struct script_failure failure =
        needs_savepoint(&run) ? invoke_atomically(&run, call, engine, &invocation) : invoke(&run, engine, &invocation);
    if (UNLIKELY(failure.error.data)) reply_failure(call, failure);
    if (UNLIKELY(interpreter->command_reply.buffer.capacity > REPLY_KEPT_MAX)) output_free(&interpreter->command_reply);
    interpreter_measure(interpreter, runnable.kind);
}
