#include "server/types/stream/stream.h"

#include "net/memory.h"
#include "server/types/stream/group.h"
#include "server/types/value.h"

/* An item of stream->blocks. */
struct indexed_block {
    struct stream_id first_id;
    struct stream_block *block;
};

static const struct stream empty_stream = {.blocks.item_size = sizeof(struct indexed_block)};

struct stream *stream_open(void *object)
{
    struct stream **handle = object;
    if (!*handle) *handle = mem_duplicate(&empty_stream, sizeof empty_stream);
    (*handle)->is_followed = undo_handle(object);
    return *handle;
}

const struct stream *stream_view(const void *object)
{
    const struct stream *stream = *(struct stream *const *)object;
    return stream ? stream : &empty_stream;
}

static struct stream_block *block_of(const struct indexed_block *item) { return item ? item->block : NULL; }
static struct stream_block *oldest_block(const struct stream *stream)
{
    return block_of(id_tree_first(&stream->blocks));
}

/* The only block that can hold a live entry with this ID. */
static struct stream_block *block_for(const struct stream *stream, struct stream_id id)
{
    if (stream->newest && !id_less(id, stream->newest->first_id)) return stream->newest;
    return block_of(id_tree_at_most(&stream->blocks, id));
}

/* For a new block, or the newest one at a new address. */
static void set_newest(struct stream *stream, struct stream_block *block)
{
    struct indexed_block *item = id_tree_insert(&stream->blocks, block->first_id);
    stream->newest = item->block = block;
}

/* The next block will probably grow as large as this one did, but one huge entry says little about the next. */
static size_t close_newest(struct stream *stream)
{
    enum { EXPECTED_SIZE_MAX = 8192 };

    set_newest(stream, block_shrink_to_fit(stream->newest));
    return stream->newest->capacity < EXPECTED_SIZE_MAX ? stream->newest->capacity : 0;
}

static void unlist_block(struct stream *stream, const struct stream_block *block)
{
    id_tree_remove(&stream->blocks, block->first_id, NULL);
    if (block == stream->newest) stream->newest = block_of(id_tree_last(&stream->blocks));
}

/* The steps of an undo. Blocks move, so a step finds its own by ID; the totals are restored on their own. */

static void remember_totals(struct stream *stream)
{
    if (!stream_is_followed(stream)) return;
    undo_save(&stream->length, sizeof stream->length);
    undo_save(&stream->history, sizeof stream->history);
    undo_save(&stream->first_id, sizeof stream->first_id);
}

static void reverse_new_block(void *stream, UNUSED const void *note)
{
    struct stream_block *block = ((struct stream *)stream)->newest;

    unlist_block(stream, block);
    mem_free(block);
}

static void reverse_append(void *stream, const void *header)
{
    block_rewind(((struct stream *)stream)->newest, header);
}

static void reverse_block_drop(void *target, const void *note)
{
    struct stream *stream = target;

    set_newest(stream, ((const struct indexed_block *)note)->block);
    stream->newest = block_of(id_tree_last(&stream->blocks));
}

static void reverse_entry_drop(void *stream, const void *note)
{
    const struct stream_id *id = note;
    struct stream_block *block = block_for(stream, *id);

    block_undelete(block, block_count_below(block, *id));
}

void stream_append(struct stream *stream, const struct new_entry *entry, struct block_limits limits)
{
    ASSERT(id_less(stream->history.last_id, entry->id));

    bool fits = stream->newest && block_accepts(stream->newest, entry, limits);
    remember_totals(stream);
    if (stream_is_followed(stream))
        undo_on_rollback(fits ? reverse_append : reverse_new_block, stream, stream->newest,
                         fits ? sizeof *stream->newest : 0);

    if (!stream->newest) {
        set_newest(stream, block_create(entry, 0));
        stream->first_id = entry->id;
    } else if (fits) {
        uint32_t capacity = stream->newest->capacity;
        struct stream_block *block = block_append(stream->newest, entry);
        if (block->capacity != capacity) set_newest(stream, block);
    } else {
        set_newest(stream, block_create(entry, close_newest(stream)));
    }
    stream->length++;
    stream->history.last_id = entry->id;
    stream->history.entries_added++;
}

