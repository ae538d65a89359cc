/* contents.h: all the data of a rig's node, in a form that can be compared. */
#pragma once

#include "net/buffer.h"

struct node;

/* Appends a line for each key in order, whether or not it has expired. */
void contents_describe(struct node *node, struct buffer *text);

void contents_assert(struct node *node, const struct buffer *expected);

/* Reads the key "key" in all the ways that its type has, and then changes it. */
void contents_exercise(void);
