/* buffer.h: bytes that grow. Zeroed, a buffer is empty and owns nothing. */
#pragma once

#include <stdarg.h>

#include "net/bytes.h"

struct buffer {
    char *data;
    size_t size, capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);
/* The same, but room to spare is taken only up to a capacity of about `limit`. */
void buffer_grow_within(struct buffer *buffer, size_t extra, size_t limit);
void buffer_free(struct buffer *buffer);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);

/* Returns room for `extra` more bytes. Write there, then pass the end to buffer_commit. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (UNLIKELY(buffer->capacity - buffer->size <= extra)) buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

static inline void buffer_commit(struct buffer *buffer, const char *end)
{
    buffer->size = (size_t)(end - buffer->data);
}

static inline void buffer_append(struct buffer *buffer, struct bytes bytes)
{
    buffer_commit(buffer, bytes_copy(buffer_reserve(buffer, bytes.size), bytes));
}

static inline void buffer_append_char(struct buffer *buffer, char character)
{
    *buffer_reserve(buffer, 1) = character;
    buffer->size++;
}

static inline void buffer_drop_front(struct buffer *buffer, size_t size)
{
    if (size) memmove(buffer->data, buffer->data + size, buffer->size -= size);
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data ? buffer->data : "", buffer->size};
}
