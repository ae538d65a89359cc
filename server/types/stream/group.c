#include "server/types/stream/group.h"

#include <stdlib.h>

#include "net/memory.h"

static struct bytes name_of(const void *item) { return *(const struct bytes *)item; }

static void *find_named(const struct table *table, struct bytes name)
{
    return table_find(table, table_hash(name), name, name_of);
}

static void list_named(struct table *table, void *item)
{
    table_insert(table, table_hash(name_of(item)), item, name_of);
}
static void unlist_named(struct table *table, void *item) { table_remove(table, table_hash(name_of(item)), item); }

/* Adds a zeroed group or consumer, with the text of its name behind it. */
static void *add_named(struct table *table, struct bytes name, size_t size)
{
    struct bytes *item = mem_zalloc(size + name.size);
    char *text = (char *)item + size;

    bytes_copy(text, name);
    *item = (struct bytes){text, name.size};
    list_named(table, item);
    return item;
}

static int compare_names(const void *a, const void *b)
{
    return bytes_compare(name_of(*(void *const *)a), name_of(*(void *const *)b));
}

void **sorted_by_name(const struct table *table)
{
    size_t count = table_count(table);
    void **items = mem_alloc((count + 1) * sizeof *items);
    struct table_iterator iterator = {0};

    for (size_t i = 0; i < count; i++) items[i] = table_next(table, &iterator);
    items[count] = NULL;
    qsort(items, count, sizeof *items, compare_names);
    return items;
}

static void free_consumer(void *item)
{
    struct consumer *consumer = item;

    id_tree_clear(&consumer->pending);
    mem_free(consumer);
}

static void free_group(void *item)
{
    struct group *group = item;

    table_clear(&group->consumers, free_consumer);
    id_tree_clear(&group->nobody.pending);
    id_tree_clear(&group->pending);
    mem_free(group);
}

/* The steps of an undo. A group or consumer that is destroyed only leaves its table until the commit. */

static void uncreate_group(void *group, UNUSED const void *note)
{
    group_destroy(((struct group *)group)->stream, group);
}
static void revive_group(void *group, UNUSED const void *note)
{
    list_named(&((struct group *)group)->stream->groups, group);
}
static void bury_group(void *group, UNUSED const void *note) { free_group(group); }

static void uncreate_consumer(void *consumer, UNUSED const void *note)
{
    consumer_destroy(((struct consumer *)consumer)->group, consumer);
}
static void revive_consumer(void *consumer, UNUSED const void *note)
{
    list_named(&((struct consumer *)consumer)->group->consumers, consumer);
}
static void bury_consumer(void *consumer, UNUSED const void *note) { free_consumer(consumer); }

static void restore_delivery(void *group, const void *note)
{
    const struct delivery *delivery = note;

    if (delivery->consumer)
        group_deliver(group, *delivery);
    else
        group_acknowledge(group, delivery->id);
}

/* A delivery without a consumer stands for none. */
static void remember_delivery(struct group *group, const struct delivery *delivery)
{
    if (stream_is_followed(group->stream)) ON_ROLLBACK(restore_delivery, group, *delivery);
}

static void dispose_of(const struct stream *stream, void *item, undo_fn *bury, undo_fn *revive)
{
    if (stream_is_followed(stream)) {
        undo_count(mem_size(item));
        undo_on_rollback(revive, item, NULL, 0);
        undo_on_commit(bury, item, NULL, 0);
    } else {
        bury(item, NULL);
    }
}

struct group *group_find(const struct stream *stream, struct bytes name) { return find_named(&stream->groups, name); }

struct group *group_create(struct stream *stream, struct bytes name, struct group_position position)
{
    struct group *group = add_named(&stream->groups, name, sizeof *group);

    group->stream = stream;
    group->position = position;
    group->pending = ID_TREE_OF(struct delivery);
    group->nobody = (struct consumer){.name = BYTES(""), .group = group, .pending = ID_TREE_OF(struct stream_id)};
    if (stream_is_followed(stream)) undo_on_rollback(uncreate_group, group, NULL, 0);
    return group;
}

void group_destroy(struct stream *stream, struct group *group)
{
    unlist_named(&stream->groups, group);
    dispose_of(stream, group, bury_group, revive_group);
}

void group_set_position(struct group *group, struct group_position position)
{
    if (stream_is_followed(group->stream)) undo_save(&group->position, sizeof group->position);
    group->position = position;
}

struct consumer *consumer_find(const struct group *group, struct bytes name)
{
    return find_named(&group->consumers, name);
}

struct consumer *consumer_create(struct group *group, struct bytes name, int64_t seen_unix_ms)
{
    struct consumer *consumer = add_named(&group->consumers, name, sizeof *consumer);

    if (stream_is_followed(group->stream)) undo_on_rollback(uncreate_consumer, consumer, NULL, 0);
    consumer->group = group;
    consumer_set_times(consumer, seen_unix_ms, NEVER_ACTIVE);
    consumer->pending = ID_TREE_OF(struct stream_id);
    return consumer;
}

void consumer_destroy(struct group *group, struct consumer *consumer)
{
    struct id_cursor cursor = id_tree_walk(&consumer->pending, STREAM_ID_MIN);

    for (const struct stream_id *id; (id = id_tree_next(&cursor));) {
        struct delivery delivery;
        if (id_tree_remove(&group->pending, *id, &delivery)) remember_delivery(group, &delivery);
    }
    unlist_named(&group->consumers, consumer);
    dispose_of(group->stream, consumer, bury_consumer, revive_consumer);
}

