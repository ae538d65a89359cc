/* connection.h: one client's socket, from its bytes to its window of requests and back.
 *
 * Thread:    its worker's, once connection_open has passed it there.
 * Invariant: it has one window at a time. Until that is complete, it parses nothing and its input stays put. */
#pragma once

#include "net/loop.h"
#include "net/transport.h"
#include "server/front/client.h"
#include "server/front/input.h"
#include "server/front/transaction.h"
#include "server/front/window.h"
#include "server/worker.h"

struct connection {
    struct client client;
    struct mail arrival;
    struct wire wire;
    struct input input;
    struct window window;
    struct transaction transaction;
    struct watching watching;
    struct output pushes; /* Messages that wait for the window's replies. */
    int64_t over_soft_limit_since_us;
    int64_t charge; /* What it adds to the total of budget.h. */
    const struct command *last_command;
    struct debug_session *debug_session;

    struct link detained_link; /* These two are under the lock of pause.c. */
    bool is_detained;

    struct link ready_link, unflushed_link, idle_link;
    bool is_ready, is_unflushed;
    int blocked_slot;
    bool is_blocked;
    bool is_suspended;
    bool is_muted;    /* The replies to its latest window are dropped. */
    bool was_woken;   /* The wake overtook the rest of the window that blocked. */
    bool is_finished; /* It runs no more requests, and closes when its replies have left. */
    bool is_killed;   /* It does not wait for that. */
};

extern const struct wire_handlers connection_handlers;

static inline struct node *node_of(const struct connection *connection) { return connection->client.worker->node; }

static inline struct connection *connection_of(struct client *client) { return (struct connection *)client; }

/* Registers an accepted socket and mails it to `worker`. With a `refusal`, the client gets only that. Any thread. */
void connection_open(struct worker *worker, struct transport transport, const struct endpoint *peer,
                     const struct endpoint *local, const char *refusal);

/* Registers the link to a primary, so that it can be listed and killed. The socket stays the caller's. Any thread. */
struct client *connection_list_primary(struct node *node, int fd);

/* Takes the connection off the ready list and fills a window. Returns how many requests that took. */
size_t connection_serve(struct connection *connection);

/* The window's last batch has come back. */
void connection_complete(struct connection *connection);

/* Takes the connection off the unflushed list. May free it. */
void connection_flush(struct connection *connection);

void connection_push(struct connection *connection, struct output *message, bool ends_block);
/* Has the output limit looked at again, though nothing was added. */
void connection_check_output(struct connection *connection);
void connection_kill(struct connection *connection);
