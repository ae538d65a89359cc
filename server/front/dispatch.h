/* dispatch.h: parses a connection's requests and sends each its way: refused, queued, run here, or into the window.
 *
 * Thread: the connection's. */
#pragma once

#include "net/base.h"

struct connection;

/* Fills the connection's window. Returns how many requests it took. */
size_t dispatch_requests(struct connection *connection);

/* Replies with Redis's "Protocol error", and has the connection closed. */
void dispatch_protocol_error(struct connection *connection, const char *reason);
