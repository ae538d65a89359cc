#include "slots/slot_set.h"

const struct slot_set no_slots;

void slot_set_add_range(struct slot_set *set, int first, int last)
{
    for (int word = first / 64; word <= last / 64; word++) {
        uint64_t from_first = word == first / 64 ? UINT64_MAX << first % 64 : UINT64_MAX;
        uint64_t up_to_last = word == last / 64 ? UINT64_MAX >> (63 - last % 64) : UINT64_MAX;
        set->words[word] |= from_first & up_to_last;
    }
}

void slot_set_unite(struct slot_set *set, const struct slot_set *other)
{
    for (int i = 0; i < SLOT_WORDS; i++) set->words[i] |= other->words[i];
}

void slot_set_subtract(struct slot_set *set, const struct slot_set *other)
{
    for (int i = 0; i < SLOT_WORDS; i++) set->words[i] &= ~other->words[i];
}

void slot_set_intersect(struct slot_set *set, const struct slot_set *other)
{
    for (int i = 0; i < SLOT_WORDS; i++) set->words[i] &= other->words[i];
}

bool slot_set_overlaps(const struct slot_set *one, const struct slot_set *other)
{
    uint64_t common = 0;

    for (int i = 0; i < SLOT_WORDS; i++) common |= one->words[i] & other->words[i];
    return common;
}

int slot_set_count(const struct slot_set *set)
{
    int count = 0;

    for (int i = 0; i < SLOT_WORDS; i++)
        if (set->words[i]) count += __builtin_popcountll(set->words[i]);
    return count;
}

/* With every bit of `inverter` set, finds the next slot that is absent. */
static int next_bit(const struct slot_set *set, int from, uint64_t inverter)
{
    if (from >= SLOT_COUNT) return SLOT_COUNT;

    uint64_t rest = (set->words[from / 64] ^ inverter) >> from % 64;
    if (rest) return from + __builtin_ctzll(rest);
    for (int word = from / 64 + 1; word < SLOT_WORDS; word++)
        if (set->words[word] != inverter) return word * 64 + __builtin_ctzll(set->words[word] ^ inverter);
    return SLOT_COUNT;
}

int slot_set_next(const struct slot_set *set, int from) { return next_bit(set, from, 0); }

bool slot_set_next_range(const struct slot_set *set, int *first, int *last)
{
    *first = next_bit(set, *first, 0);
    *last = next_bit(set, *first, UINT64_MAX) - 1;
    return *first < SLOT_COUNT;
}
