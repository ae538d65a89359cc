/* screen.h: whether a request may go ahead, and the answer to one that may not.
 *
 * Thread: the connection's. */
#pragma once

#include "server/front/connection.h"

enum screening { REQUEST_PASSES, REQUEST_REFUSED, REQUEST_DETAINED };

/* One that passes has its route set, and one that is refused has been answered. A detained one comes again later. */
enum screening screen_request(struct connection *connection, const struct request *request, struct route *route);

/* Answers a request that must not run: with `error`, or if that is NULL, as unknown or of the wrong arity. */
void screen_refuse(struct connection *connection, const struct request *request, const char *error);

/* Replies with Redis's "Protocol error", and has the connection closed. */
void screen_protocol_error(struct connection *connection, const char *reason);

static inline bool is_to_be_debugged(const struct connection *connection, const struct command *command)
{
    return UNLIKELY(connection->client.debug_mode != DEBUG_OFF) && command->flags & CMD_RUNS_SCRIPT;
}
