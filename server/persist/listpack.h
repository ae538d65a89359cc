/* listpack.h: the packed sequence in which Redis stores small collections and the nodes of a stream.
 *
 *     size of it all | count | element, its size backwards | element, its size backwards | ... | end mark
 *
 * Thread: any. */
#pragma once

#include "server/persist/rdb_codec.h"

enum { LISTPACK_HEADER_SIZE = 6, LISTPACK_END = 0xff, LISTPACK_OVERHEAD_MAX = 10 };

/* These write at `to` at most LISTPACK_OVERHEAD_MAX bytes, and return the end. `size` leaves out the header. */
char *listpack_put_header(char *to, size_t size, size_t count);
char *listpack_put_integer(char *to, int64_t value);
/* What goes before, and after, the bytes of a string. */
char *listpack_put_string_head(char *to, size_t size);
char *listpack_put_string_tail(char *to, size_t size);
