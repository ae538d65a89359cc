#include "server/shard/gate.h"

#include "net/memory.h"
#include "server/commands/reply.h"
#include "server/messaging/audience.h"
#include "server/messaging/events.h"
#include "server/messaging/tracking.h"
#include "server/persist/capture.h"
#include "server/shard/expiry.h"
#include "server/shard/savepoint.h"
#include "server/shard/shard.h"
#include "server/shard/usage.h"
#include "server/shard/waiters.h"
#include "server/shard/watch.h"
#include "server/types/value.h"
#include "server/worker.h"

static struct keyspace *keyspace_of(const struct call *call) { return &call->database->keyspace; }

static inline struct entry *find_live(struct call *call, struct bytes key)
{
    struct entry *entry = keyspace_find_argument(keyspace_of(call), call->slot, key);
    if (!entry && UNLIKELY(call->shard->fetch_missing)) entry = call->shard->fetch_missing(call, key);
    return entry && entry->has_timer ? expiry_apply(call, entry, SIZE_MAX) : entry;
}

static inline struct entry *used(const struct call *call, struct entry *entry)
{
    if (entry && !(call->flags & CALL_NO_TOUCH)) usage_note(call, entry);
    return entry;
}

void key_count_read(struct call *call, struct bytes key, bool was_found)
{
    counter_add(&call->worker->stats.counts[was_found ? STAT_KEYSPACE_HITS : STAT_KEYSPACE_MISSES], 1);
    if (!was_found) call_announce(call, key, NOTIFY_KEY_MISS, "keymiss");
}

static inline struct entry *find_for_reading(struct call *call, struct bytes key)
{
    struct entry *entry = find_live(call, key);
    key_count_read(call, key, entry);
    return entry;
}

const struct entry *key_peek(struct call *call, struct bytes key) { return find_for_reading(call, key); }

const struct entry *key_read(struct call *call, struct bytes key) { return used(call, find_for_reading(call, key)); }

void key_before_change(const struct call *call, struct entry *entry)
{
    capture_before_change(keyspace_of(call), entry);
    if (savepoint_is_set()) savepoint_note_key(call, entry);
}

void key_discard(struct entry *entry) { savepoint_is_set() ? savepoint_discard(entry) : entry_discard(entry); }

struct entry *key_edit(struct call *call, struct bytes key)
{
    struct entry *entry = find_live(call, key);

    if (entry) key_before_change(call, entry);
    return used(call, entry);
}

bool key_read_as(struct call *call, struct bytes key, enum value_type type, const struct entry **entry)
{
    *entry = key_read(call, key);
    return !*entry || (*entry)->type == type || reply_error(call, ERR_WRONG_TYPE);
}

bool key_edit_as(struct call *call, struct bytes key, enum value_type type, struct entry **entry)
{
    *entry = key_edit(call, key);
    return !*entry || (*entry)->type == type || reply_error(call, ERR_WRONG_TYPE);
}

void key_delete(struct call *call, struct entry *entry)
{
    keyspace_remove(keyspace_of(call), call->slot, entry);
    key_discard(entry);
}

/* Puts a new entry in place of `old`, which may be NULL. */
static struct entry *install(struct call *call, struct entry *old, struct entry *entry)
{
    if (old) {
        entry->usage = old->usage;
        entry->has_undo = old->has_undo;
        key_delete(call, old);
    } else {
        if (savepoint_is_set()) savepoint_note_new_key(call, entry);
        usage_start(call, entry);
        call_announce(call, entry_key(entry), NOTIFY_NEW, "new");
    }
    keyspace_insert(keyspace_of(call), call->slot, entry);
    return entry;
}

struct entry *key_create(struct call *call, struct bytes key, struct entry *old, enum value_type type)
{
    return install(call, old, entry_create(key, type, (struct entry_shape){.has_word = true}));
}

struct entry *key_set_deadline(struct call *call, struct entry *entry, int64_t deadline_unix_ms)
{
    const void *followed = savepoint_is_set() && entry->has_word ? entry_object(entry) : NULL;

