/* capture.h: one shard's part of a snapshot: its keys as they were at the cut, written in slices while commands go on.
 *
 * Every entry has a mark, one bit. The cut flips the mark that each keyspace expects, so all its entries become
 * unsaved at once. A walk saves them and sets their marks; a key that is about to change is saved out of turn, and a
 * new key is born saved. A keyspace that is flushed meanwhile passes to the capture.
 *
 * Thread:    whoever holds the shard.
 * Invariant: outside a snapshot, every entry's mark is its keyspace's. */
#pragma once

#include "server/rdb/write.h"
#include "server/shard/keyspace.h"
#include "slots/slot_set.h"

struct shard;

struct capture_source {
    struct capture *capture;
    struct keyspace *keyspace;
    int database_index; /* At the cut. */
    bool is_detached;
};

struct capture {
    struct capture_source *sources;
    int source_count;
    const struct slot_set *only_slots; /* If set, the keys of other slots only have their marks set. */
    bool is_discarding;                /* The snapshot has failed, but the marks must still be set. */

    /* The walk. */
    int source;
    size_t table;
    uint64_t cursor;
    struct buffer found;

    struct buffer records;
    int database_index; /* Selected at the end of `records`, or -1. */
    struct rdb_writer writer;

    /* A value too large for one slice. Its record begins at the end of one chunk, and fills the next ones alone. */
    struct entry *large_entry;
    struct rdb_writer large_writer;
    struct buffer large_rest;
    bool is_inside_record;

    int64_t memory, chunk_memory; /* Its part of capture_memory(), and the latest chunk's part of that. */
};

/* The cut. Needs every shard in hand, so that all captures begin at one moment. */
void capture_begin(struct capture *capture, struct shard *shard, enum rdb_dialect dialect);

/* Works for a fraction of a millisecond, and exchanges the empty `chunk` for what has been written. If that leaves
 * `is_inside_record` set, nothing else may come between this chunk and the next. Returns false with the last one. */
bool capture_next(struct capture *capture, struct buffer *chunk);

/* After the last chunk. Any thread. */
void capture_free(struct capture *capture);

/* The bytes in the buffers of all captures. The memory limit leaves them out: evicting a key that is not saved yet only
 * moves it there, so counting them would evict one key after another. Any thread. */
int64_t capture_memory(void);

void capture_save(struct keyspace *keyspace, struct entry *entry);

/* Whatever changes, moves or removes an entry calls this first. */
static inline void capture_before_change(struct keyspace *keyspace, struct entry *entry)
{
    if (UNLIKELY(entry->mark != keyspace->mark)) capture_save(keyspace, entry);
}
