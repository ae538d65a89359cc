/* bitmap.h: a string read as bits. Bit 0 is the most significant of the first byte, and bits past the end are 0.
 *
 * Thread: any; there is no state. */
#pragma once

#include "net/bytes.h"

/* The bits from `first` up to but not including `end`: not empty, and within the string. */
struct bit_range {
    uint64_t first, end;
};

uint64_t bitmap_count(struct bytes bitmap, struct bit_range range);

/* The first bit in the range with that value, or the range's end. */
uint64_t bitmap_find(struct bytes bitmap, struct bit_range range, bool value);

enum bit_operation {
    BIT_AND,
    BIT_OR,
    BIT_XOR,
    BIT_NOT,
    BIT_DIFF,  /* In the first source and in no other. */
    BIT_DIFF1, /* In another source and not in the first. */
    BIT_ANDOR, /* In the first source and in another. */
    BIT_ONE,   /* In exactly one source. */
};

/* Writes `size` bytes, which must not overlap a source. */
void bitmap_combine(char *result, size_t size, enum bit_operation operation, const struct bytes *sources, size_t count);

/* An integer of 1 to 64 bits at any bit offset, most significant bit first. */
struct bit_field {
    uint64_t offset;
    unsigned width;
    bool is_signed;
};

static inline size_t bit_field_first_byte(struct bit_field field) { return field.offset / 8; }
static inline size_t bit_field_size(struct bit_field field) { return (field.offset % 8 + field.width + 7) / 8; }

/* The value of the field that has the same low bits. */
static inline int64_t bit_field_wrap(struct bit_field field, uint64_t bits)
{
    unsigned unused = 64 - field.width;
    return field.is_signed ? (int64_t)(bits << unused) >> unused : (int64_t)(bits << unused >> unused);
}

int64_t bit_field_get(struct bytes bitmap, struct bit_field field);

/* `bytes` points to the field's first byte. */
void bit_field_set(char *bytes, struct bit_field field, int64_t value);
