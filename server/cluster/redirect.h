/* redirect.h: MOVED, ASK, TRYAGAIN and CLUSTERDOWN, for work on a slot that fails cluster_serves. The shard has the
 * last word, since the slot may have changed hands while the work was on its way there.
 *
 * Thread:   see each function.
 * Lifetime: each function returns the error, valid until the thread's next call here, or NULL if the work may run. */
#pragma once

#include "server/shard/batch.h"

/* For whoever holds call->shard. Judges the requests from `first` on together; work without keys may always run. */
const char *redirect_work(const struct call *call, const struct queued *first);

/* The same for a command that a script calls. */
const char *redirect_script_call(const struct call *call);

/* Any thread. Looks at no key, so it lets pass what a moving slot may still refuse. */
const char *redirect_early(struct node *node, const struct command *command, unsigned call_flags, int slot);
