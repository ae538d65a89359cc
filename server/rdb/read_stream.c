/* A stream is its nodes, its history and its groups. Each later type adds to the one before it. */
#include "server/rdb/stream.h"
#include "server/rdb/words.h"
#include "server/types/stream/group.h"

static bool read_raw_id(struct bytes *input, struct stream_id *id)
{
    struct bytes raw;

    if (!rdb_read_bytes(input, RDB_STREAM_ID_SIZE, &raw)) return false;
    *id = (struct stream_id){be64toh(load_u64(raw.data)), be64toh(load_u64(raw.data + sizeof id->ms))};
    return true;
}

static bool read_id(struct bytes *input, struct stream_id *id)
{
    return rdb_read_length(input, &id->ms) && rdb_read_length(input, &id->sequence);
}

/* Nodes. Each becomes one block, so names that its entries share are stored, and looked at, only once. */

struct node_reader {
    struct rdb_reader *reader;
    struct listpack_reader listpack;
    struct stream_id base, last_id;
    size_t name_count;
    int64_t live_count, deleted_count; /* Still to come. */
    struct stream_block *block;
};

static bool next_integer(struct node_reader *node, int64_t *integer)
{
    struct listpack_element element;

    if (!listpack_next(&node->listpack, &element)) return false;
    *integer = element.integer;
    return !element.string.data;
}

static bool next_word(struct node_reader *node, struct bytes *word)
{
    struct listpack_element element;

    if (!listpack_next(&node->listpack, &element)) return false;
    *word = rdb_text_of(node->reader, element);
    return true;
}

/* The words begin with the shared names, and a place for a value after each. An entry's own fields follow those. */
static bool read_names(struct node_reader *node)
{
    int64_t count, end;

    if (!next_integer(node, &node->live_count) || !next_integer(node, &node->deleted_count)) return false;
    if (!next_integer(node, &count) || count < 1 || node->live_count < 0 || node->deleted_count < 0) return false;
    for (struct bytes name; node->name_count < (size_t)count; node->name_count++) {
        if (!next_word(node, &name)) return false;
        rdb_add_word(node->reader, name);
        rdb_add_word(node->reader, BYTES(""));
    }
    return next_integer(node, &end) && !end;
}

static bool read_shared_fields(struct node_reader *node, struct new_entry *entry)
{
    struct bytes *words = rdb_words(node->reader);

    for (size_t i = 0; i < node->name_count; i++)
        if (!next_word(node, &words[2 * i + 1])) return false;
    entry->words = words;
    entry->field_count = node->name_count;
    return true;
}

static bool read_own_fields(struct node_reader *node, struct new_entry *entry)
{
    struct bytes word;
    int64_t count;

    if (!next_integer(node, &count) || count < 1) return false;
    node->reader->words.size = 2 * node->name_count * sizeof word;
    for (size_t i = 0; i < 2 * (size_t)count; i++) {
        if (!next_word(node, &word)) return false;
        rdb_add_word(node->reader, word);
    }
    entry->words = rdb_words(node->reader) + 2 * node->name_count;
    entry->field_count = (size_t)count;
    return true;
}

static bool add_entry(struct node_reader *node, const struct new_entry *entry, bool shares_names)
{
    if (!id_less(node->last_id, entry->id)) return false;
    if (!node->block) {
        struct new_entry names = {entry->id, rdb_words(node->reader), node->name_count};
        if (new_entry_size(&names) > STREAM_ENTRY_MAX) return false;
        node->block = block_create_empty(&names, MIN(node->listpack.rest.size, STREAM_ENTRY_MAX));
    }
    if (new_entry_size(entry) > STREAM_ENTRY_MAX || node->block->size > BLOCK_APPENDABLE_MAX) return false;
    node->block = block_append_as(node->block, entry, shares_names);
    node->last_id = entry->id;
    return true;
}

static bool read_entry(struct node_reader *node)
{
    size_t count_before = node->listpack.count;
    int64_t flags, ms, sequence, element_count;

    if (!next_integer(node, &flags) || !next_integer(node, &ms) || !next_integer(node, &sequence)) return false;

    struct new_entry entry = {.id = {node->base.ms + (uint64_t)ms, node->base.sequence + (uint64_t)sequence}};
    bool shares_names = flags & RDB_ENTRY_SHARES_NAMES;
    if (!(shares_names ? read_shared_fields(node, &entry) : read_own_fields(node, &entry))) return false;
    if (!next_integer(node, &element_count) || (size_t)element_count != node->listpack.count - count_before - 1)
        return false;
    if (flags & RDB_ENTRY_DELETED) return node->deleted_count--;
    return node->live_count-- && add_entry(node, &entry, shares_names);
}