void consumer_set_times(struct consumer *consumer, int64_t seen_unix_ms, int64_t active_unix_ms)
{
    if (stream_is_followed(consumer->group->stream)) {
        undo_save(&consumer->seen_unix_ms, sizeof consumer->seen_unix_ms);
        undo_save(&consumer->active_unix_ms, sizeof consumer->active_unix_ms);
    }
    consumer->seen_unix_ms = seen_unix_ms;
    consumer->active_unix_ms = active_unix_ms;
}

void group_deliver(struct group *group, struct delivery delivery)
{
    struct delivery *recorded = id_tree_insert(&group->pending, delivery.id);

    remember_delivery(group, recorded);
    if (recorded->consumer != delivery.consumer) {
        if (recorded->consumer) id_tree_remove(&recorded->consumer->pending, delivery.id, NULL);
        id_tree_insert(&delivery.consumer->pending, delivery.id);
    }
    *recorded = delivery;
}

bool group_acknowledge(struct group *group, struct stream_id id)
{
    struct delivery delivery;

    if (!id_tree_remove(&group->pending, id, &delivery)) return false;
    remember_delivery(group, &delivery);
    return id_tree_remove(&delivery.consumer->pending, id, NULL);
}

/* Whether XDEL has left the entries from `id` on untouched. */
static bool is_whole_from(const struct stream *stream, struct stream_id id)
{
    return id_is_zero(stream->history.max_deleted_id) || id_less(stream->history.max_deleted_id, id);
}

/* The entries_read of a group at `id` in a stream that has entries. It can be deduced only at either end. */
static int64_t deduce_entries_read(const struct stream *stream, struct stream_id id)
{
    const struct stream_history *history = &stream->history;

    if (!id_is_zero(id) && id_less(id, history->max_deleted_id)) return ENTRIES_READ_UNKNOWN;
    if (id_equal(id, history->last_id)) return (int64_t)history->entries_added;
    if (id_less(stream->first_id, id) || !is_whole_from(stream, stream->first_id)) return ENTRIES_READ_UNKNOWN;
    return (int64_t)(history->entries_added - stream->length + id_equal(id, stream->first_id));
}

/* Whether each entry that the group goes on to read will be the next that was added. */
static bool can_count_on(const struct stream *stream, struct group_position position)
{
    return position.entries_read != ENTRIES_READ_UNKNOWN && !id_less(position.last_delivered_id, stream->first_id) &&
           is_whole_from(stream, position.last_delivered_id);
}

struct group_position position_after(const struct stream *stream, struct group_position position, struct stream_id id)
{
    if (can_count_on(stream, position))
        return (struct group_position){id, (int64_t)((uint64_t)position.entries_read + 1)};
    return (struct group_position){id, deduce_entries_read(stream, id)};
}

bool group_lag(const struct stream *stream, const struct group *group, int64_t *lag)
{
    struct group_position position = group->position;

    if (!stream->length ||
        (id_less(position.last_delivered_id, stream->first_id) && is_whole_from(stream, stream->first_id))) {
        *lag = (int64_t)stream->length;
        return true;
    }
    int64_t entries_read = can_count_on(stream, position) ? position.entries_read
                                                          : deduce_entries_read(stream, position.last_delivered_id);
    *lag = (int64_t)(stream->history.entries_added - (uint64_t)entries_read);
    return entries_read != ENTRIES_READ_UNKNOWN;
}

void groups_free(struct stream *stream) { table_clear(&stream->groups, free_group); }

static void copy_group(struct group *copy, const struct group *group)
{
    struct table_iterator iterator = {0};
    for (const struct consumer *consumer; (consumer = table_next(&group->consumers, &iterator));)
        consumer_set_times(consumer_create(copy, consumer->name, 0), consumer->seen_unix_ms, consumer->active_unix_ms);

    struct id_cursor cursor = id_tree_walk(&group->pending, STREAM_ID_MIN);
    for (const struct delivery *original; (original = id_tree_next(&cursor));) {
        struct delivery delivery = *original;
        delivery.consumer =
            delivery_is_released(original) ? &copy->nobody : consumer_find(copy, original->consumer->name);
        group_deliver(copy, delivery);
    }
}

void groups_copy(struct stream *copy, const struct stream *stream)
{
    struct table_iterator iterator = {0};

    for (const struct group *group; (group = table_next(&stream->groups, &iterator));)
        copy_group(group_create(copy, group->name, group->position), group);
}

/* Sums `measure` over the table's items, or estimates the sum from `samples` of them if that is not 0. */
static size_t estimate_sum(const struct table *table, size_t samples,
                           size_t (*measure)(const void *item, size_t samples))
{
    struct table_iterator iterator = {0};
    size_t count = table_count(table), sampled = samples ? MIN(samples, count) : count, sum = 0;

    for (size_t i = 0; i < sampled; i++) sum += measure(table_next(table, &iterator), samples);
    return sampled == count ? sum : sum / sampled * count;
}

static size_t group_allocations(const void *item, UNUSED size_t samples)
{
    const struct group *group = item;
    return 1 + 2 * (table_count(&group->consumers) + group->pending.node_count);
}

size_t groups_allocations(const struct stream *stream)
{
    enum { SAMPLES = 64 };
    return estimate_sum(&stream->groups, SAMPLES, group_allocations);
}

static size_t consumer_memory(const void *item, UNUSED size_t samples)
{
    const struct consumer *consumer = item;
    return mem_size(consumer) + id_tree_memory(&consumer->pending);
}

static size_t group_memory(const void *item, size_t samples)
{
    const struct group *group = item;
    return mem_size(group) + id_tree_memory(&group->pending) + id_tree_memory(&group->nobody.pending) +
           table_memory(&group->consumers) + estimate_sum(&group->consumers, samples, consumer_memory);
}

size_t groups_memory(const struct stream *stream, size_t samples)
{
    return table_memory(&stream->groups) + estimate_sum(&stream->groups, samples, group_memory);
}
