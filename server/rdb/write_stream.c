/* A stream as type 19: a node for each block, without the deleted entries; then the history, and the groups. */
#include <stdio.h>

#include "server/rdb/listpack.h"
#include "server/rdb/slice.h"
#include "server/rdb/stream.h"

static struct rdb_stream_progress *progress_of(struct slice *slice) { return &slice->writer->stream; }

static void write_raw_id(struct buffer *out, struct stream_id id)
{
    uint64_t parts[] = {htobe64(id.ms), htobe64(id.sequence)};
    buffer_append(out, (struct bytes){(const char *)parts, sizeof parts});
}

static void write_id(struct buffer *out, struct stream_id id)
{
    rdb_write_length(out, id.ms);
    rdb_write_length(out, id.sequence);
}

/* Nodes */

static void write_integer(struct slice *slice, int64_t value)
{
    buffer_commit(slice->out, listpack_put_integer(buffer_reserve(slice->out, LISTPACK_OVERHEAD_MAX), value));
    progress_of(slice)->element_count++;
}

static void write_word(struct slice *slice, struct bytes word)
{
    char tail[RDB_SUFFIX_MAX];
    int64_t integer;

    if (bytes_to_i64(word, &integer)) {
        write_integer(slice, integer);
        return;
    }
    buffer_commit(slice->out, listpack_put_string_head(buffer_reserve(slice->out, LISTPACK_OVERHEAD_MAX), word.size));
    size_t tail_size = (size_t)(listpack_put_string_tail(tail, word.size) - tail);
    ASSERT(tail_size <= sizeof tail);
    slice_write(slice, word, (struct bytes){tail, tail_size});
    progress_of(slice)->element_count++;
}

static void begin_listpack(struct slice *slice)
{
    struct rdb_stream_progress *progress = progress_of(slice);
    const struct stream_block *block = progress->block;

    progress->entries = progress->node_start;
    progress->entries_left = block->live_count;
    progress->words = block->data;
    progress->words_left = block->name_count;
    progress->entry_end = 0;
    progress->element_count = 0;
    write_integer(slice, block->live_count);
    write_integer(slice, 0);
    write_integer(slice, block->name_count);
}

static void begin_entry(struct slice *slice)
{
    struct rdb_stream_progress *progress = progress_of(slice);
    struct stream_id base = progress->block->first_id;
    struct stream_entry entry;

    ASSERT(stream_next(&progress->entries, &entry));
    write_integer(slice, entry.names ? RDB_ENTRY_SHARES_NAMES : 0);
    write_integer(slice, (int64_t)(entry.id.ms - base.ms));
    write_integer(slice, (int64_t)(entry.id.sequence - base.sequence));
    if (!entry.names) write_integer(slice, (int64_t)entry.field_count);

    progress->entries_left--;
    progress->words = entry.values;
    progress->words_left = entry.names ? entry.field_count : 2 * entry.field_count;
    progress->entry_end = (int64_t)(RDB_ENTRY_HEAD_COUNT + !entry.names + progress->words_left);
}

static bool write_listpack(struct slice *slice)
{
    struct rdb_stream_progress *progress = progress_of(slice);

    while (slice_continues(slice)) {
        if (progress->words_left) {
            progress->words_left--;
            write_word(slice, block_read_word(&progress->words));
            continue;
        }
        write_integer(slice, progress->entry_end);
        if (!progress->entries_left) {
            buffer_append_char(slice->out, (char)LISTPACK_END);
            return true;
        }
        begin_entry(slice);
    }
    return false;
}

static char *put_listpack_head(const struct rdb_writer *writer, char *to, size_t size)
{
    return listpack_put_header(rdb_put_length(to, LISTPACK_HEADER_SIZE + size), size, writer->stream.element_count);
}

static void write_history(struct buffer *out, const struct stream *stream)
{
    rdb_write_length(out, stream->length);
    write_id(out, stream->history.last_id);
    write_id(out, stream->first_id);
    write_id(out, stream->history.max_deleted_id);
    rdb_write_length(out, stream->history.entries_added);
}

static void begin_node(struct slice *slice)
{
    struct rdb_stream_progress *progress = progress_of(slice);

    progress->node_start = progress->entries;
    if (stream_next(&progress->entries, &(struct stream_entry){0})) {
        progress->block = progress->entries.block;
        rdb_write_length(slice->out, RDB_STREAM_ID_SIZE);
        write_raw_id(slice->out, progress->block->first_id);
        progress->stage = RDB_IN_NODE;
    } else {
        write_history(slice->out, progress->stream);
        rdb_write_length(slice->out, table_count(&progress->stream->groups));
        progress->stage = RDB_AT_GROUP;
    }
}

