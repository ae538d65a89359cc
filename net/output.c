#include "net/output.h"

#include "net/memory.h"

enum { SPLICES_MIN = 8 };

void output_free(struct output *output)
{
    output_truncate(output, 0);
    mem_free(output->splices);
    buffer_free(&output->buffer);
    *output = (struct output){0};
}

void output_splice(struct output *output, struct blob *blob)
{
    size_t count = output->splice_count;
    /* The array's capacity is implied: it doubles whenever the count reaches a power of two. */
    if (!count || (count >= SPLICES_MIN && powerof2(count)))
        output->splices = mem_realloc(output->splices, MAX(2 * count, SPLICES_MIN) * sizeof *output->splices);
    output->splices[output->splice_count++] = (struct splice){output->buffer.size, blob_retain(blob)};
    output->spliced_size += blob->size;
}

char *output_insert(struct output *output, size_t offset, size_t size)
{
    struct buffer *buffer = &output->buffer;

    buffer_reserve(buffer, size);
    memmove(buffer->data + offset + size, buffer->data + offset, buffer->size - offset);
    buffer->size += size;
    for (size_t i = output->splice_count; i && output->splices[i - 1].offset >= offset; i--)
        output->splices[i - 1].offset += size;
    return buffer->data + offset;
}

void output_truncate(struct output *output, size_t offset)
{
    while (output->splice_count && output->splices[output->splice_count - 1].offset >= offset) {
        struct blob *blob = output->splices[--output->splice_count].blob;
        output->spliced_size -= blob->size;
        blob_release(blob);
    }
    output->buffer.size = offset;
}

void output_append_part(struct output *output, const struct output *from, struct output_cursor *cursor, size_t end)
{
    struct bytes bytes = buffer_bytes(&from->buffer);

    while (cursor->splice < from->splice_count && from->splices[cursor->splice].offset <= end) {
        const struct splice *splice = &from->splices[cursor->splice++];
        buffer_append(&output->buffer, bytes_slice(bytes, cursor->offset, splice->offset));
        output_splice(output, splice->blob);
        cursor->offset = splice->offset;
    }
    buffer_append(&output->buffer, bytes_slice(bytes, cursor->offset, end));
    cursor->offset = end;
}

void output_take(struct output *output, struct output *from)
{
    if (output_size(output)) {
        output_append_part(output, from, &(struct output_cursor){0}, from->buffer.size);
        output_free(from);
        return;
    }
    output_free(output);
    *output = *from;
    *from = (struct output){0};
}

/* The bytes that follow the cursor in one piece of memory. */
static struct bytes next_run(const struct output *output, const struct output_cursor *cursor)
{
    struct bytes bytes = buffer_bytes(&output->buffer);
    if (cursor->splice == output->splice_count) return bytes_slice(bytes, cursor->offset, bytes.size);

    const struct splice *splice = &output->splices[cursor->splice];
    if (cursor->offset < splice->offset) return bytes_slice(bytes, cursor->offset, splice->offset);
    return bytes_slice(blob_bytes(splice->blob), cursor->within_splice, splice->blob->size);
}

void output_advance(const struct output *output, struct output_cursor *cursor, size_t size)
{
    while (size) {
        size_t run = next_run(output, cursor).size, step = MIN(run, size);
        bool in_splice =
            cursor->splice < output->splice_count && cursor->offset == output->splices[cursor->splice].offset;

        size -= step;
        if (!in_splice) {
            cursor->offset += step;
        } else if (step < run) {
            cursor->within_splice += step;
        } else {
            cursor->splice++;
            cursor->within_splice = 0;
        }
    }
}

size_t output_gather(const struct output *output, struct output_cursor cursor, struct iovec *vectors, size_t limit)
{
    size_t count = 0;
    for (struct bytes run; count < limit && (run = next_run(output, &cursor)).size; count++) {
        vectors[count] = (struct iovec){(void *)run.data, run.size};
        output_advance(output, &cursor, run.size);
    }
    return count;
}
