/* shebang.h: the first line of a script or library, such as "#!lua flags=no-writes", and the flags that it can set.
 * The parsers return false after appending an error reply's text. */
#pragma once

#include "net/buffer.h"

enum script_flag {
    SCRIPT_NO_WRITES = 1 << 0,
    SCRIPT_ALLOW_OOM = 1 << 1,
    SCRIPT_ALLOW_STALE = 1 << 2,
    SCRIPT_NO_CLUSTER = 1 << 3,
    SCRIPT_ALLOW_CROSS_SLOT_KEYS = 1 << 4,
    SCRIPT_ATOMIC = 1 << 5,     /* slotd's own: an error undoes all that it did. */
    SCRIPT_UNDECLARED = 1 << 6, /* It has no shebang, so each command that it calls is judged on its own. */
};

enum { SCRIPT_NAMED_FLAG_COUNT = 6 };

/* In the order of the flags' bits. */
extern const char *const script_flag_names[SCRIPT_NAMED_FLAG_COUNT];

/* 0 if there is no such flag. */
unsigned script_flag_named(struct bytes name);

bool shebang_parse_script(struct bytes source, unsigned *flags, struct buffer *error);
bool shebang_parse_library(struct bytes source, struct buffer *name, struct buffer *error);

/* What follows the shebang, if there is one, from its line break on, so that lines keep their numbers. */
struct bytes shebang_skip(struct bytes source);

/* The rule for the names of libraries and functions. */
bool is_valid_name(struct bytes name);

#define ERR_INVALID_NAME \
    "ERR Library names can only contain letters, numbers, or underscores(_) and must be at least one character long"
