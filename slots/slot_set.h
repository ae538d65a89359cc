/* slot_set.h: a set of slots. Zeroed, it is empty. It is laid out as on the bus, so it may lie inside a packet. */
#pragma once

#include "slots/hash_slot.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the bus has slot 0 in the lowest bit of the first byte");

enum { SLOT_WORDS = SLOT_COUNT / 64 };

struct __attribute__((packed, may_alias)) slot_set {
    uint64_t words[SLOT_WORDS];
};

extern const struct slot_set no_slots;

static inline bool slot_set_has(const struct slot_set *set, int slot) { return set->words[slot / 64] >> slot % 64 & 1; }
static inline void slot_set_add(struct slot_set *set, int slot) { set->words[slot / 64] |= 1ULL << slot % 64; }
static inline void slot_set_remove(struct slot_set *set, int slot) { set->words[slot / 64] &= ~(1ULL << slot % 64); }

static inline bool slot_set_equal(const struct slot_set *one, const struct slot_set *other)
{
    return memcmp(one, other, sizeof *one) == 0;
}

static inline bool slot_set_is_empty(const struct slot_set *set) { return slot_set_equal(set, &no_slots); }

void slot_set_add_range(struct slot_set *set, int first, int last);
void slot_set_unite(struct slot_set *set, const struct slot_set *other);
void slot_set_subtract(struct slot_set *set, const struct slot_set *other);
void slot_set_intersect(struct slot_set *set, const struct slot_set *other);
bool slot_set_overlaps(const struct slot_set *one, const struct slot_set *other);
int slot_set_count(const struct slot_set *set);

/* The lowest slot from `from` on, or SLOT_COUNT. */
int slot_set_next(const struct slot_set *set, int from);

/* Finds the first run of slots from `*first` on. */
bool slot_set_next_range(const struct slot_set *set, int *first, int *last);

#define FOR_EACH_SLOT(slot, set) \
    for (int slot = slot_set_next(set, 0); (slot) < SLOT_COUNT; (slot) = slot_set_next(set, (slot) + 1))

#define FOR_EACH_RANGE(first, last, set) \
    for (int first = 0, last; slot_set_next_range(set, &(first), &(last)); (first) = (last) + 1)
