/* access.h: what the files of set commands share. */
#pragma once

#include "server/commands/reply.h"
#include "server/shard/gate.h"
#include "server/types/set.h"

/* A missing key reads as an empty set. NULL, after sending WRONGTYPE, for a key of another type. */
static inline const struct set *read_set(struct call *call, struct bytes key)
{
    static const struct set empty;
    const struct entry *entry;

    if (!key_read_as(call, key, TYPE_SET, &entry)) return NULL;
    return entry ? entry_object(entry) : &empty;
}

static inline void reply_members(struct call *call, const struct set *set)
{
    struct set_iterator iterator = {.set = set};

    reply_set(call, set_count(set));
    for (struct bytes member; set_next(&iterator, &member);) reply_bulk(call, member);
}
