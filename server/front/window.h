/* window.h: the requests that a connection has under way, and the putting of their replies back in order.
 *
 * Each request either gets its reply on the spot or becomes an operation in the window's batch for one shard. When
 * the last batch is back, the replies are merged into the connection's output.
 *
 * Thread: the connection's. */
#pragma once

#include "net/arena.h"
#include "server/commands/call.h"
#include "server/shard/batch.h"

struct connection;

struct window {
    struct arena arena;         /* Arguments, operations, batches and steps. */
    struct step *first, *last;  /* Runs of replies, in request order. */
    struct output local;        /* Replies made on the spot after the first operation. */
    struct blob *long_argument; /* Borrowed from the input; or NULL. */
    uint64_t shards;            /* Those that have a batch. */
    unsigned pending;           /* Batches that are not back yet, and holds. */
    unsigned request_count, request_limit;
    bool is_sealed; /* Its last request must finish before another starts. */
    bool is_pinned; /* Only the shard of `pinned_slot` takes further commands. */
    int pinned_slot;
};

/* Where a reply made on the spot goes, and a call that replies there. */
struct output *window_local_output(struct connection *connection);
struct call window_local_call(struct connection *connection, const struct request *request);

/* Call after making a reply on the spot that may be far longer than its request. */
void window_seal_if_full(struct connection *connection);

/* Adds an operation for the slot's shard, or for any if it is NO_SLOT. The caller fills in what its kind needs. */
struct op *window_add(struct connection *connection, enum op_kind kind, int slot);

/* Adds an operation that runs as a node-wide job, and seals the window, which must have no other. */
struct op *window_add_job(struct connection *connection, enum op_kind kind, int slot);

/* Whether a command for the slot, or for NO_SLOT, may join the window. Shards run a window's batches side by side; so
 * once a command may send messages, they keep their order only if the commands after it stay on its shard. */
bool window_admits(struct connection *connection, int slot, bool may_send_messages);

/* Keeps a window that is under way, and its replies, back until each hold has been released. */
void window_hold(struct connection *connection);
void window_release(struct connection *connection);

/* Appends the replies to the connection's output. Returns whether the last request is blocked instead. */
bool window_merge(struct connection *connection);

void window_reset(struct window *window);

/* How many requests the window may take. It adapts, so that the replies to one window stay moderate. */
unsigned window_limit(const struct window *window);
