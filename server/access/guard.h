/* guard.h: the one place that decides whether a call's user may run it: on arrival, at EXEC, from a script, or after it
 * has waited.
 *
 * Thread: the one that runs the call. */
#pragma once

#include "server/access/selector.h"
#include "server/commands/call.h"

enum checkpoint { ON_ARRIVAL, ON_QUEUEING, ON_EXEC, ON_SCRIPT_CALL, AFTER_WAITING };

/* Whether the call has to be judged at all. With the node in hand, its user may have changed since it was sent. */
static inline bool guard_applies(const struct call *call)
{
    return UNLIKELY(call->flags & (CALL_RESTRICTED | CALL_HOLDS_NODE));
}

/* Returns the error for a call that is denied, valid until the thread's next one, and notes it for ACL LOG; or NULL.
 * `sent` is the command that the client sent for it, such as EXEC or EVAL. */
const char *guard_refusal(const struct call *call, enum checkpoint checkpoint, const struct command *sent);

/* Runs the call, or else answers it with its refusal. */
void guard_run(struct call *call, enum checkpoint checkpoint, const struct command *sent);

/* These two leave no trace. */
bool guard_allows(const struct call *call, const struct request *request);
/* For a command that goes on to read keys which its arguments do not name. */
bool guard_allows_any_key(const struct call *call);

/* Appends the reason for a denial. It names the key or channel only if `is_frank`. */
void guard_explain(struct verdict verdict, struct bytes user, const struct request *request, bool is_frank,
                   struct buffer *text);
