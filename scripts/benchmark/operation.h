/* operation.h: commands in RESP, with blanks that get new digits each time they are sent. */
#pragma once

#include <stdio.h>

#include "net/buffer.h"

struct blank {
    size_t offset, size;
    char kind;
};

struct operation {
    struct bytes text;
    size_t replies;
    struct blank *blanks;
    size_t blank_count;
};

/* Operations, of which one is drawn for each use. */
struct repertoire {
    struct operation *operations;
    size_t count;
};

/* The source of the numbers in the blanks. The same seed gives every server the same data. */
struct dice {
    uint64_t state, keys;
    bool is_skewed; /* By Zipf's law: the nth key is drawn in proportion to 1/n. */
};

/* Reads a line with the count of operations. Each is a line "REPLIES SIZE", its text, and a mask of the same size.
 * In the mask, a run of @ stands for the operation's key number, of & for any other, and of # for random digits. */
struct repertoire repertoire_read(FILE *input);
/* Returns the number of replies to expect. An empty repertoire appends nothing. */
size_t repertoire_append(const struct repertoire *repertoire, uint64_t key, struct dice *dice, struct buffer *to);

double dice_fraction(struct dice *dice);
uint64_t dice_key(struct dice *dice);
