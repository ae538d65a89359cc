/* resp_parser.h: reads requests, as RESP arrays or as inline commands.
 *
 * Arguments point into the input. Time and memory follow the bytes received, never a length that was announced. */
#pragma once

#include "net/arena.h"

enum { RESP_LINE_MAX = 64 * 1024 };

enum parse_result { PARSE_DONE, PARSE_INCOMPLETE, PARSE_MALFORMED };

/* Remembers how much of an incomplete request has been checked. Start it zeroed. */
struct resp_parser {
    size_t checked;
    int64_t arguments_left;
};

struct frame {
    struct bytes *argv; /* In the arena. */
    int argc;           /* 0 for an empty request, which gets no reply. */
    size_t size;
    char error[48];
};

/* Reads the request at the start of `input`, which is not empty. After PARSE_INCOMPLETE, pass the same start again. */
enum parse_result resp_parse(struct resp_parser *parser, struct bytes input, int64_t bulk_max, struct arena *arena,
                             struct frame *frame);

struct request_excess {
    enum { NO_EXCESS, TOO_MANY_ARGUMENTS, TOO_LONG_AN_ARGUMENT } kind;
    /* Of the argument that is too long. The offsets are those of its '$' and of its first byte. */
    int index;
    size_t header_offset, offset, size;
};

/* Whether what has arrived of the request at the start of `input` announces more than these limits. */
struct request_excess resp_excess(struct bytes input, int count_max, int64_t bulk_max);
