/* set.h: a set of strings. It is an ascending array while it is small and all integers, packed records while it is
 * small, and a table from then on; the set-max-* settings say what is small.
 *
 * Thread:   whoever holds the shard.
 * Changes:  only set_add, set_build, set_remove and set_pop make any.
 * Lifetime: a member that was read is borrowed until the set changes, or its iterator or `digits` are used again. */
#pragma once

#include "net/number.h"
#include "server/admin/settings.h"
#include "server/types/records.h"

/* Zeroed, a set is empty. */
struct set {
    struct records *records;
};

typedef void set_visit_fn(struct bytes member, void *context);

static inline size_t set_count(const struct set *set) { return records_count(set->records); }

bool set_contains(const struct set *set, struct bytes member);

/* Both return whether the set changed. Only set_remove's member may lie in the set itself. */
bool set_add(struct set *set, struct bytes member, const struct settings *settings);
bool set_remove(struct set *set, struct bytes member);

/* Removes `count` members at random, of which there must be as many, and visits each before it goes. */
void set_pop(struct set *set, size_t count, set_visit_fn *visit, void *context);

/* Fills an empty set with at least one member, far quicker than set_add would. The members must all differ. */
void set_build(struct set *set, const struct bytes *members, size_t count, const struct settings *settings);

/* Walks a set that does not change meanwhile. Start it as {.set = set}. */
struct set_iterator {
    const struct set *set;
    const void *place; /* Of the member that set_next gave last. */
    struct records_iterator records;
    char digits[INTEGER_TEXT_MAX];
};
bool set_next(struct set_iterator *iterator, struct bytes *member);
/* Advances without reading the member. */
bool set_next_place(struct set_iterator *iterator);

/* A place stands for a member until the set changes. Every one is equally likely; the set must not be empty. */
const void *set_random_place(const struct set *set);

/* An integer is written to `digits`, which has room for INTEGER_TEXT_MAX. */
struct bytes set_member_at(const struct set *set, const void *place, char *digits);

/* Whether the set contains the member at a place of `source`. */
bool set_shares(const struct set *set, const struct set *source, const void *place);

/* Only if records_are_integers. They ascend. */
int64_t set_integer_at(const struct set *set, size_t index);

/* As table_scan. A small set is visited whole, whatever the cursor. */
uint64_t set_scan(const struct set *set, uint64_t cursor, size_t count, set_visit_fn *visit, void *context);

void set_free(struct set *set);