void stream_append_block(struct stream *stream, struct stream_block *block)
{
    ASSERT(id_less(stream->history.last_id, block->first_id));

    if (!stream->newest) stream->first_id = block->first_id;
    stream->length += block->live_count;
    stream->history.last_id = block->last_id;
    stream->history.entries_added += block->live_count;
    set_newest(stream, block_shrink_to_fit(block));
}

static void drop_block(struct stream *stream, struct stream_block *block)
{
    unlist_block(stream, block);
    stream->length -= block->live_count;
    if (stream_is_followed(stream)) {
        ON_ROLLBACK(reverse_block_drop, stream, (struct indexed_block){block->first_id, block});
        undo_free_on_commit(block);
    } else {
        mem_free(block);
    }
}

static void drop_entry(struct stream *stream, struct stream_block *block, size_t index)
{
    if (block->live_count == 1) {
        drop_block(stream, block);
    } else {
        if (stream_is_followed(stream)) {
            struct stream_id id = block_id_at(block, index);
            ON_ROLLBACK(reverse_entry_drop, stream, id);
        }
        block_delete(block, index);
        stream->length--;
    }
}

static void update_first_id(struct stream *stream)
{
    const struct stream_block *block = oldest_block(stream);
    stream->first_id = block ? block_id_at(block, block->first_live) : STREAM_ID_MIN;
}

/* The block of the live entry with this ID, or NULL. */
static struct stream_block *locate(const struct stream *stream, struct stream_id id, size_t *index)
{
    struct stream_block *block = block_for(stream, id);
    if (!block || id_less(block->last_id, id)) return NULL;

    *index = block_count_below(block, id);
    return id_equal(block_id_at(block, *index), id) && !block_mark(block, *index)->is_deleted ? block : NULL;
}

bool stream_remove(struct stream *stream, struct stream_id id)
{
    size_t index;
    struct stream_block *block = locate(stream, id, &index);
    if (!block) return false;

    remember_totals(stream);
    drop_entry(stream, block, index);
    if (id_equal(id, stream->first_id)) update_first_id(stream);
    return true;
}

bool stream_delete(struct stream *stream, struct stream_id id)
{
    if (!stream_remove(stream, id)) return false;
    if (id_less(stream->history.max_deleted_id, id)) stream->history.max_deleted_id = id;
    return true;
}

size_t stream_trim(struct stream *stream, const struct stream_trim *trim)
{
    size_t old_length = stream->length;

    remember_totals(stream);
    while (stream->length > trim->max_length || (stream->length && id_less(stream->first_id, trim->min_id))) {
        struct stream_block *block = oldest_block(stream);
        size_t length_without = stream->length - block->live_count;

        if (trim->limit && old_length - length_without > trim->limit) break;
        if (stream_trim_covers(stream, trim, block))
            drop_block(stream, block);
        else if (!trim->whole_blocks)
            drop_entry(stream, block, block->first_live);
        else
            break;
        update_first_id(stream);
    }
    return old_length - stream->length;
}

void stream_set_history(struct stream *stream, struct stream_history history)
{
    struct stream_entry last;

    ASSERT(!stream_last(stream, &last) || !id_less(history.last_id, last.id));
    remember_totals(stream);
    stream->history = history;
}

bool stream_find(const struct stream *stream, struct stream_id id, struct stream_entry *entry)
{
    size_t index;
    const struct stream_block *block = locate(stream, id, &index);

    if (block) *entry = block_entry_at(block, index);
    return block;
}

bool stream_first(const struct stream *stream, struct stream_entry *entry)
{
    return stream_find(stream, stream->first_id, entry);
}

bool stream_last(const struct stream *stream, struct stream_entry *entry)
{
    struct stream_cursor cursor = stream_walk(stream, ALL_IDS, NEWEST_FIRST);
    return stream_next(&cursor, entry);
}

struct stream_cursor stream_walk(const struct stream *stream, struct id_range range, enum walk_direction direction)
{
    struct stream_cursor cursor = {.stream = stream, .range = range, .direction = direction};

