/* stream.h: a log of entries in the order of their IDs, with its consumer groups (group.h).
 *
 * The fields are there to be read; every change goes through a function here or in group.h. To save a stream, walk it,
 * resuming after the last ID seen. To build one, append its entries, set its history, and add its groups.
 *
 * Thread:     whoever holds the shard.
 * Invariants: every block has a live entry, and those of one block are below the next block's first ID;
 *             history.last_id is at least the ID of every entry. */
#pragma once

#include "server/types/stream/block.h"
#include "server/types/stream/id_tree.h"
#include "server/types/table.h"
#include "server/types/undo.h"

/* What a stream remembers beyond the entries that it still has. */
struct stream_history {
    struct stream_id last_id;
    struct stream_id max_deleted_id; /* By XDEL; trimming does not count. */
    uint64_t entries_added;
};

struct stream {
    struct stream_block *newest; /* NULL if there is no entry. */
    size_t length;
    struct stream_history history;
    struct stream_id first_id; /* 0-0 if there is no entry. */
    struct id_tree blocks;
    struct table groups;
    bool is_followed; /* By an undo, as of stream_open. */
};

/* The handle in a key's entry (entry.h) is the stream's address. stream_open fills a zeroed one; each command
 * that changes the stream begins with it. */
struct stream *stream_open(void *object);
const struct stream *stream_view(const void *object);

/* Whether a change must record its undo. A stream, its groups and its consumers never move, so steps point at them. */
static inline bool stream_is_followed(const struct stream *stream)
{
    return UNLIKELY(stream->is_followed) && undo_under_way;
}

/* The entry's ID must be above history.last_id, and new_entry_size at most STREAM_ENTRY_MAX. */
void stream_append(struct stream *stream, const struct new_entry *entry, struct block_limits limits);

/* Takes over a block whose entries are all live, and above history.last_id. */
void stream_append_block(struct stream *stream, struct stream_block *block);

/* These return whether the entry existed. The second is for trimming, and leaves the history alone. */
bool stream_delete(struct stream *stream, struct stream_id id);
bool stream_remove(struct stream *stream, struct stream_id id);

/* The oldest entry goes while there are more than `max_length`, or while its ID is below `min_id`. */
struct stream_trim {
    size_t max_length;
    struct stream_id min_id;
    bool whole_blocks;
    size_t limit; /* With `whole_blocks`, the most entries to remove; 0 for no limit. */
};

/* Whether the threshold lets the whole block go. */
static inline bool stream_trim_covers(const struct stream *stream, const struct stream_trim *trim,
                                      const struct stream_block *block)
{
    return stream->length - block->live_count >= trim->max_length || id_less(block->last_id, trim->min_id);
}

/* Returns how many entries it removed. */
size_t stream_trim(struct stream *stream, const struct stream_trim *trim);

void stream_set_history(struct stream *stream, struct stream_history history);

/* These return false if there is no such entry. */
bool stream_find(const struct stream *stream, struct stream_id id, struct stream_entry *entry);
bool stream_first(const struct stream *stream, struct stream_entry *entry);
bool stream_last(const struct stream *stream, struct stream_entry *entry);

/* Both ends belong to a range. */
struct id_range {
    struct stream_id low, high;
};

#define ALL_IDS ((struct id_range){STREAM_ID_MIN, STREAM_ID_MAX})

enum walk_direction { OLDEST_FIRST, NEWEST_FIRST };

/* Lasts until an entry is added or removed. */
struct stream_cursor {
    const struct stream *stream;
    struct id_range range;
    enum walk_direction direction;
    const struct stream_block *block;
    size_t position; /* Between two records: how many of the block's lie before it. */
};

struct stream_cursor stream_walk(const struct stream *stream, struct id_range range, enum walk_direction direction);
bool stream_next(struct stream_cursor *cursor, struct stream_entry *entry);
