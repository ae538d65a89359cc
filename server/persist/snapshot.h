/* snapshot.h: writes the whole node, as it is at one moment, to an RDB file, without a fork and while commands go on.
 *
 * Thread: the saver's, so there is one snapshot at a time. */
#pragma once

#include "server/commands/call.h"
#include "server/rdb/write.h"
#include "slots/slot_set.h"

struct snapshot {
    int fd; /* An empty file. */
    enum rdb_dialect dialect;
    /* Runs at the cut, with every shard in hand, and may append auxiliary fields. An errno calls the snapshot off. */
    int (*at_cut)(struct snapshot *snapshot, struct call *call, struct buffer *fields);
    const _Atomic bool *is_cancelled;
    const struct slot_set *only_slots; /* If set, the file has their keys and nothing else. */

    /* Results. */
    int64_t size;
    bool needs_newer_version;
};

/* Returns an errno, or 0. The file is complete then, but not yet synced. */
int snapshot_write(struct snapshot *snapshot, struct node *node);

/* The same into a new file at `path`, which is synced, or else removed. */
int snapshot_write_file(struct snapshot *snapshot, struct node *node, const char *path);
