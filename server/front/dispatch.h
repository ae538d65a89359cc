/* dispatch.h: sends a request its way: refused, queued in a transaction, run here, or into the window.
 *
 * Thread: the connection's. */
#pragma once

#include "server/commands/command.h"

struct connection;

/* Returns false if the request has to wait for the next window. */
bool dispatch(struct connection *connection, struct request request);
