/* key_index.h: who is interested in which name, in order of arrival: watchers and waiters of a key, for example.
 * The index itself is a plain table, and empty when zeroed.
 *
 * Thread:    whoever owns the table.
 * Invariant: a queue exists exactly while it has a member. */
#pragma once

#include "net/chain.h"
#include "server/types/table.h"

struct key_queue {
    struct chain members;
    uint64_t hash;
    size_t key_size;
    uint32_t tallies[2]; /* These and the mark are free for the index's user. */
    bool is_marked;
    char key[];
};

/* Lives in its owner. */
struct key_member {
    struct link link;
    struct key_queue *queue;
    void *owner;
};

struct key_queue *key_index_find(const struct table *index, struct bytes key);
void key_index_join(struct table *index, struct bytes key, struct key_member *member, void *owner);
void key_index_leave(struct table *index, struct key_member *member);

static inline struct bytes key_queue_key(const struct key_queue *queue)
{
    return (struct bytes){queue->key, queue->key_size};
}

static inline struct key_member *key_member_of(struct link *link)
{
    return CONTAINER_OF(link, struct key_member, link);
}
