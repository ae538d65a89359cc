/* functions.h: the node's function libraries. Each is loaded into every shard's engine, or into none.
 *
 * Thread: a change takes every shard and `lock`, so whoever has either may read. */
#pragma once

#include <pthread.h>

#include "net/chain.h"
#include "net/counter.h"
#include "server/commands/call.h"
#include "server/scripts/hints.h"
#include "server/types/table.h"

struct function {
    struct bytes name, lower_name;
    struct bytes description; /* Without data if it has none. */
    unsigned flags;
    struct library *library;
    struct link link;
    int routines[]; /* By shard. */
};

struct library {
    struct bytes name, source;
    uint64_t fingerprint; /* Of the source, and never 0. */
    struct chain functions;
    struct link link;
};

/* Libraries whose names, and whose functions' names, all differ. */
struct catalog {
    struct table libraries, functions;
    struct chain in_order;
};

struct functions {
    pthread_mutex_t lock;
    struct catalog catalog;
    struct counter library_count, function_count;
    struct hints hints;
    struct buffer touched;   /* The names of the libraries in the latest change, with a space after each. */
    _Atomic uint64_t serial; /* Rises with each change of a library or its edition. */
};

/* What happens to the libraries that are there already. INSTALL_REPEAT replaces one only by the same source. */
enum install_policy { INSTALL_APPEND, INSTALL_REPEAT, INSTALL_REPLACE, INSTALL_FLUSH };

/* In any letter case. NULL if there is none. */
const struct function *functions_find(const struct functions *functions, struct bytes name);

const struct library *functions_find_library(const struct functions *functions, struct bytes name);

/* These two take the lock themselves. The second appends an RDB record for each library. */
enum reach functions_reach(struct functions *functions, struct bytes name);
void functions_dump(struct functions *functions, struct buffer *records);

/* The rest need every shard. One that fails has changed nothing, and has appended an error reply's text. */

const struct library *functions_load(const struct call *call, struct bytes source, enum install_policy policy,
                                     struct buffer *error);
bool functions_restore(const struct call *call, struct bytes records, enum install_policy policy, struct buffer *error);

/* False if there is no such library. */
bool functions_delete(struct node *node, struct bytes library_name);
void functions_flush(struct node *node, bool at_once);
