/* group.h: a stream's consumer groups: how far each has read, its consumers, and the deliveries that await an
 * acknowledgement. The fields are there to be read; every change goes through a function here.
 *
 * Thread:    whoever holds the shard.
 * Invariant: an ID is in a consumer's `pending` exactly when the group's delivery of that ID names the consumer.
 *            The entry itself may have left the stream.
 * Lifetime:  groups and consumers stay where they are; a delivery moves when the group gains or loses another. */
#pragma once

#include "server/types/stream/stream.h"

enum { ENTRIES_READ_UNKNOWN = -1, NEVER_ACTIVE = -1 };

#define DELIVERY_COUNT_MAX ((uint64_t)INT64_MAX)

struct group_position {
    struct stream_id last_delivered_id;
    int64_t entries_read; /* Of all that were ever added, how many are at or before that ID. */
};

/* Groups and consumers both begin with their name. */
struct consumer {
    struct bytes name;
    struct group *group;
    int64_t seen_unix_ms;   /* When it last tried to read or claim. */
    int64_t active_unix_ms; /* When it last got something. */
    struct id_tree pending; /* Of struct stream_id. */
};

struct group {
    struct bytes name;
    struct stream *stream;
    struct group_position position;
    struct id_tree pending; /* Of struct delivery. */
    struct table consumers;
    struct consumer nobody; /* Has the deliveries that XNACK has released. It is not among the consumers. */
};

struct delivery {
    struct stream_id id;
    struct consumer *consumer;
    int64_t unix_ms;
    uint64_t count;
};

static inline bool delivery_is_released(const struct delivery *delivery)
{
    return delivery->consumer == &delivery->consumer->group->nobody;
}

static inline uint64_t delivery_count_after(uint64_t count) { return count + (count < DELIVERY_COUNT_MAX); }

/* Finding gives NULL if the name is unknown; creating needs it to be. */
struct group *group_find(const struct stream *stream, struct bytes name);
struct group *group_create(struct stream *stream, struct bytes name, struct group_position position);
void group_destroy(struct stream *stream, struct group *group);
void group_set_position(struct group *group, struct group_position position);

struct consumer *consumer_find(const struct group *group, struct bytes name);
struct consumer *consumer_create(struct group *group, struct bytes name, int64_t seen_unix_ms);
/* Its deliveries go with it. */
void consumer_destroy(struct group *group, struct consumer *consumer);
void consumer_set_times(struct consumer *consumer, int64_t seen_unix_ms, int64_t active_unix_ms);

/* Records a delivery, in place of any earlier one of its ID. */
void group_deliver(struct group *group, struct delivery delivery);
/* Forgets a delivery, and returns whether there was one. */
bool group_acknowledge(struct group *group, struct stream_id id);

static inline const struct delivery *group_delivery(const struct group *group, struct stream_id id)
{
    return id_tree_find(&group->pending, id);
}

/* Where a group at `position` stands once it has read the next entry, whose ID is `id`. */
struct group_position position_after(const struct stream *stream, struct group_position position, struct stream_id id);

/* How many entries the group has yet to read. False if deletions make that unknowable without counting. */
bool group_lag(const struct stream *stream, const struct group *group, int64_t *lag);

/* The items of stream->groups or group->consumers in the order of their names, then NULL. Free it with mem_free. */
void **sorted_by_name(const struct table *table);

/* The groups' part of stream_class. */
void groups_free(struct stream *stream);
void groups_copy(struct stream *copy, const struct stream *stream);
size_t groups_allocations(const struct stream *stream);
size_t groups_memory(const struct stream *stream, size_t samples);
