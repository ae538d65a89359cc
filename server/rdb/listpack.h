/* listpack.h: the packed sequence in which Redis stores small collections and the nodes of a stream.
 *
 *     size of it all | count | element, its size backwards | element, its size backwards | ... | end mark
 *
 * Thread: any. */
#pragma once

#include "server/rdb/codec.h"

enum { LISTPACK_HEADER_SIZE = 6, LISTPACK_END = 0xff, LISTPACK_OVERHEAD_MAX = 10 };

/* These write at `to` at most LISTPACK_OVERHEAD_MAX bytes, and return the end. `size` leaves out the header. */
char *listpack_put_header(char *to, size_t size, size_t count);
char *listpack_put_integer(char *to, int64_t value);
/* What goes before, and after, the bytes of a string. */
char *listpack_put_string_head(char *to, size_t size);
char *listpack_put_string_tail(char *to, size_t size);

struct listpack_element {
    struct bytes string; /* Without data if the element is an integer. */
    int64_t integer;
};

/* Reads a listpack that may hold anything. */
struct listpack_reader {
    struct bytes rest; /* The elements still to come. */
    size_t count, stated_count;
};

/* These two return false if it is malformed, and the second also at the end. */
bool listpack_open(struct listpack_reader *reader, struct bytes listpack);
bool listpack_next(struct listpack_reader *reader, struct listpack_element *element);

/* Whether all elements have been read, and were as many as the header says. */
bool listpack_is_done(const struct listpack_reader *reader);
