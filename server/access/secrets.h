/* secrets.h: which arguments must never be shown again: not in SLOWLOG, MONITOR, TXLOG, the log or an error.
 *
 * Thread: any. */
#pragma once

#include "server/commands/command.h"

/* What stands in a secret's place. */
#define REDACTED "(redacted)"

/* Whether argument `index` is a password or a user's name, or may be one. The request must have a command, but need
 * not be well-formed. */
bool argument_is_secret(const struct request *request, int index);

static inline struct bytes argument_as_shown(const struct request *request, int index)
{
    return argument_is_secret(request, index) ? BYTES(REDACTED) : request->argv[index];
}
