/* rdb_load.h: loads a whole RDB file, which may hold anything, on all shards at once.
 *
 * Thread: one that is no worker, while the workers run. */
#pragma once

#include "net/buffer.h"

struct node;

struct rdb_summary {
    size_t size; /* Bytes consumed, the checksum included. Commands may follow. */
    int64_t key_count;
    int stream_database; /* From the auxiliary field repl-stream-db, or -1. */
};

/* The node must have none of the file's keys and function libraries. Keys past their deadline are loaded too, and
 * nothing is logged or announced. `bytes_loaded` is set to the offset that has been reached. A failure is appended to
 * `problem`, and may leave some keys loaded. Either way, nothing reads `file` afterwards. */
bool rdb_load(struct node *node, struct bytes file, _Atomic int64_t *bytes_loaded, struct rdb_summary *summary,
              struct buffer *problem);

/* The same for keys that join those of a running node. Each has a RESTORE as its effect, and a large value is put
 * together before its shard is taken. `is_called_off` is read with a shard in hand, and makes this stop. */
bool rdb_import(struct node *node, struct bytes file, const _Atomic bool *is_called_off, struct buffer *problem);
