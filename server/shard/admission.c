#include "server/shard/admission.h"

#include "server/commands/reply.h"
#include "server/shard/eviction.h"
#include "server/shard/shard.h"

static bool lacks_memory(const struct call *call)
{
    if (call->flags & (CALL_HAS_MEMORY | CALL_LACKS_MEMORY)) return call->flags & CALL_LACKS_MEMORY;
    /* The debugger's scratch node has nothing to evict, and keeps nothing. */
    if (call->shard && call->shard->fetch_missing) return false;
    return eviction_has_failed(call->node);
}

const char *admission_judge(const struct call *call, unsigned command_flags)
{
    if (call->flags & CALL_REPLAYED) return NULL;
    return command_flags & CMD_DENYOOM && lacks_memory(call) ? ERR_OOM : NULL;
}

void admission_begin_unit(struct call *call)
{
    call->flags |= UNLIKELY(call->settings->maxmemory) && lacks_memory(call) ? CALL_LACKS_MEMORY : CALL_HAS_MEMORY;
}
