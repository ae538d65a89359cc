#include "server/rdb/slice.h"

bool slice_resume(struct slice *slice)
{
    struct rdb_writer *writer = slice->writer;
    size_t room = slice->limit - MIN(slice->out->size, slice->limit), size = MIN(writer->rest.size, room);

    buffer_append(slice->out, bytes_slice(writer->rest, 0, size));
    writer->rest = bytes_slice(writer->rest, size, writer->rest.size);
    if (writer->rest.size) return false;
    buffer_append(slice->out, (struct bytes){writer->suffix, writer->suffix_size});
    return true;
}

static void insert_head(struct slice *slice, const struct sized_text *text, size_t offset)
{
    struct buffer *out = slice->out;
    char head[32];
    size_t size = (size_t)(text->put_head(slice->writer, head, slice->writer->measured_size) - head);

    buffer_reserve(out, size);
    memmove(out->data + offset + size, out->data + offset, out->size - offset);
    memcpy(out->data + offset, head, size);
    out->size += size;
}

bool slice_write_sized(struct slice *slice, const struct sized_text *text)
{
    struct rdb_writer *writer = slice->writer;
    size_t start = slice->out->size;
    bool is_first_slice = writer->pass == RDB_UNMEASURED;

    if (is_first_slice) {
        writer->pass = RDB_MEASURING;
        writer->measured_size = 0;
        text->begin(slice);
    }
    bool has_ended = text->write(slice);
    if (writer->pass == RDB_MEASURING) {
        writer->measured_size += slice->out->size - start;
        if (!has_ended || !is_first_slice) slice->out->size = start;
        if (!has_ended) return false;

        insert_head(slice, text, start);
        if (!is_first_slice) {
            writer->pass = RDB_MEASURED;
            text->begin(slice);
            return false;
        }
    }
    if (has_ended) writer->pass = RDB_UNMEASURED;
    return has_ended;
}
