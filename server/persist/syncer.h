/* syncer.h: the thread that syncs the log, so that no shard waits for a disk, and that retries a failed write.
 *
 * Thread: it shares all its state through the journal's lock. */
#pragma once

struct journal;

void syncer_start(struct journal *journal);
