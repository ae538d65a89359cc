/* shared.h: what the files of list commands have in common. An entry holds a list, or is NULL for a missing key. */
#pragma once

#include "server/commands/reply.h"
#include "server/shard/gate.h"
#include "server/types/list.h"

static inline size_t length_of(const struct entry *entry) { return entry ? list_length(entry_object(entry)) : 0; }

static inline struct list_limit limit_of(const struct call *call)
{
    return list_limit_of(call->settings->list_max_listpack_size);
}

/* Pushes and announces it. Creates the list if there is none, and returns it. */
static inline struct list *push_to_key(struct call *call, struct bytes key, struct entry *entry, enum list_end end,
                                       const struct bytes *elements, size_t count)
{
    struct list *list = entry_object(entry ? entry : key_create(call, key, NULL, TYPE_LIST));

    list_push(list, end, elements, count, limit_of(call));
    call_changed(call, key, NOTIFY_LIST, end == LIST_HEAD ? "lpush" : "rpush");
    return list;
}

/* Replies with an array of `count` elements, starting `skip` from that end. */
static inline void reply_elements(struct call *call, const struct entry *entry, enum list_end from, size_t skip,
                                  size_t count)
{
    reply_array(call, count);
    if (!count) return;

    struct list_walk walk = list_walk(entry_object(entry), from, skip);
    while (count--) reply_bulk(call, list_next(&walk));
}
