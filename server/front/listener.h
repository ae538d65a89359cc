/* listener.h: accepts clients and deals them out to the workers.
 *
 * Thread: the main one, which runs no command, so that a client can always connect. */
#pragma once

#include <poll.h>

#include "net/socket.h"
#include "server/admin/settings.h"

struct node;

struct listener {
    /* Those for TLS, those for plain text, the Unix socket, and the descriptor that ends listener_run. */
    struct pollfd sockets[2 * BIND_ADDRESSES_MAX + 2];
    nfds_t count, tls_count;
    int spare_fd; /* Given up when descriptors run out, so that a client can be told so. */
    bool is_stuck;
    int64_t quiet_until_ms; /* About a lack of descriptors. */
    unsigned next_worker;
};

/* Ends the process if an address cannot be had. */
void listener_open(struct listener *listener, const struct settings *settings);

/* Returns when `stop_fd` becomes readable. */
void listener_run(struct listener *listener, struct node *node, int stop_fd);

void listener_close(struct listener *listener, const struct settings *settings);