    entry = keyspace_set_deadline(keyspace_of(call), call->slot, entry, deadline_unix_ms);
    if (followed) undo_relocate(followed, entry_object(entry));
    expiry_expect(call->shard, keyspace_of(call));
    return entry;
}

struct entry *key_schedule_parts(struct call *call, struct entry *entry)
{
    return key_set_deadline(call, entry, entry_deadline(entry));
}

struct entry *key_put_string(struct call *call, struct bytes key, struct entry *old, struct bytes value,
                             int64_t deadline_unix_ms)
{
    bool is_long = value.size > ENTRY_INLINE_MAX;
    struct entry_shape shape = {.inline_size = is_long ? 0 : (uint16_t)value.size, .has_word = is_long};
    struct entry *entry;

    if (deadline_unix_ms == KEEP_DEADLINE) deadline_unix_ms = old ? entry_deadline(old) : NO_DEADLINE;
    if (old && !old->has_word)
        entry = keyspace_resize(keyspace_of(call), call->slot, old, shape.has_word, shape.inline_size);
    else
        entry = install(call, old, entry_create(key, TYPE_STRING, shape));

    if (is_long)
        *(struct blob **)entry_object(entry) = blob_share_or_create(call->long_argument, value);
    else
        bytes_copy(entry_after_key(entry), value);
    return deadline_unix_ms == entry_deadline(entry) ? entry : key_set_deadline(call, entry, deadline_unix_ms);
}

char *key_patch_string(struct call *call, struct bytes key, struct entry **old, size_t offset, size_t size)
{
    struct entry *entry = *old ? *old : key_put_string(call, key, NULL, BYTES(""), NO_DEADLINE);
    size_t old_size = entry_string(entry).size, new_size = MAX(old_size, offset + size);

    if (savepoint_is_set()) savepoint_note_patch(entry, offset, size);
    if (!entry->has_word && new_size <= ENTRY_INLINE_MAX) {
        *old = keyspace_resize(keyspace_of(call), call->slot, entry, false, new_size);
        memset(entry_after_key(*old) + old_size, 0, new_size - old_size);
        return entry_after_key(*old) + offset;
    }
    struct blob *blob =
        blob_make_writable(entry->has_word ? entry_blob(entry) : blob_create(entry_string(entry)), new_size);
    *old = keyspace_resize(keyspace_of(call), call->slot, entry, true, 0);
    *(struct blob **)entry_object(*old) = blob;
    return blob->data + offset;
}

/* An entry for `key` with the short string of `entry`, or with an empty object of its type. */
static struct entry *create_like(const struct entry *entry, struct bytes key)
{
    struct entry *like =
        entry_create(key, entry->type, (struct entry_shape){entry->inline_size, entry->has_word, false});
    if (!entry->has_word) bytes_copy(entry_after_key(like), entry_string(entry));
    return like;
}

/* A key that is moved or copied onto another counts as new all the same. */
static struct entry *install_as_new(struct call *call, struct entry *old, struct entry *entry)
{
    if (old) key_delete(call, old);
    return install(call, NULL, entry);
}

void key_move(struct call *call, struct entry *entry, struct call *target, struct bytes key, struct entry *old)
{
    struct entry *moved = create_like(entry, key);
    int64_t deadline_unix_ms = entry_deadline(entry);

    if (entry->has_word) memcpy(entry_object(moved), entry_object(entry), sizeof(void *));
    if (entry->has_word && savepoint_is_set()) undo_relocate(entry_object(entry), entry_object(moved));
    install_as_new(target, old, moved)->usage = entry->usage;
    key_set_deadline(target, moved, deadline_unix_ms);
    keyspace_remove(keyspace_of(call), call->slot, entry);
    mem_free(entry);
}

void key_copy(const struct entry *entry, struct call *target, struct bytes key, struct entry *old)
{
    struct entry *copy = create_like(entry, key);

    if (entry->has_word) value_class_of(entry->type)->copy(entry_object(copy), entry_object(entry));
    key_set_deadline(target, install_as_new(target, old, copy), entry_deadline(entry));
}

