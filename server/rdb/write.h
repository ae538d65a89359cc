/* write.h: keys and values as RDB records, whole or in slices. docs/formats.md says which forms are written.
 *
 * Thread: whoever holds the entry's shard. A writer owns no memory, so it may be dropped at any point. */
#pragma once

#include "server/rdb/codec.h"
#include "server/types/hash.h"
#include "server/types/json/slices.h"
#include "server/types/list.h"
#include "server/types/set.h"
#include "server/types/stream/group.h"
#include "server/types/zset.h"

enum { RDB_SUFFIX_MAX = 4 * RDB_LENGTH_SIZE_MAX };

struct rdb_stream_progress {
    enum { RDB_AT_NODE, RDB_IN_NODE, RDB_AT_GROUP, RDB_IN_GROUP, RDB_AT_CONSUMER, RDB_IN_CONSUMER } stage;
    const struct stream *stream;

    struct stream_cursor node_start, entries;
    const struct stream_block *block;
    const uint8_t *words;
    size_t entries_left, words_left, element_count;
    int64_t entry_end; /* The integer that follows the words. */

    struct table_iterator groups, consumers;
    const struct group *group;
    struct id_cursor pending;
    bool owes_nobody;
    char nobody_name[32];
};

/* Zero all but the dialect at first. One writer serves any number of records, one after the other. */
struct rdb_writer {
    enum rdb_dialect dialect; /* Only decides how a hash with field deadlines is written. */
    bool needs_newer_version; /* Set once such a hash has been written. */

    enum { RDB_AT_RECORD, RDB_AT_VALUE, RDB_IN_VALUE } stage;
    struct bytes rest; /* Of a string that the last slice ended in, and the few bytes that follow that string. */
    char suffix[RDB_SUFFIX_MAX];
    size_t suffix_size;
    enum { RDB_UNMEASURED, RDB_MEASURING, RDB_MEASURED } pass;
    size_t measured_size;
    union {
        struct {
            struct list_walk walk;
            size_t left;
        } list;
        struct {
            struct hash_iterator iterator;
            struct hash_field field;
            bool is_at_value;
        } hash;
        struct set_iterator set;
        struct zset_iterator zset;
        struct rdb_stream_progress stream;
        struct json_slices json;
    };
};

/* Appends a key's record (deadline, type, key, value), or the next slice of about `budget` bytes of it. Returns true
 * when the record is complete; until then pass the same entry again, unchanged and unmoved. SIZE_MAX writes it whole.
 * A slice may spend its budget on measuring a part of the value, and append nothing. */
bool rdb_write_record(struct rdb_writer *writer, const struct entry *entry, struct buffer *out, size_t budget);

/* Fills an empty buffer with what DUMP gives. */
void rdb_write_payload(const struct entry *entry, enum rdb_dialect dialect, struct buffer *out);

/* The RDB_MAGIC_SIZE bytes that a file starts with. */
struct bytes rdb_magic(enum rdb_dialect dialect, bool needs_newer_version);

void rdb_write_aux(struct buffer *out, const char *name, struct bytes value);
void rdb_write_database(struct buffer *out, int index);