/* Groups */

/* Returns false if there is no more group. */
static bool begin_group(struct slice *slice)
{
    struct rdb_stream_progress *progress = progress_of(slice);
    const struct group *group = table_next(&progress->stream->groups, &progress->groups);
    char suffix[RDB_SUFFIX_MAX], *end = suffix;

    if (!group) return false;
    end = rdb_put_length(end, group->position.last_delivered_id.ms);
    end = rdb_put_length(end, group->position.last_delivered_id.sequence);
    end = rdb_put_length(end, (uint64_t)group->position.entries_read);
    end = rdb_put_length(end, group->pending.count);
    slice_write_string(slice, group->name, (struct bytes){suffix, (size_t)(end - suffix)});

    progress->group = group;
    progress->consumers = (struct table_iterator){0};
    progress->pending = id_tree_walk(&group->pending, STREAM_ID_MIN);
    progress->stage = RDB_IN_GROUP;
    return true;
}

static void write_delivery(struct slice *slice)
{
    struct rdb_stream_progress *progress = progress_of(slice);
    const struct delivery *delivery = id_tree_next(&progress->pending);

    if (delivery) {
        write_raw_id(slice->out, delivery->id);
        rdb_write_fixed(slice->out, (uint64_t)delivery->unix_ms, sizeof delivery->unix_ms);
        rdb_write_length(slice->out, delivery->count);
    } else {
        progress->owes_nobody = progress->group->nobody.pending.count;
        rdb_write_length(slice->out, table_count(&progress->group->consumers) + progress->owes_nobody);
        progress->stage = RDB_AT_CONSUMER;
    }
}

static struct bytes name_nobody(struct rdb_stream_progress *progress)
{
    size_t number = 0;

    do snprintf(progress->nobody_name, sizeof progress->nobody_name, RDB_NOBODY "%zu", number++);
    while (consumer_find(progress->group, bytes_of(progress->nobody_name)));
    return bytes_of(progress->nobody_name);
}

static void begin_consumer(struct slice *slice)
{
    struct rdb_stream_progress *progress = progress_of(slice);
    const struct group *group = progress->group;
    const struct consumer *consumer =
        progress->owes_nobody ? &group->nobody : table_next(&group->consumers, &progress->consumers);
    char suffix[RDB_SUFFIX_MAX], *end = suffix;

    progress->stage = consumer ? RDB_IN_CONSUMER : RDB_AT_GROUP;
    if (!consumer) return;
    end = rdb_put_fixed(end, (uint64_t)consumer->seen_unix_ms, sizeof consumer->seen_unix_ms);
    end = rdb_put_length(end, consumer->pending.count);
    slice_write_string(slice, progress->owes_nobody ? name_nobody(progress) : consumer->name,
                       (struct bytes){suffix, (size_t)(end - suffix)});
    progress->owes_nobody = false;
    progress->pending = id_tree_walk(&consumer->pending, STREAM_ID_MIN);
}

static void write_pending_id(struct slice *slice)
{
    const struct stream_id *id = id_tree_next(&progress_of(slice)->pending);

    if (id)
        write_raw_id(slice->out, *id);
    else
        progress_of(slice)->stage = RDB_AT_CONSUMER;
}

void rdb_begin_stream(struct slice *slice)
{
    const struct stream *stream = stream_view(entry_object(slice->entry));

    *progress_of(slice) =
        (struct rdb_stream_progress){.stream = stream, .entries = stream_walk(stream, ALL_IDS, OLDEST_FIRST)};
    rdb_write_length(slice->out, stream->blocks.count);
}

bool rdb_write_stream(struct slice *slice)
{
    static const struct sized_text listpack = {begin_listpack, write_listpack, put_listpack_head};
    struct rdb_stream_progress *progress = progress_of(slice);

    while (progress->stage == RDB_IN_NODE || slice_continues(slice)) {
        switch (progress->stage) {
        case RDB_AT_NODE: begin_node(slice); break;
        case RDB_IN_NODE:
            if (!slice_write_sized(slice, &listpack)) return false;
            progress->stage = RDB_AT_NODE;
            break;
        case RDB_AT_GROUP:
            if (!begin_group(slice)) return true;
            break;
        case RDB_IN_GROUP: write_delivery(slice); break;
        case RDB_AT_CONSUMER: begin_consumer(slice); break;
        case RDB_IN_CONSUMER: write_pending_id(slice); break;
        }
    }
    return false;
}
