/* transcript.h: the lines that the debugger will send at the next stop. */
#pragma once

#include "net/buffer.h"

enum { LINE_SIZE_MAX = 16 << 20 };

struct transcript {
    struct buffer line; /* The one being written. */
    struct buffer finished;
    int64_t finished_count;
    size_t value_size_max; /* At most LINE_SIZE_MAX. */
    bool knows_of_trimming;
};

void transcript_end_line(struct transcript *transcript);

/* The same for a line that shows a value, which is trimmed to value_size_max. */
void transcript_end_value(struct transcript *transcript);

/* Adds to the line and ends it. */
PRINTF_LIKE(2) void transcript_say(struct transcript *transcript, const char *format, ...);

/* Moves the lines to `resp`, as an array of status replies. */
void transcript_flush(struct transcript *transcript, struct buffer *resp);

void transcript_free(struct transcript *transcript);
