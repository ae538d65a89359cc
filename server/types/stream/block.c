#include "server/types/stream/block.h"

#include "net/memory.h"

/* A record starts with three integers: its milliseconds less the block's first; its sequence number, likewise if the
 * milliseconds are the same; and its number of fields, or 0 if it has the block's names. */
struct record_head {
    uint64_t ms, sequence, own_field_count;
};

/* Approximate trimming drops whole blocks, so clients can tell where blocks end. For that to be where Redis ends them,
 * stream-node-max-bytes is held against the size that the block would have in Redis's format, a listpack. */
enum { LISTPACK_FRAME_SIZE = 7, LISTPACK_SMALL_INTEGER_SIZE = 2 };

static size_t listpack_integer_size(int64_t value)
{
    if (value >= 0 && value < 128) return LISTPACK_SMALL_INTEGER_SIZE;

    int bits = 64 - __builtin_clrsbll(value);
    return bits <= 13 ? 3 : bits <= 16 ? 4 : bits <= 24 ? 5 : bits <= 32 ? 6 : 10;
}

static size_t listpack_word_size(struct bytes word)
{
    int64_t integer;
    if (word.size && word.data[0] <= '9' && bytes_to_i64(word, &integer)) return listpack_integer_size(integer);

    size_t size = word.size + (word.size < 64 ? 1 : word.size < 4096 ? 2 : 5);
    return size + varint_size(size);
}

/* Without the names and values: flags, the ID's two differences, the number of fields, the number of elements. */
static size_t listpack_head_size(const struct stream_block *block, const struct new_entry *entry, bool shares_names)
{
    int64_t fields = (int64_t)entry->field_count;

    return LISTPACK_SMALL_INTEGER_SIZE + listpack_integer_size((int64_t)(entry->id.ms - block->first_id.ms)) +
           listpack_integer_size((int64_t)(entry->id.sequence - block->first_id.sequence)) +
           (shares_names ? listpack_integer_size(fields + 3)
                         : listpack_integer_size(fields) + listpack_integer_size(2 * fields + 4));
}

static size_t listpack_total_size(const struct stream_block *block)
{
    return block->listpack_size + listpack_integer_size(block->live_count) +
           listpack_integer_size(block->record_count - block->live_count);
}

size_t new_entry_size(const struct new_entry *entry)
{
    size_t size = 0;
    for (size_t i = 0; i < 2 * entry->field_count; i++) size += entry->words[i].size + 1;
    return size;
}

bool block_accepts(const struct stream_block *block, const struct new_entry *entry, struct block_limits limits)
{
    if (limits.entries && block->record_count >= limits.entries) return false;

    /* XSETID can wind the stream back to before a deleted record. */
    if (!id_less(block->last_id, entry->id)) return false;

    size_t size = new_entry_size(entry), text_size = size - 2 * entry->field_count;
    if (limits.bytes && listpack_total_size(block) + text_size >= limits.bytes) return false;
    return block->size + size < STREAM_ENTRY_MAX;
}

static size_t used_size(const struct stream_block *block)
{
    return block->size + block->record_count * sizeof(struct block_mark);
}

static uint32_t capacity_for(size_t size)
{
    return (uint32_t)(mem_good_size(sizeof(struct stream_block) + size) - sizeof(struct stream_block));
}

/* Copies, since reallocating would have to move the marks as well. */
static struct stream_block *copy_with_capacity(const struct stream_block *block, uint32_t capacity)
{
    struct stream_block *copy = memcpy(mem_alloc(sizeof *block + capacity), block, sizeof *block + block->size);
    size_t count = block->record_count;

    copy->capacity = capacity;
    if (count) memcpy(block_mark(copy, count - 1), block_mark(block, count - 1), count * sizeof(struct block_mark));
    return copy;
}

static struct stream_block *resize(struct stream_block *block, size_t size)
{
    uint32_t capacity = capacity_for(size);
    if (capacity == block->capacity) return block;

    struct stream_block *copy = copy_with_capacity(block, capacity);
    mem_free(block);
    return copy;
}

struct stream_block *block_copy(const struct stream_block *block) { return copy_with_capacity(block, block->capacity); }

struct stream_block *block_shrink_to_fit(struct stream_block *block) { return resize(block, used_size(block)); }

/* These two take every `step`th word of the entry, from `first` on. */
static size_t packed_size(const struct new_entry *entry, size_t first, size_t step)
{
    size_t size = 0;
    for (size_t i = first; i < 2 * entry->field_count; i += step)
        size += varint_size(entry->words[i].size) + entry->words[i].size;
    return size;
}