    if (direction == OLDEST_FIRST) {
        struct stream_id from = id_less(range.low, stream->first_id) ? stream->first_id : range.low;
        cursor.block = block_for(stream, from);
        if (cursor.block) cursor.position = block_count_below(cursor.block, from);
    } else {
        struct stream_id above = range.high;
        cursor.block = block_for(stream, range.high);
        if (cursor.block)
            cursor.position =
                id_increment(&above) ? block_count_below(cursor.block, above) : cursor.block->record_count;
    }
    return cursor;
}

/* These two pass one record, deleted or not, and give its index; they return false at the end of the stream. */
static bool step_forwards(struct stream_cursor *cursor, size_t *index)
{
    if (cursor->position == cursor->block->record_count) {
        if (cursor->block == cursor->stream->newest) return false;

        struct stream_id id = cursor->block->first_id;
        id_increment(&id);
        cursor->block = block_of(id_tree_at_least(&cursor->stream->blocks, id));
        cursor->position = cursor->block->first_live;
    }
    *index = cursor->position++;
    return true;
}

static bool step_backwards(struct stream_cursor *cursor, size_t *index)
{
    if (cursor->position <= cursor->block->first_live) {
        struct stream_id id = cursor->block->first_id;
        id_decrement(&id);
        cursor->block = block_for(cursor->stream, id);
        if (!cursor->block) return false;
        cursor->position = cursor->block->record_count;
    }
    *index = --cursor->position;
    return true;
}

bool stream_next(struct stream_cursor *cursor, struct stream_entry *entry)
{
    bool forwards = cursor->direction == OLDEST_FIRST;
    size_t index;

    while (cursor->block && (forwards ? step_forwards(cursor, &index) : step_backwards(cursor, &index))) {
        if (block_mark(cursor->block, index)->is_deleted) continue;
        *entry = block_entry_at(cursor->block, index);
        return forwards ? !id_less(cursor->range.high, entry->id) : !id_less(entry->id, cursor->range.low);
    }
    return false;
}

static const char *stream_encoding(UNUSED const void *object) { return "stream"; }

static void stream_free(void *object)
{
    struct stream *stream = *(struct stream **)object;
    if (!stream) return;

    struct id_cursor cursor = id_tree_walk(&stream->blocks, STREAM_ID_MIN);
    for (struct stream_block *block; (block = block_of(id_tree_next(&cursor)));) mem_free(block);
    id_tree_clear(&stream->blocks);
    groups_free(stream);
    mem_free(stream);
}

static size_t stream_allocations(const void *object)
{
    const struct stream *stream = stream_view(object);
    return 1 + stream->blocks.count + stream->blocks.node_count + groups_allocations(stream);
}

static void stream_copy(void *copy_object, const void *object)
{
    const struct stream *stream = stream_view(object);
    struct stream *copy = stream_open(copy_object);
    struct id_cursor cursor = id_tree_walk(&stream->blocks, STREAM_ID_MIN);

    for (struct stream_block *block; (block = block_of(id_tree_next(&cursor)));) set_newest(copy, block_copy(block));
    copy->length = stream->length;
    copy->history = stream->history;
    copy->first_id = stream->first_id;
    groups_copy(copy, stream);
}

static size_t stream_memory(const void *object, size_t samples)
{
    const struct stream *stream = stream_view(object);
    struct id_cursor cursor = id_tree_walk(&stream->blocks, STREAM_ID_MIN);
    size_t block_count = stream->blocks.count, sampled_size = 0;
    size_t sampled = samples ? MIN(samples, block_count) : block_count;

    for (size_t i = 0; i < sampled; i++) sampled_size += mem_size(block_of(id_tree_next(&cursor)));
    return sizeof *stream + id_tree_memory(&stream->blocks) + (sampled ? sampled_size / sampled * block_count : 0) +
           groups_memory(stream, samples);
}

const struct value_class stream_class = {
    .name = "stream",
    .encoding = stream_encoding,
    .free = stream_free,
    .allocations = stream_allocations,
    .copy = stream_copy,
    .memory = stream_memory,
};
