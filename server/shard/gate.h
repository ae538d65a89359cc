/* gate.h: how handlers reach keys. Every change passes here twice: key_edit or key_create before, call_changed after.
 * Expiry, WATCH, blocked clients, notifications, tracking, rollback and the log hang on the gate, so no handler knows
 * of them.
 *
 * Thread:   whoever holds call->shard. Every key must be in call->slot.
 * Lifetime: an entry stays where it is until its own key is deleted, replaced, or passed to a function that returns
 *           the entry anew. Work on other keys does not move it. */
#pragma once

#include "server/commands/call.h"
#include "server/types/entry.h"

/* The classes of keyspace events. */
enum notify_class {
    NOTIFY_GENERIC = 1 << 0,
    NOTIFY_STRING = 1 << 1,
    NOTIFY_LIST = 1 << 2,
    NOTIFY_SET = 1 << 3,
    NOTIFY_HASH = 1 << 4,
    NOTIFY_ZSET = 1 << 5,
    NOTIFY_EXPIRED = 1 << 6,
    NOTIFY_EVICTED = 1 << 7,
    NOTIFY_STREAM = 1 << 8,
    NOTIFY_MODULE = 1 << 9, /* JSON. */
    NOTIFY_KEY_MISS = 1 << 10,
    NOTIFY_NEW = 1 << 11,
};

#define KEEP_DEADLINE INT64_MIN

/* Lookups return NULL if the key is absent or has expired. */
const struct entry *key_read(struct call *call, struct bytes key);
/* Like key_read, but does not count as use of the key, as with TYPE and TTL. */
const struct entry *key_peek(struct call *call, struct bytes key);
/* For a key that the command may go on to change. */
struct entry *key_edit(struct call *call, struct bytes key);

/* The same, but for a key of another type they send WRONGTYPE and return false. */
bool key_read_as(struct call *call, struct bytes key, enum value_type type, const struct entry **entry);
bool key_edit_as(struct call *call, struct bytes key, enum value_type type, struct entry **entry);

/* Counts a key_edit as a read too, as with GETDEL: a hit, or a miss with its event. */
void key_count_read(struct call *call, struct bytes key, bool was_found);

/* In the next three, `old` is what key_edit gave for the key, NULL included. */

/* Gives the key an empty object, and no deadline, in place of whatever it held. */
struct entry *key_create(struct call *call, struct bytes key, struct entry *old, enum value_type type);

/* Gives the key a string, which must not lie in `old`. The deadline may be NO_DEADLINE or KEEP_DEADLINE. */
struct entry *key_put_string(struct call *call, struct bytes key, struct entry *old, struct bytes value,
                             int64_t deadline_unix_ms);

/* Returns `size` writable bytes at `offset` of the key's string, creating it or extending it with zeros as needed.
 * Updates `*old`. */
char *key_patch_string(struct call *call, struct bytes key, struct entry **old, size_t offset, size_t size);

/* These take an entry from key_edit or key_create. A large value is freed in the background. */
void key_delete(struct call *call, struct entry *entry);
struct entry *key_set_deadline(struct call *call, struct entry *entry, int64_t deadline_unix_ms);
/* Call after giving a part of the value a deadline, so that value_class.expire_parts runs in time. */
struct entry *key_schedule_parts(struct call *call, struct entry *entry);

/* Gives the value and deadline of `entry` to `key`, in the database of `target`, in place of `old`. */
void key_move(struct call *call, struct entry *entry, struct call *target, struct bytes key, struct entry *old);
void key_copy(const struct entry *entry, struct call *target, struct bytes key, struct entry *old);

/* Whether what has this deadline is gone. A key still exists during the millisecond of its deadline. */
static inline bool call_is_past(const struct call *call, int64_t deadline_unix_ms)
{
    return deadline_unix_ms < call->now_unix_ms && !(call->flags & CALL_REPLAYED);
}

/* Whether a deadline that a command is about to set deletes at once. */
static inline bool call_is_due(const struct call *call, int64_t deadline_unix_ms)
{
    return deadline_unix_ms <= call->now_unix_ms && !(call->flags & CALL_REPLAYED);
}

/* Announces a change: aborts watchers, wakes blocked clients, invalidates caches, publishes `event` unless it is
 * NULL, and has the command logged. `key` must not point into an entry that was freed. */
void call_changed(struct call *call, struct bytes key, enum notify_class class, const char *event);

/* The same for a change that Redis hides from watchers, such as a new consumer group. */
void call_changed_quietly(struct call *call, struct bytes key, enum notify_class class, const char *event);

/* Only publishes an event, for a command that has more than one to give about a change. */
void call_announce(struct call *call, struct bytes key, enum notify_class class, const char *event);

/* Does all that EXPIRE or, with NO_DEADLINE, PERSIST does to an entry. Returns false if nothing changed. */
bool key_change_deadline(struct call *call, struct bytes key, struct entry *entry, int64_t deadline_unix_ms);

/* Only has the command logged and counted: for a consumer group's progress, which can serve no blocked client. */
void call_made_progress(struct call *call);

/* Deletes a collection that lost its last element, and announces "del". Call it after call_changed for the loss. */
void key_delete_emptied(struct call *call, struct bytes key, struct entry *entry);

/* For expiry, which finds its entries itself: what key_edit does before a change, and how key_delete frees. */
void key_before_change(const struct call *call, struct entry *entry);
void key_discard(struct entry *entry);

/* Empties the call's database on the call's shard. Unless `at_once`, many keys are freed in the background. */
void database_flush(struct call *call, bool at_once);
void database_swap(struct call *call, int one_index, int other_index);

/* Keys in the call's database, expired ones that are still there included. The shards must be in hand. The
 * second leaves hidden slots out. */
int64_t shard_key_count(const struct call *call, unsigned shard);
int64_t node_key_count(const struct call *call);
