/* log_space.h: disk space for the log is taken before the writes that need it run, so that a full disk refuses a
 * write instead of losing it. Each worker draws on a share of its own, and comes here only when that is used up.
 *
 * Thread: whoever holds a shard. */
#pragma once

#include "net/base.h"

struct effects;
struct journal;

/* Makes room for `size` more bytes of effects. Returns an errno, or 0. */
int log_space_draw(struct journal *journal, struct effects *effects, size_t size);

/* Takes back all shares, when the journal has gone to another file. Needs every shard. */
void log_space_reset(struct journal *journal);
