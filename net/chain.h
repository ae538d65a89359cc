/* chain.h: an intrusive doubly linked list. Zeroed, it is empty. */
#pragma once

#include "net/base.h"

struct link {
    struct link *previous, *next;
};

struct chain {
    struct link *first, *last;
};

/* The body may remove `link`, but no other. */
#define CHAIN_FOR_EACH(link_, chain)                                                                       \
    for (struct link *link_ = (chain)->first, *link_##_next; (link_) && (link_##_next = (link_)->next, 1); \
         (link_) = link_##_next)

static inline void chain_append(struct chain *chain, struct link *link)
{
    *link = (struct link){.previous = chain->last};
    *(chain->last ? &chain->last->next : &chain->first) = link;
    chain->last = link;
}

static inline void chain_remove(struct chain *chain, struct link *link)
{
    *(link->previous ? &link->previous->next : &chain->first) = link->next;
    *(link->next ? &link->next->previous : &chain->last) = link->previous;
}
