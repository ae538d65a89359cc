/* output.h: bytes on their way to a socket: a buffer, with shared blobs spliced in where copying would cost more.
 * Zeroed, an output is empty and owns nothing. */
#pragma once

#include <sys/uio.h>

#include "net/blob.h"
#include "net/buffer.h"

struct splice {
    size_t offset; /* The blob goes before this byte of the buffer. */
    struct blob *blob;
};

struct output {
    struct buffer buffer;
    struct splice *splices;
    size_t splice_count, spliced_size;
};

/* How far an output has been read. */
struct output_cursor {
    size_t offset, splice, within_splice;
};

static inline size_t output_size(const struct output *output) { return output->buffer.size + output->spliced_size; }

void output_free(struct output *output);

/* Appends a blob, taking a share of it. */
void output_splice(struct output *output, struct blob *blob);

/* Opens a gap of `size` bytes before `offset`, and returns it. */
char *output_insert(struct output *output, size_t offset, size_t size);

/* Drops everything from the buffer's byte `offset` on. */
void output_truncate(struct output *output, size_t offset);

/* Appends what `from` holds between the cursor and its buffer's byte `end`, and advances the cursor. */
void output_append_part(struct output *output, const struct output *from, struct output_cursor *cursor, size_t end);

/* Appends all of `from` and leaves it empty. Copies nothing if `output` was empty. */
void output_take(struct output *output, struct output *from);

/* Describes the bytes after the cursor in at most `limit` vectors. Returns how many it used. */
size_t output_gather(const struct output *output, struct output_cursor cursor, struct iovec *vectors, size_t limit);

void output_advance(const struct output *output, struct output_cursor *cursor, size_t size);
