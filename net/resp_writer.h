/* resp_writer.h: writes replies in RESP2 or RESP3. Callers name the RESP3 type; RESP2 gets Redis's stand-in. */
#pragma once

#include "net/number.h"
#include "net/output.h"

enum resp_version { RESP2 = 2, RESP3 = 3 };
enum resp_aggregate { RESP_ARRAY = '*', RESP_MAP = '%', RESP_SET = '~', RESP_PUSH = '>' };
enum { RESP_HEADER_MAX = 1 + INTEGER_TEXT_MAX + 2 };

struct resp_writer {
    struct output *output;
    size_t limit; /* Unless 0: once the buffer is larger, what follows may be dropped, and the reply is of no use. */
    enum resp_version version;
    bool copies_blobs; /* Set where the reply is read back from the buffer, not sent. */
};

/* Writes a line such as "$5\r\n" and returns its end. */
static inline char *resp_header(char *to, char type, int64_t number)
{
    *to++ = type;
    if ((uint64_t)number < 100) {
        if (number >= 10) *to++ = (char)('0' + (unsigned)number / 10);
        *to++ = (char)('0' + (unsigned)number % 10);
    } else {
        to = write_i64(to, number);
    }
    return bytes_copy(to, BYTES("\r\n"));
}

/* Needs room for RESP_HEADER_MAX and two bytes beside the string, and returns its end. */
static inline char *resp_bulk(char *to, struct bytes bytes)
{
    return bytes_copy(bytes_copy(resp_header(to, '$', (int64_t)bytes.size), bytes), BYTES("\r\n"));
}

static inline void resp_append_header(struct buffer *buffer, char type, int64_t number)
{
    buffer_commit(buffer, resp_header(buffer_reserve(buffer, RESP_HEADER_MAX), type, number));
}

static inline void resp_append_bulk(struct buffer *buffer, struct bytes bytes)
{
    buffer_commit(buffer, resp_bulk(buffer_reserve(buffer, RESP_HEADER_MAX + bytes.size + 2), bytes));
}

/* An array of strings, which is also the form of a request. */
void resp_append_array(struct buffer *buffer, const struct bytes *items, size_t count);

static inline bool resp_is_overfull(const struct resp_writer *writer)
{
    return UNLIKELY(writer->output->buffer.size > writer->limit && writer->limit);
}

bool resp_grow(struct resp_writer *writer, size_t extra);

/* Makes room for a value with this many bytes of text, unless that would take an overfull buffer further. */
static inline bool resp_admits(struct resp_writer *writer, size_t text_size)
{
    const struct buffer *buffer = &writer->output->buffer;
    size_t extra = RESP_HEADER_MAX + text_size + 2;

    return LIKELY(buffer->capacity - buffer->size > extra) || resp_grow(writer, extra);
}

/* Appends bytes that are RESP already. */
static inline void resp_write_raw(struct resp_writer *writer, struct bytes encoded)
{
    if (resp_admits(writer, encoded.size)) buffer_append(&writer->output->buffer, encoded);
}

static inline void resp_write_integer(struct resp_writer *writer, int64_t value)
{
    if (resp_admits(writer, 0)) resp_append_header(&writer->output->buffer, ':', value);
}

static inline void resp_write_bulk(struct resp_writer *writer, struct bytes bytes)
{
    if (resp_admits(writer, bytes.size)) resp_append_bulk(&writer->output->buffer, bytes);
}

/* A map counts pairs. */
static inline void resp_write_aggregate(struct resp_writer *writer, enum resp_aggregate type, size_t count)
{
    if (!resp_admits(writer, 0)) return;
    if (writer->version == RESP2 && type == RESP_MAP) count *= 2;
    resp_append_header(&writer->output->buffer, (char)(writer->version == RESP2 ? RESP_ARRAY : type), (int64_t)count);
}

/* For an aggregate whose size is known only at its end: open, write the elements, close with the returned mark. */
size_t resp_open_aggregate(struct resp_writer *writer);
void resp_close_aggregate(struct resp_writer *writer, size_t mark, enum resp_aggregate type, size_t count);

/* In these two, line breaks become spaces, so that a client's text cannot forge a reply. */
void resp_write_status(struct resp_writer *writer, struct bytes text);
void resp_write_error(struct resp_writer *writer, struct bytes code_and_text);

void resp_write_blob(struct resp_writer *writer, struct blob *blob);
void resp_write_null(struct resp_writer *writer);
void resp_write_null_array(struct resp_writer *writer);
void resp_write_boolean(struct resp_writer *writer, bool value);
void resp_write_double(struct resp_writer *writer, double value);
void resp_write_big_number(struct resp_writer *writer, struct bytes digits);
/* `format` has three letters, such as "txt". */
void resp_write_verbatim(struct resp_writer *writer, const char *format, struct bytes text);
