/* input.h: the bytes that a connection has received and not yet used up. Idle, it holds no memory.
 *
 * Thread: the connection's. */
#pragma once

#include "net/buffer.h"
#include "net/resp_parser.h"

struct input {
    struct buffer current; /* Requests point into it, so it stays put while they are with the shards. */
    struct buffer arrived; /* What came meanwhile. */
    size_t parsed;
    struct resp_parser parser;
    bool may_hold_request; /* False once the parser has run dry, until more arrives. */
};

static inline size_t input_unread_size(const struct input *input)
{
    return input->current.size - input->parsed + input->arrived.size;
}

static inline struct bytes input_unparsed(const struct input *input)
{
    return bytes_slice(buffer_bytes(&input->current), input->parsed, input->current.size);
}

void input_add(struct input *input, struct bytes bytes, bool is_in_use);

/* Drops what has been parsed, once no request points into it any more. */
void input_recycle(struct input *input);

void input_free(struct input *input);
