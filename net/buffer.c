#include "net/buffer.h"

#include <stdio.h>

#include "net/memory.h"

enum { CAPACITY_MIN = 256 };

void buffer_grow(struct buffer *buffer, size_t extra) { buffer_grow_within(buffer, extra, SIZE_MAX); }

void buffer_grow_within(struct buffer *buffer, size_t extra, size_t limit)
{
    size_t needed = buffer->size + extra + 1;
    buffer->capacity = mem_good_size(MAX(needed, MAX(MIN(2 * buffer->capacity, limit), CAPACITY_MIN)));
    buffer->data = mem_realloc(buffer->data, buffer->capacity);
}

void buffer_free(struct buffer *buffer)
{
    mem_free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *to = buffer_reserve(buffer, 0);
    size_t room = buffer->capacity - buffer->size;
    size_t size = (size_t)vsnprintf(to, room, format, arguments);
    if (size >= room) vsnprintf(buffer_reserve(buffer, size), size + 1, format, again);
    va_end(again);
    buffer->size += size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}
