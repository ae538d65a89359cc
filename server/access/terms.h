/* terms.h: the ordered sets that a user is made of: password hashes, patterns and command rules.
 *
 * Thread: whoever builds the user; after that they are constant. */
#pragma once

#include "net/bytes.h"
#include "net/chain.h"
#include "server/types/table.h"

struct term {
    struct link link;
    unsigned tag; /* Each set says what it means. */
    size_t size;
    char text[];
};

/* Zeroed, there are none. */
struct terms {
    struct chain in_order;
    struct table by_text;
};

static inline struct term *term_of(struct link *link) { return CONTAINER_OF(link, struct term, link); }
static inline struct bytes term_text(const struct term *term) { return (struct bytes){term->text, term->size}; }

struct term *terms_find(const struct terms *terms, struct bytes text);

/* Finds the term, or else appends it with the tag 0. */
struct term *terms_add(struct terms *terms, struct bytes text);
void terms_remove(struct terms *terms, struct term *term);
void terms_clear(struct terms *terms);
struct terms terms_copy(const struct terms *terms);