static bool read_entries(struct node_reader *node, struct bytes listpack)
{
    if (!listpack_open(&node->listpack, listpack) || !read_names(node)) return false;
    while (node->listpack.rest.size)
        if (!read_entry(node)) return false;
    return listpack_is_done(&node->listpack) && !node->live_count && !node->deleted_count;
}

static bool read_node(struct rdb_reader *reader, struct stream *stream)
{
    struct node_reader node = {.reader = reader, .last_id = stream->history.last_id};
    struct bytes base, listpack;

    if (!rdb_read_string(&reader->input, &reader->scratch, &base) || !read_raw_id(&base, &node.base) || base.size)
        return false;
    if (!rdb_read_string(&reader->input, &reader->scratch, &listpack)) return false;

    bool is_valid = read_entries(&node, listpack);
    if (node.block) stream_append_block(stream, node.block);
    rdb_forget_words(reader);
    return rdb_require(reader, is_valid, "a stream's entries are malformed or out of order");
}

static bool read_history(struct rdb_reader *reader, enum rdb_type type, struct stream *stream)
{
    struct stream_history history = {.entries_added = stream->length};
    struct bytes *input = &reader->input;
    struct stream_id first_id;
    uint64_t length;

    if (!rdb_read_length(input, &length) || !read_id(input, &history.last_id)) return false;
    if (type >= RDB_STREAM && !(read_id(input, &first_id) && read_id(input, &history.max_deleted_id) &&
                                rdb_read_length(input, &history.entries_added)))
        return false;
    if (!rdb_require(reader, length == stream->length && !id_less(history.last_id, stream->history.last_id),
                     "a stream's length or last ID does not agree with its entries"))
        return false;
    stream_set_history(stream, history);
    return true;
}

/* Groups. The deliveries come first, and wait in a tree of their own until each has its consumer. */

static bool read_time(struct rdb_reader *reader, int64_t least, int64_t *unix_ms)
{
    return rdb_read_signed(&reader->input, RDB_TIME_SIZE, unix_ms) &&
           rdb_require(reader, *unix_ms >= least, "a consumer group has a negative time");
}

static bool read_deliveries(struct rdb_reader *reader, struct id_tree *deliveries)
{
    uint64_t count;

    if (!rdb_read_length(&reader->input, &count)) return false;
    for (struct delivery delivery = {0}; count; count--) {
        size_t known = deliveries->count;

        if (!read_raw_id(&reader->input, &delivery.id) || !read_time(reader, 0, &delivery.unix_ms) ||
            !rdb_read_length(&reader->input, &delivery.count))
            return false;
        *(struct delivery *)id_tree_insert(deliveries, delivery.id) = delivery;
        if (!rdb_require(reader, deliveries->count > known, "an entry is pending twice")) return false;
    }
    return true;
}

static bool claim_deliveries(struct rdb_reader *reader, struct id_tree *deliveries, struct consumer *consumer)
{
    uint64_t count;

    if (!rdb_read_length(&reader->input, &count)) return false;
    for (struct stream_id id; count; count--) {
        if (!read_raw_id(&reader->input, &id)) return false;

        struct delivery *delivery = id_tree_find(deliveries, id);
        if (!rdb_require(reader, delivery && !delivery->consumer, "a consumer has an entry that is not pending for it"))
            return false;
        delivery->consumer = consumer;
    }
    return true;
}

static bool read_consumer(struct rdb_reader *reader, enum rdb_type type, struct id_tree *deliveries,
                          struct group *group)
{
    int64_t seen_unix_ms, active_unix_ms;
    struct bytes name;

    if (!rdb_read_string(&reader->input, &reader->scratch, &name) || !read_time(reader, 0, &seen_unix_ms)) return false;
    active_unix_ms = seen_unix_ms;
    if (type >= RDB_STREAM_ACTIVE_TIMES && !read_time(reader, NEVER_ACTIVE, &active_unix_ms)) return false;
    if (!rdb_require(reader, !consumer_find(group, name), "a consumer occurs twice")) return false;
    if (!seen_unix_ms && bytes_start_with(name, BYTES(RDB_NOBODY)))
        return claim_deliveries(reader, deliveries, &group->nobody);

    struct consumer *consumer = consumer_create(group, name, seen_unix_ms);
    consumer_set_times(consumer, seen_unix_ms, active_unix_ms);
    return claim_deliveries(reader, deliveries, consumer);
}

static bool read_consumers(struct rdb_reader *reader, enum rdb_type type, struct id_tree *deliveries,
                           struct group *group)
{
    uint64_t count;

    if (!rdb_read_length(&reader->input, &count)) return false;
    for (; count; count--)
        if (!read_consumer(reader, type, deliveries, group)) return false;
    if (type >= RDB_STREAM_RELEASES && !claim_deliveries(reader, deliveries, &group->nobody)) return false;

