#include "server/messaging/interests.h"

#include "net/memory.h"

static struct bytes name_of(const void *interest) { return interest_name(interest); }

struct interest *interests_find(const struct interests *interests, struct bytes name)
{
    return table_find(&interests->by_name, table_hash(name), name, name_of);
}

struct interest *interests_add(struct interests *interests, struct table *index, struct bytes name, void *owner)
{
    if (interests_find(interests, name)) return NULL;

    struct interest *interest = mem_zalloc(sizeof *interest);
    key_index_join(index, name, &interest->member, owner);
    table_insert(&interests->by_name, interest->member.queue->hash, interest, name_of);
    chain_append(&interests->in_order, &interest->link);
    return interest;
}

void interests_remove(struct interests *interests, struct table *index, struct interest *interest)
{
    table_remove(&interests->by_name, interest->member.queue->hash, interest);
    chain_remove(&interests->in_order, &interest->link);
    key_index_leave(index, &interest->member);
    mem_free(interest);
}