void call_announce(struct call *call, struct bytes key, enum notify_class class, const char *event)
{
    if (audience_has(call->node, AUDIENCE_EVENTS) && !cluster_hides(&call->node->cluster, call->slot))
        events_publish(call, key, class, event);
}

/* Those who take an interest in a key. Under a savepoint they are told when it is released. */

static void tell_waiters(const struct call *call, struct bytes key)
{
    waiters_signal(call->shard, call->database, key);
}

void call_made_progress(struct call *call)
{
    call->changed = true;
    counter_add(&call->worker->stats.counts[STAT_CHANGES], 1);
}

void call_changed_quietly(struct call *call, struct bytes key, enum notify_class class, const char *event)
{
    if (event) call_announce(call, key, class, event);
    call_made_progress(call);
    if (call->database->awaited.cells) savepoint_tell(call, key, tell_waiters);
}

void call_changed(struct call *call, struct bytes key, enum notify_class class, const char *event)
{
    if (call->database->watched.cells)
        savepoint_tell(call, key, class == NOTIFY_EVICTED ? watch_touch_evicted : watch_touch);
    if (audience_has(call->node, AUDIENCE_TRACKERS)) savepoint_tell(call, key, tracking_note_change);
    call_changed_quietly(call, key, class, event);
}

void key_delete_emptied(struct call *call, struct bytes key, struct entry *entry)
{
    key_delete(call, entry);
    call_announce(call, key, NOTIFY_GENERIC, "del");
}

bool key_change_deadline(struct call *call, struct bytes key, struct entry *entry, int64_t deadline_unix_ms)
{
    if (deadline_unix_ms == NO_DEADLINE) {
        if (entry_deadline(entry) == NO_DEADLINE) return false;
        key_set_deadline(call, entry, NO_DEADLINE);
        EFFECT(call, BYTES("PERSIST"), key);
        call_changed(call, key, NOTIFY_GENERIC, "persist");
    } else if (call_is_due(call, deadline_unix_ms)) {
        EFFECT(call, BYTES("DEL"), key);
        key_delete(call, entry);
        call_changed(call, key, NOTIFY_GENERIC, "del");
    } else {
        key_set_deadline(call, entry, deadline_unix_ms);
        EFFECT(call, BYTES("PEXPIREAT"), key, I64_BYTES(deadline_unix_ms));
        call_changed(call, key, NOTIFY_GENERIC, "expire");
    }
    return true;
}

/* Tells watchers and waiters that the keys of `keyspace` are about to leave or enter `database` all at once. */
static void announce_wholesale(struct call *call, struct database *database, const struct keyspace *keyspace)
{
    ASSERT(!savepoint_is_set());
    watch_touch_existing(call, database, keyspace);
    waiters_signal_all(call->shard, database);
    call->changed = true;
}

void database_flush(struct call *call, bool at_once)
{
    announce_wholesale(call, call->database, keyspace_of(call));
    counter_add(&call->worker->stats.counts[STAT_CHANGES], counter_get(&keyspace_of(call)->key_count));
    keyspace_clear(keyspace_of(call), at_once);
}

void database_swap(struct call *call, int one_index, int other_index)
{
    struct database *both[] = {&call->shard->databases[one_index], &call->shard->databases[other_index]};

    if (one_index == other_index) return;
    for (size_t i = 0; i < 4; i++) announce_wholesale(call, both[i / 2], &both[i % 2]->keyspace);
    counter_add(&call->worker->stats.counts[STAT_CHANGES], 1);
    keyspace_swap(&both[0]->keyspace, &both[1]->keyspace);
}

int64_t shard_key_count(const struct call *call, unsigned shard)
{
    return counter_get(&call->node->shards[shard]->databases[call->database_index].keyspace.key_count);
}

int64_t node_key_count(const struct call *call)
{
    int64_t count = 0;
    for (unsigned i = 0; i < call->node->map.shard_count; i++) count += shard_key_count(call, i);
    if (UNLIKELY(call->node->cluster.hides_keys))
        FOR_EACH_SLOT(slot, &call->node->cluster.hidden)
            count -= (int64_t)table_count(keyspace_table(&node_shard_of(call->node, slot)->databases->keyspace, slot));
    return count;
}
