/* transaction.h: a connection's side of MULTI and WATCH. Commands are queued here; EXEC sends them to their shard as
 * one operation, in the same window as the requests around it.
 *
 * Thread: the connection's. */
#pragma once

#include "net/arena.h"
#include "server/commands/call.h"
#include "server/shard/batch.h"

struct connection;

struct transaction {
    bool is_open, has_failed, is_atomic;
    bool is_node_wide, spans_slots;
    int slot;
    unsigned command_flags; /* Of all queued commands together. */
    uint32_t count;
    size_t size;
    struct queued *first, **end;
    /* A pipelined transaction points into the input and copies nothing. Only if its window ends first do the requests
     * from `borrowed` on move to `arena`. */
    struct queued **borrowed;
    struct arena arena;
};

struct watching {
    struct watcher *watcher; /* With the shard of `slot`. */
    struct txlog_key *stray; /* The first key that was watched in another slot, if any. */
    int slot;
    uint32_t key_count;
    size_t size; /* Roughly what the watches take. */

    /* The first WATCH, until its window is complete, and how many requests that had before it. */
    struct op *opening;
    unsigned opening_place;
    enum { PACE_NONE, PACE_OFFERED, PACE_HURRIED } pace; /* Unless none, a blocked connection waits for its turn. */
};

void transaction_begin(struct transaction *transaction);

/* Queues the request and replies, or returns an error. */
const char *transaction_queue(struct connection *connection, const struct request *request, struct route route);

/* Notes that a request was refused with `error`, which dooms the transaction if one is open. */
void transaction_note_refusal(struct transaction *transaction, const struct call *call, const char *error);

/* Copies what an open transaction has borrowed from the window. */
void transaction_keep(struct transaction *transaction);

/* These end the transaction and the watches. transaction_abort replies EXECABORT, giving `cause`. */
void transaction_exec(struct connection *connection, struct call *call);
void transaction_abort(struct connection *connection, struct call *call, const char *cause);
void transaction_discard(struct connection *connection);

/* Watches the call's keys, and sees to the reply. */
void watching_add(struct connection *connection, struct call *call);

/* Call once a window is filled. Lets pacing hold back a first WATCH that nothing follows. */
void watching_offer_to_wait(struct connection *connection);
/* Call once the window of a first WATCH is complete. If that was redirected, the connection is bound to no slot. */
void watching_confirm(struct connection *connection);
/* Asks for the reply to a WATCH that is held back. */
void watching_hurry(struct connection *connection);

void watching_end(struct connection *connection);
