/* idle.h: what befalls a connection that is silent: the setting timeout, the end of its time above the soft output
 * limit, and a new maxmemory-clients. A worker looks through its connections only when one of them may be due, and at
 * most once a second.
 *
 * Thread: the worker's. */
#pragma once

#include "net/chain.h"

struct worker;

struct idle_watch {
    struct chain connections;
    int64_t due_unix_ms; /* 0 for never. */
    int64_t timeout_s;   /* The setting that it was worked out for. */
    int64_t budget;      /* The one that the connections have been charged under. */
};

/* Has the connections reviewed at about this time, if not sooner. */
void idle_expect(struct idle_watch *watch, int64_t unix_ms);

/* At the start of each turn of the loop. */
void idle_review(struct worker *worker);
