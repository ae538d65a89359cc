/* dispatch.h: parses a connection's requests and sends each its way: refused, queued, run here, or into the window.
 *
 * Thread: the connection's. */
#pragma once

#include "net/base.h"

struct connection;
struct node;

/* Fills the connection's window. Returns how many requests it took. */
size_t dispatch_requests(struct connection *connection);

/* Why the node serves no keys of the slot just now, or NULL. The slot may be NO_SLOT. */
const char *dispatch_slot_refusal(const struct node *node, int slot);

/* Replies with Redis's "Protocol error", and has the connection closed. */
void dispatch_protocol_error(struct connection *connection, const char *reason);
