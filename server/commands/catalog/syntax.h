/* syntax.h: turns a row's syntax line into the tree of arguments that COMMAND DOCS reports.
 *
 *     word    a value            [a | b]    an optional choice      a [a ...]    one or more
 *     WORD    a token            <a | b>    a required choice       [a ...]      none or more */
#pragma once

#include "net/arena.h"

enum argument_kind { ARGUMENT_VALUE, ARGUMENT_TOKEN, ARGUMENT_BLOCK, ARGUMENT_CHOICE };

struct argument {
    enum argument_kind kind;
    struct bytes name;  /* A block or a choice borrows that of its first part. */
    struct bytes token; /* The word that comes first, if any. */
    bool optional, multiple, multiple_token;
    struct argument *parts, *next;
};

/* Returns the first argument, or NULL if there is none. The tree points into `syntax` and `arena`. */
struct argument *syntax_parse(const char *syntax, struct arena *arena);
