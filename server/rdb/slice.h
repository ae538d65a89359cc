/* slice.h: what the writers of values share. Each writes while slice_continues, at most one string at a step, and
 * returns true once the value is complete.
 *
 * Thread: whoever holds the entry's shard. */
#pragma once

#include "server/rdb/write.h"

struct slice {
    struct rdb_writer *writer;
    const struct entry *entry;
    struct buffer *out;
    size_t limit; /* The slice ends when `out` has this size. */
};

/* Writes on in the string that was cut, and returns whether that is complete. */
bool slice_resume(struct slice *slice);

static inline bool slice_continues(struct slice *slice)
{
    return (LIKELY(!slice->writer->rest.size) || slice_resume(slice)) && slice->out->size < slice->limit;
}

/* Writes bytes of the value and a short suffix. Long ones are left to the next slice_continues. */
static inline void slice_write(struct slice *slice, struct bytes bytes, struct bytes suffix)
{
    enum { ALWAYS_WHOLE = 256 };

    if (LIKELY(bytes.size <= ALWAYS_WHOLE)) {
        char *to = buffer_reserve(slice->out, bytes.size + suffix.size);
        buffer_commit(slice->out, bytes_copy(bytes_copy(to, bytes), suffix));
    } else {
        slice->writer->rest = bytes;
        slice->writer->suffix_size = suffix.size;
        bytes_copy(slice->writer->suffix, suffix);
    }
}

static inline void slice_write_string(struct slice *slice, struct bytes string, struct bytes suffix)
{
    rdb_write_length(slice->out, string.size);
    slice_write(slice, string, suffix);
}

/* Bytes whose size has to precede them, and is known only once they have been produced. */
struct sized_text {
    void (*begin)(struct slice *slice);
    bool (*write)(struct slice *slice);
    char *(*put_head)(const struct rdb_writer *writer, char *to, size_t size); /* At most 32 bytes. */
};

/* A text that does not fit one slice is produced twice, first only to be measured. Call this in place of
 * slice_continues until it returns true. */
bool slice_write_sized(struct slice *slice, const struct sized_text *text);

void rdb_begin_stream(struct slice *slice);
bool rdb_write_stream(struct slice *slice);
