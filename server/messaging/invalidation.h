/* invalidation.h: the message that tells a tracker of changed keys, and its way to the right connection.
 *
 * Thread: whoever holds call->shard, and shares the trackers' lock. */
#pragma once

#include "server/messaging/tracking.h"

/* No keys means all keys. */
void invalidation_send(const struct call *call, const struct tracker *tracker, const struct bytes *keys, size_t count);
