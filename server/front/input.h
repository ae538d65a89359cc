/* input.h: the bytes that a connection has received and not yet used up. Idle, it holds no memory.
 *
 * Thread: the connection's. */
#pragma once

#include <sys/uio.h>

#include "net/blob.h"
#include "net/buffer.h"
#include "net/resp_parser.h"

/* A long argument of the request at the start of `current`, where an empty one stands in for it. It is received into
 * a blob, so that a key can take it as its value without a copy. */
struct long_argument {
    struct blob *blob;                   /* NULL if there is none. */
    size_t missing_size, dropped_digits; /* The second is what the stand-in's header is shorter by. */
    int index;
};

struct input {
    struct buffer current; /* Requests point into it, so it stays put while they are with the shards. */
    struct buffer arrived; /* What came meanwhile. */
    size_t parsed;
    struct long_argument aside;
    struct resp_parser parser;
    bool may_hold_request; /* False once the parser has run dry, until more arrives. */
};

/* The unparsed request's long argument, or NULL. */
static inline struct blob *input_long_argument(const struct input *input)
{
    return UNLIKELY(input->aside.blob) && !input->parsed ? input->aside.blob : NULL;
}

static inline size_t input_aside_size(const struct input *input)
{
    return input_long_argument(input) ? input->aside.blob->size + input->aside.dropped_digits : 0;
}

static inline size_t input_unread_size(const struct input *input)
{
    return input->current.size - input->parsed + input->arrived.size + input_aside_size(input);
}

static inline size_t input_memory(const struct input *input)
{
    return input->current.capacity + input->arrived.capacity + (input->aside.blob ? input->aside.blob->capacity : 0);
}

static inline struct bytes input_unparsed(const struct input *input)
{
    return bytes_slice(buffer_bytes(&input->current), input->parsed, input->current.size);
}

/* Where the rest of a long argument belongs, if any is missing. Bytes that are put there still go to input_add. */
static inline struct iovec input_room(const struct input *input)
{
    struct blob *blob = input->aside.blob;
    return (struct iovec){blob ? blob->data + blob->size : NULL, input->aside.missing_size};
}

void input_add(struct input *input, struct bytes bytes, bool is_in_use);

/* While no request points into the input: sets the next request's long argument aside, if one of at most `size_max`
 * bytes has begun to arrive. */
void input_set_aside(struct input *input, size_t size_max);

/* Drops what has been parsed, once no request points into it any more. */
void input_recycle(struct input *input);

void input_free(struct input *input);
