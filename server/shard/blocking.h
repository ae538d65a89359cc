/* blocking.h: commands that wait for a key, such as BLPOP.
 *
 * A handler that finds nothing calls call_block and sends no reply. After each command, transaction or script that
 * changed one of the keys, the handlers that wait for it run again, first come first served; one that blocks again
 * keeps its place and its deadline. A timeout replies with a null array.
 *
 * Thread: whoever holds call->shard. */
#pragma once

#include "server/commands/call.h"
#include "server/types/entry.h"

struct block {
    struct key_range keys; /* Positions in call->argv. */
    enum value_type type;  /* The handler runs again only while a key holds this type... */
    bool wakes_on_loss;    /* ...or also when it has been deleted or replaced, as XREADGROUP must. */
    int64_t timeout_ms;    /* 0 for no limit. */
};

/* False in a transaction or script, where a blocking command answers at once. */
static inline bool call_may_block(const struct call *call)
{
    return !(call->flags & (CALL_IN_TRANSACTION | CALL_IN_SCRIPT | CALL_REPLAYED));
}

/* Copies call->argv for the later runs. A handler may first change its elements, as XREAD does with "$". */
void call_block(struct call *call, struct block block);
