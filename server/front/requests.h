/* requests.h: reads requests from a connection's input, within the limits on their size, and dispatches them.
 *
 * Thread: the connection's. */
#pragma once

#include "net/base.h"

struct connection;

/* Fills the connection's window. Returns how many requests it took. */
size_t requests_take(struct connection *connection);
