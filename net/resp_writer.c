#include "net/resp_writer.h"

#include "net/real.h"

enum { SHORTEST_HEADER = sizeof "*0\r\n" - 1 };

bool resp_grow(struct resp_writer *writer, size_t extra)
{
    if (resp_is_overfull(writer)) return false;
    buffer_grow_within(&writer->output->buffer, extra, writer->limit ? writer->limit : SIZE_MAX);
    return true;
}

size_t resp_open_aggregate(struct resp_writer *writer)
{
    size_t mark = writer->output->buffer.size;
    resp_write_aggregate(writer, RESP_ARRAY, 0);
    return mark;
}

void resp_close_aggregate(struct resp_writer *writer, size_t mark, enum resp_aggregate type, size_t count)
{
    char storage[2 * RESP_HEADER_MAX];
    struct output header = {.buffer = {.data = storage, .capacity = sizeof storage}};

    if (resp_is_overfull(writer)) return; /* The mark may have been dropped. */
    resp_write_aggregate(&(struct resp_writer){.output = &header, .version = writer->version}, type, count);
    if (header.buffer.size > SHORTEST_HEADER)
        output_insert(writer->output, mark + 1, header.buffer.size - SHORTEST_HEADER);
    memcpy(writer->output->buffer.data + mark, storage, header.buffer.size);
}

static void write_line(struct resp_writer *writer, char type, struct bytes text)
{
    if (!resp_admits(writer, text.size)) return;
    struct buffer *buffer = &writer->output->buffer;
    char *to = buffer_reserve(buffer, text.size + 3);

    *to++ = type;
    for (size_t i = 0; i < text.size; i++)
        *to++ = (char)(text.data[i] == '\r' || text.data[i] == '\n' ? ' ' : text.data[i]);
    buffer_commit(buffer, bytes_copy(to, BYTES("\r\n")));
}

void resp_write_status(struct resp_writer *writer, struct bytes text) { write_line(writer, '+', text); }

void resp_write_error(struct resp_writer *writer, struct bytes code_and_text)
{
    write_line(writer, '-', code_and_text);
}

void resp_write_blob(struct resp_writer *writer, struct blob *blob)
{
    if (writer->copies_blobs || !blob->size) {
        resp_write_bulk(writer, blob_bytes(blob));
        return;
    }
    if (!resp_admits(writer, 0)) return;
    resp_append_header(&writer->output->buffer, '$', (int64_t)blob->size);
    output_splice(writer->output, blob);
    resp_write_raw(writer, BYTES("\r\n"));
}

void resp_write_null(struct resp_writer *writer)
{
    resp_write_raw(writer, writer->version == RESP2 ? BYTES("$-1\r\n") : BYTES("_\r\n"));
}

void resp_write_null_array(struct resp_writer *writer)
{
    resp_write_raw(writer, writer->version == RESP2 ? BYTES("*-1\r\n") : BYTES("_\r\n"));
}

void resp_write_boolean(struct resp_writer *writer, bool value)
{
    if (writer->version == RESP2)
        resp_write_integer(writer, value);
    else
        resp_write_raw(writer, value ? BYTES("#t\r\n") : BYTES("#f\r\n"));
}

static void write_line_or_bulk(struct resp_writer *writer, char type, struct bytes text)
{
    if (writer->version == RESP2)
        resp_write_bulk(writer, text);
    else
        write_line(writer, type, text);
}

void resp_write_double(struct resp_writer *writer, double value)
{
    write_line_or_bulk(writer, ',', DOUBLE_BYTES(value));
}

void resp_write_big_number(struct resp_writer *writer, struct bytes digits) { write_line_or_bulk(writer, '(', digits); }

void resp_write_verbatim(struct resp_writer *writer, const char *format, struct bytes text)
{
    struct buffer *buffer = &writer->output->buffer;

    if (writer->version == RESP2) {
        resp_write_bulk(writer, text);
        return;
    }
    if (!resp_admits(writer, text.size)) return;
    resp_append_header(buffer, '=', (int64_t)text.size + 4);
    buffer_printf(buffer, "%-3.3s:", format);
    buffer_append(buffer, text);
    buffer_append(buffer, BYTES("\r\n"));
}

void resp_append_array(struct buffer *buffer, const struct bytes *items, size_t count)
{
    resp_append_header(buffer, RESP_ARRAY, (int64_t)count);
    for (size_t i = 0; i < count; i++) resp_append_bulk(buffer, items[i]);
}
