/* syncer.h: the thread that syncs the log, so that no shard waits for a disk, and that retries a failed write. */
#pragma once

struct journal;

void syncer_start(struct journal *journal);
