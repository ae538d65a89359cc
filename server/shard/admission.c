#include "server/shard/admission.h"

#include <stdio.h>

#include "server/access/guard.h"
#include "server/commands/reply.h"
#include "server/persist/log_space.h"
#include "server/shard/eviction.h"
#include "server/shard/shard.h"

static bool lacks_memory(const struct call *call)
{
    if (call->flags & (CALL_HAS_MEMORY | CALL_LACKS_MEMORY)) return call->flags & CALL_LACKS_MEMORY;
    /* The debugger's scratch node has nothing to evict, and keeps nothing. */
    if (call->shard && call->shard->fetch_missing) return false;
    return !(call->node->write_bars & BAR_REPLICA) && eviction_has_failed(call->node);
}

static const char *log_error(int error)
{
    static _Thread_local char text[160];

    snprintf(text, sizeof text, "MISCONF Errors writing to the AOF file: %s", strerror(error));
    return text;
}

static const char *judge_write(const struct node *node)
{
    unsigned bars = node->write_bars;

    if (bars & BAR_REPLICA && node->settings->replica_read_only)
        return "READONLY You can't write against a read only replica.";
    if (bars & BAR_FEW_REPLICAS) return "NOREPLICAS Not enough good replicas to write.";
    if (bars & BAR_LOG_FAULT) return log_error(node->journal->error);
    if (bars & BAR_SNAPSHOT_FAILED)
        return "MISCONF slotd is configured to save RDB snapshots, but it's currently unable to persist to disk. "
               "Writes are refused because of stop-writes-on-bgsave-error; the server's log has the cause.";
    return bars & BAR_STOPPING ? "TRYAGAIN The server is shutting down" : NULL;
}

/* Whether a read could see a change that the log has failed to take. */
static bool may_see_unwritten(const struct call *call)
{
    const struct journal *journal = call->node->journal;

    if (!(journal->faults & JOURNAL_ISOLATED)) return false;
    if (!call->command)
        return call->flags & CALL_HOLDS_NODE || !call->node->is_clustered ||
               slot_set_has(&journal->unwritten_slots, call->slot);
    return !call->command->keys.use || journal_lacks_keys(journal, REQUEST_OF(call));
}

/* The commands of a transaction or script are judged one by one instead. */
static const char *judge_user_again(const struct call *call)
{
    if (!(call->node->write_bars & BAR_USERS_CHANGED)) return NULL;
    if (!call->shard || call->flags & (CALL_IN_TRANSACTION | CALL_IN_SCRIPT)) return NULL;

    struct call request = *call;
    /* A transaction comes without a command, and with arguments only if it has conditions. */
    if (!call->command && call->argc > 1) request.command = command_named(BYTES("exec"));
    return request.command ? guard_refusal(&request, AFTER_WAITING, request.command) : NULL;
}

const char *admission_judge(const struct call *call, unsigned command_flags)
{
    if (call->flags & CALL_REPLAYED) return NULL;

    const char *error = judge_user_again(call);
    if (!error && command_flags & CMD_WRITE && !(call->flags & CALL_UNBARRED)) error = judge_write(call->node);
    if (error) return error;
    if (command_flags & (CMD_READONLY | CMD_WRITE) && call->node->write_bars & BAR_STALE) {
        /* The command may have been on its way when a primary's snapshot began to load. */
        if (call->node->is_loading) return ERR_LOADING;
        if (admission_is_too_stale(call->node)) return ERR_MASTER_DOWN;
    }
    if (command_flags & CMD_READONLY && call->shard && may_see_unwritten(call))
        return log_error(call->node->journal->error);
    return command_flags & CMD_DENYOOM && lacks_memory(call) ? ERR_OOM : NULL;
}

const char *admission_draw_log_space(const struct call *call, size_t size)
{
    struct effects *effects = &call->worker->effects;
    int error = log_space_draw(call->node->journal, effects, size);

    return error && !effects->unit_length ? log_error(error) : NULL;
}

void admission_begin_unit(struct call *call)
{
    unsigned bars = call->node->write_bars;

    call->flags |= (bars & ~BAR_USERS_CHANGED ? 0 : CALL_UNBARRED) | (bars & BAR_USERS_CHANGED ? CALL_RESTRICTED : 0);
    call->flags |= UNLIKELY(call->settings->maxmemory) && lacks_memory(call) ? CALL_LACKS_MEMORY : CALL_HAS_MEMORY;
}
