/* client_row.h: a connection as CLIENT LIST shows it, without the line's end.
 *
 * Thread: any. */
#pragma once

#include "server/commands/call.h"

/* For the client's own thread, or a holder of the registry's lock. */
void client_row_append(const struct call *call, const struct client *client, struct buffer *text);

/* The row of the call's client, as running `command`. Takes the registry's lock. */
void client_row_append_caller(const struct call *call, const struct command *command, struct buffer *text);

static inline int64_t seconds_before(const struct call *call, int64_t unix_ms)
{
    return MAX(call->now_unix_ms - unix_ms, 0) / 1000;
}
