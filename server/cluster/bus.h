/* bus.h: the sockets of the cluster bus: who may connect, and packets in and out.
 *
 * Thread: the control thread's. It changes them under the control's lock, so a holder of that may read. */
#pragma once

#include <poll.h>

#include "net/chain.h"
#include "net/socket.h"
#include "net/transport.h"
#include "slots/agent/agent.h"

struct bus_link {
    struct link chained;
    uint64_t number;
    struct transport transport;
    bool is_connecting;
    int64_t created_unix_ms;
    struct node_id peer_id; /* Of the last packet's sender. */
    struct endpoint peer, local;
    struct buffer input, output;
    size_t sent; /* Of the output. */
};

struct bus {
    /* Set by the owner. The handler gets the packet's bytes too, and must not call the bus. */
    void (*handle)(struct bus *bus, const struct event *event, struct bytes bytes);
    struct buffer allowed; /* See networks.h. */
    size_t output_limit;   /* 0 for none. */
    bool has_tls;          /* Then a certificate admits a peer, wherever it is. */

    struct listeners listeners;
    struct endpoint source; /* Peers take the address that a link comes from for this node's own. */
    int wake_fd;
    struct chain links;
    uint64_t accepted_count;
    struct buffer polled;   /* Of struct pollfd: the wake descriptor, the listeners, the links. */
    struct buffer received; /* Lent to each link in turn, so that its own input stays small. */
    int64_t refusal_logged_ms;
    bool lacks_descriptors;

    uint64_t sent_counts[PACKET_TYPES], received_counts[PACKET_TYPES], overflow_count;
};

void bus_init(struct bus *bus);

/* Listens on each of the `bind` addresses, or on none: then it returns false with errno set. */
bool bus_listen(struct bus *bus, const char *addresses, int port);

/* Waits for the sockets or for bus_wake, and changes nothing that others read. A negative timeout is none. */
void bus_wait(struct bus *bus, int64_t timeout_ms);
/* Any thread. */
void bus_wake(struct bus *bus);

/* Accepts and reads what bus_wait has found. */
void bus_receive(struct bus *bus);

/* Carries out the agenda's actions, and sends what the sockets will take. */
void bus_act(struct bus *bus, const struct agenda *agenda);

static inline struct bus_link *bus_link_of(struct link *link) { return CONTAINER_OF(link, struct bus_link, chained); }
