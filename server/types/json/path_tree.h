/* path_tree.h: a parsed path, as path_parse.c builds it and path_select.c runs it. */
#pragma once

#include "server/types/json/path.h"

enum selector_kind { SELECT_NAME, SELECT_INDEX, SELECT_SLICE, SELECT_ALL, SELECT_FILTER };

struct path_slice {
    int64_t start, stop, step;
};

struct path_selector {
    enum selector_kind kind;
    struct path_selector *next; /* In a union. */
    union {
        struct bytes name;
        int64_t index;
        struct path_slice slice;
        struct path_term *filter;
    };
};

struct path_step {
    struct path_step *next;
    struct path_selector selector;
    bool descends;
};

enum term_kind {
    /* These give values. */
    TERM_LITERAL,
    TERM_RELATIVE_QUERY,
    TERM_ABSOLUTE_QUERY,
    TERM_LENGTH,
    TERM_COUNT,
    TERM_VALUE,
    /* These are true or false. */
    TERM_OR,
    TERM_AND,
    TERM_NOT,
    TERM_EQUAL,
    TERM_UNEQUAL,
    TERM_LESS,
    TERM_AT_MOST,
    TERM_GREATER,
    TERM_AT_LEAST,
    TERM_MATCH,
    TERM_SEARCH,
};

/* A part of a filter. */
struct path_term {
    enum term_kind kind;
    size_t memo;            /* From 1 on for a term that does not depend on @, and so is worked out only once. */
    struct path_term *next; /* Among the operands of another term. */
    union {
        struct json literal;
        struct path_step *steps;
        struct path_term *operands;
    };
};
