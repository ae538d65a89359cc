/* gather.h: replays a command whose keys lie in several slots, as a standalone server may have logged it.
 *
 * Thread: whoever holds every shard. */
#pragma once

#include "server/commands/call.h"

/* Like call_run. The keys that the command names are in call->slot while it runs, and back in their own afterwards. */
void call_run_gathered(struct call *call);