    struct id_cursor cursor = id_tree_walk(deliveries, STREAM_ID_MIN);
    for (const struct delivery *delivery; (delivery = id_tree_next(&cursor));) {
        if (!rdb_require(reader, delivery->consumer, "a pending entry has no consumer")) return false;
        group_deliver(group, *delivery);
    }
    return true;
}

static bool read_group(struct rdb_reader *reader, enum rdb_type type, struct stream *stream)
{
    uint64_t entries_read = (uint64_t)ENTRIES_READ_UNKNOWN;
    struct stream_id last_id;
    struct bytes name;

    if (!rdb_read_string(&reader->input, &reader->scratch, &name) || !read_id(&reader->input, &last_id)) return false;
    if (type >= RDB_STREAM && !rdb_read_length(&reader->input, &entries_read)) return false;
    if (!rdb_require(reader, !group_find(stream, name), "a consumer group occurs twice")) return false;

    struct group_position position = {last_id, (int64_t)entries_read};
    /* The oldest form has no such count, so it is deduced where that is possible. */
    if (type < RDB_STREAM)
        position = stream->length ? position_after(stream, position, last_id) : (struct group_position){last_id, 0};

    struct group *group = group_create(stream, name, position);
    struct id_tree deliveries = ID_TREE_OF(struct delivery);
    bool is_valid = read_deliveries(reader, &deliveries) && read_consumers(reader, type, &deliveries, group);
    id_tree_clear(&deliveries);
    return is_valid;
}

/* A count, and that many of something. */
static bool skip_each(struct bytes *input, enum rdb_type type, bool (*skip)(struct bytes *input, enum rdb_type type))
{
    uint64_t count;

    if (!rdb_read_length(input, &count)) return false;
    for (; count; count--)
        if (!skip(input, type)) return false;
    return true;
}

static bool skip_message(struct bytes *input, UNUSED enum rdb_type type)
{
    return rdb_skip_string(input) && rdb_skip_lengths(input, 2);
}

static bool skip_producer(struct bytes *input, enum rdb_type type)
{
    return rdb_skip_string(input) && skip_each(input, type, skip_message);
}

/* What XADD's IDMP option remembers, which slotd has no use for. */
static bool skip_producers(struct bytes *input, enum rdb_type type)
{
    return type < RDB_STREAM_PRODUCERS ||
           (rdb_skip_lengths(input, 2) && skip_each(input, type, skip_producer) && rdb_skip_lengths(input, 2));
}

bool rdb_read_stream(struct rdb_reader *reader, enum rdb_type type, void *object)
{
    struct stream *stream = stream_open(object);
    uint64_t count;

    if (!rdb_read_length(&reader->input, &count)) return false;
    for (; count; count--)
        if (!read_node(reader, stream)) return false;
    if (!read_history(reader, type, stream) || !rdb_read_length(&reader->input, &count)) return false;
    for (; count; count--)
        if (!read_group(reader, type, stream)) return false;
    return skip_producers(&reader->input, type);
}

/* Passing over a stream */

static bool skip_node(struct bytes *input, UNUSED enum rdb_type type)
{
    bool has_base = rdb_skip_string(input);
    return has_base && rdb_skip_string(input);
}

static bool skip_raw_id(struct bytes *input, UNUSED enum rdb_type type)
{
    return rdb_skip_bytes(input, RDB_STREAM_ID_SIZE);
}

static bool skip_delivery(struct bytes *input, UNUSED enum rdb_type type)
{
    return rdb_skip_bytes(input, RDB_STREAM_ID_SIZE + RDB_TIME_SIZE) && rdb_skip_lengths(input, 1);
}

static bool skip_consumer(struct bytes *input, enum rdb_type type)
{
    return rdb_skip_string(input) &&
           rdb_skip_bytes(input, type >= RDB_STREAM_ACTIVE_TIMES ? 2 * RDB_TIME_SIZE : RDB_TIME_SIZE) &&
           skip_each(input, type, skip_raw_id);
}

static bool skip_group(struct bytes *input, enum rdb_type type)
{
    return rdb_skip_string(input) && rdb_skip_lengths(input, type >= RDB_STREAM ? 3 : 2) &&
           skip_each(input, type, skip_delivery) && skip_each(input, type, skip_consumer) &&
           (type < RDB_STREAM_RELEASES || skip_each(input, type, skip_raw_id));
}

bool rdb_skip_stream(struct bytes *input, enum rdb_type type)
{
    return skip_each(input, type, skip_node) && rdb_skip_lengths(input, type >= RDB_STREAM ? 8 : 3) &&
           skip_each(input, type, skip_group) && skip_producers(input, type);
}
