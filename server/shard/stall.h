/* stall.h: keeps the node alive around a long script.
 *
 * The worker inside the script goes on serving its connections, and has other workers run the other shards. Work for
 * the shards that it holds waits until busy-reply-threshold has passed, and gets BUSY from then on.
 *
 * Thread: the worker that runs the script. */
#pragma once

#include "server/commands/call.h"

struct stall {
    uint64_t shards; /* Those that the script holds; 0 if the worker is not stalled. */
    int64_t since_us;
    uint64_t visits_left; /* Shards that the worker meant to run after the current one. */
    bool is_letting_pass;
};

/* A script calls this about once a millisecond, between commands, from its first millisecond on. `busy_error` must
 * be a constant. Front-end commands such as SCRIPT KILL run inside. The stall ends with the unit. */
void call_keep_serving(const struct call *call, const char *busy_error);

/* The same for a command that waits for another server, except that nobody gets BUSY. Outside a transaction or script,
 * a batch overtakes it if `may_pass` holds for each of its commands. */
void call_let_pass(const struct call *call, bool (*may_pass)(const struct call *call, const struct request *request));

void stall_end(struct worker *worker);

/* Has a worker that is not stalled visit these shards. */
void stall_pass_on(struct worker *worker, uint64_t visits);
