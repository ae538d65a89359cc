/* slices.h: the text that json_write gives, a part at a time, for a document that does not change meanwhile.
 *
 * Thread: whoever holds the shard. */
#pragma once

#include "server/types/json/json.h"

struct json_slices {
    enum { JSON_IN_NAME, JSON_AT_VALUE, JSON_IN_STRING, JSON_AFTER_VALUE } step;
    struct bytes text; /* What is left of a name or a string. */
    size_t depth;
    const struct json *path[JSON_DEPTH_MAX + 1]; /* From the root to the value in hand. */
};

void json_slices_begin(struct json_slices *slices, const struct json *root);

/* Writes on until the buffer has about `limit` bytes. Returns true at the end of the text. */
bool json_slices_write(struct json_slices *slices, struct buffer *to, size_t limit);
