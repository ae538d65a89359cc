/* field_clause.h: parses the commands that name their fields as "FIELDS numfields field ...". Each kind has a grammar
 * and error texts of its own. A false result has sent the error. */
#pragma once

#include "server/commands/arguments.h"

enum field_condition {
    IF_NO_DEADLINE = 1 << 0, /* NX */
    IF_DEADLINE = 1 << 1,    /* XX */
    IF_LATER = 1 << 2,       /* GT */
    IF_EARLIER = 1 << 3,     /* LT */
    IF_NONE_EXISTS = 1 << 4, /* FNX */
    IF_ALL_EXIST = 1 << 5,   /* FXX */
};

struct field_clause {
    const struct bytes *words; /* Names; for HSETEX each is followed by a value. */
    size_t word_count;
    unsigned condition;
    struct bytes condition_word;
    int64_t deadline_unix_ms; /* To give to the fields; may be NO_DEADLINE or KEEP_DEADLINE. */
};

/* For a command that has nothing else after its key. */
bool parse_plain_clause(struct call *call, struct field_clause *clause);

bool parse_hexpire(struct call *call, enum time_form form, struct field_clause *clause);
bool parse_hgetex(struct call *call, struct field_clause *clause);
bool parse_hsetex(struct call *call, struct field_clause *clause);