static void pack_words(struct stream_block *block, const struct new_entry *entry, size_t first, size_t step)
{
    uint8_t *to = block->data + block->size;

    for (size_t i = first; i < 2 * entry->field_count; i += step) {
        to = (uint8_t *)bytes_copy(varint_write(to, entry->words[i].size), entry->words[i]);
        block->listpack_size += listpack_word_size(entry->words[i]);
    }
    block->size = (uint32_t)(to - block->data);
}

static bool has_names_of(const struct stream_block *block, const struct new_entry *entry)
{
    const uint8_t *names = block->data;

    if (entry->field_count != block->name_count) return false;
    for (size_t i = 0; i < entry->field_count; i++)
        if (!bytes_equal(block_read_word(&names), entry->words[2 * i])) return false;
    return true;
}

struct stream_block *block_append(struct stream_block *block, const struct new_entry *entry)
{
    return block_append_as(block, entry, has_names_of(block, entry));
}

struct stream_block *block_append_as(struct stream_block *block, const struct new_entry *entry, bool shares_names)
{
    size_t first = shares_names ? 1 : 0, step = shares_names ? 2 : 1;
    struct record_head head = {entry->id.ms - block->first_id.ms, entry->id.sequence,
                               shares_names ? 0 : entry->field_count};
    if (!head.ms) head.sequence -= block->first_id.sequence;

    size_t used = used_size(block);
    size_t needed = used + varint_size(head.ms) + varint_size(head.sequence) + varint_size(head.own_field_count) +
                    packed_size(entry, first, step) + sizeof(struct block_mark);
    if (needed > block->capacity) block = resize(block, MAX(needed, used + used / 2));

    *block_mark(block, block->record_count++) = (struct block_mark){.offset = block->size};
    uint8_t *to = varint_write(block->data + block->size, head.ms);
    to = varint_write(varint_write(to, head.sequence), head.own_field_count);
    block->size = (uint32_t)(to - block->data);
    pack_words(block, entry, first, step);

    block->listpack_size += listpack_head_size(block, entry, shares_names);
    block->last_id = entry->id;
    block->live_count++;
    return block;
}

struct stream_block *block_create_empty(const struct new_entry *entry, size_t expected_size)
{
    enum { FIRST_HEAD_SIZE = 3 };
    size_t size = packed_size(entry, 0, 1) + FIRST_HEAD_SIZE + sizeof(struct block_mark);
    uint32_t capacity = capacity_for(MAX(size, expected_size));
    struct stream_block *block = mem_alloc(sizeof *block + capacity);

    *block = (struct stream_block){
        .first_id = entry->id,
        .capacity = capacity,
        .name_count = (uint32_t)entry->field_count,
        .listpack_size =
            LISTPACK_FRAME_SIZE + listpack_integer_size((int64_t)entry->field_count) + LISTPACK_SMALL_INTEGER_SIZE,
    };
    pack_words(block, entry, 0, 2);
    return block;
}

struct stream_block *block_create(const struct new_entry *entry, size_t expected_size)
{
    return block_append_as(block_create_empty(entry, expected_size), entry, true);
}

void block_delete(struct stream_block *block, size_t index)
{
    block_mark(block, index)->is_deleted = true;
    block->live_count--;
    while (block->live_count && block_mark(block, block->first_live)->is_deleted) block->first_live++;
}

void block_undelete(struct stream_block *block, size_t index)
{
    block_mark(block, index)->is_deleted = false;
    block->live_count++;
    block->first_live = MIN(block->first_live, (uint32_t)index);
}

void block_rewind(struct stream_block *block, const struct stream_block *earlier)
{
    uint32_t capacity = block->capacity;

    *block = *earlier;
    block->capacity = capacity;
}

static const uint8_t *read_id(const struct stream_block *block, size_t index, struct stream_id *id)
{
    const uint8_t *rest =
        varint_read(varint_read(block->data + block_mark(block, index)->offset, &id->ms), &id->sequence);

    if (!id->ms) id->sequence += block->first_id.sequence;
    id->ms += block->first_id.ms;
    return rest;
}

struct stream_id block_id_at(const struct stream_block *block, size_t index)
{
    struct stream_id id;
    read_id(block, index, &id);
    return id;
}

struct stream_entry block_entry_at(const struct stream_block *block, size_t index)
{
    struct stream_entry entry;
    uint64_t own_field_count;

    entry.values = varint_read(read_id(block, index, &entry.id), &own_field_count);
    entry.field_count = own_field_count ? own_field_count : block->name_count;
    entry.names = own_field_count ? NULL : block->data;
    return entry;
}

size_t block_count_below(const struct stream_block *block, struct stream_id id)
{
    size_t low = 0, high = block->record_count;

    if (!id_less(block->first_id, id)) return 0;
    if (id_less(block->last_id, id)) return high;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (id_less(block_id_at(block, middle), id))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
