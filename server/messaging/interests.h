/* interests.h: the names that one owner has joined in a key index, each at most once: a client's channels, or the keys
 * that it has read. Zeroed, the set is empty.
 *
 * Thread: whoever owns the index. */
#pragma once

#include "server/shard/key_index.h"

struct interest {
    struct key_member member;
    struct link link;
    uint64_t since; /* Free for the index's user. */
};

struct interests {
    struct table by_name;
    struct chain in_order;
};

/* Returns NULL if the owner has the name already. */
struct interest *interests_add(struct interests *interests, struct table *index, struct bytes name, void *owner);
struct interest *interests_find(const struct interests *interests, struct bytes name);
void interests_remove(struct interests *interests, struct table *index, struct interest *interest);

static inline size_t interests_count(const struct interests *interests) { return table_count(&interests->by_name); }

static inline struct bytes interest_name(const struct interest *interest)
{
    return key_queue_key(interest->member.queue);
}

/* From a link of `in_order`, and from one of a queue in the index. */
static inline struct interest *interest_of_owner(struct link *link)
{
    return CONTAINER_OF(link, struct interest, link);
}

static inline struct interest *interest_of_queue(struct link *link)
{
    return CONTAINER_OF(link, struct interest, member.link);
}
