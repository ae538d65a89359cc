#include "server/shard/watch.h"

#include "net/memory.h"
#include "server/shard/expiry.h"
#include "server/shard/key_index.h"
#include "server/shard/shard.h"
#include "slots/slot_set.h"

struct watch {
    struct key_member member;
    struct database *database;
    struct watch *next;
};

struct watcher {
    bool is_touched;
    int64_t first_deadline_unix_ms; /* Changing a deadline touches the key, so this cannot go stale. */
    struct watch *watches;
    struct watch first; /* Most clients watch one key. */
};

struct watcher *watcher_create(void)
{
    struct watcher *watcher = mem_alloc(sizeof *watcher);
    *watcher = (struct watcher){.first_deadline_unix_ms = NO_DEADLINE};
    return watcher;
}

static bool is_watching(const struct watcher *watcher, const struct database *database, struct bytes key)
{
    const struct key_queue *queue = watcher->watches ? key_index_find(&database->watched, key) : NULL;

    for (struct link *link = queue ? queue->members.last : NULL; link; link = link->previous)
        if (key_member_of(link)->owner == watcher) return true;
    return false;
}

void watcher_add(struct watcher *watcher, struct call *call, struct bytes key)
{
    struct database *database = call->database;

    if (watcher->is_touched || is_watching(watcher, database, key)) return;
    if (database->keyspace.timers.count) {
        /* What has expired already goes now, so that its removal does not count as a change. */
        struct entry *entry = keyspace_find(&database->keyspace, call->slot, key);
        if (entry && entry->has_timer) entry = expiry_apply(call, entry, SIZE_MAX);
        if (entry) watcher->first_deadline_unix_ms = MIN(watcher->first_deadline_unix_ms, entry_deadline(entry));
    }
    struct watch *watch = watcher->watches ? mem_alloc(sizeof *watch) : &watcher->first;
    watch->database = database;
    watch->next = watcher->watches;
    watcher->watches = watch;
    key_index_join(&database->watched, key, &watch->member, watcher);
}

void watcher_free(struct watcher *watcher)
{
    for (struct watch *watch = watcher->watches, *next; watch; watch = next) {
        next = watch->next;
        key_index_leave(&watch->database->watched, &watch->member);
        if (next) mem_free(watch);
    }
    mem_free(watcher);
}

bool watcher_is_intact(const struct watcher *watcher, int64_t now_unix_ms)
{
    return !watcher->is_touched && watcher->first_deadline_unix_ms >= now_unix_ms;
}

static void touch_queue(const struct key_queue *queue)
{
    for (struct link *link = queue->members.first; link; link = link->next)
        ((struct watcher *)key_member_of(link)->owner)->is_touched = true;
}

void watch_touch(struct database *database, struct bytes key)
{
    const struct key_queue *queue = key_index_find(&database->watched, key);
    if (queue) touch_queue(queue);
}

void watch_touch_slots(struct database *database, const struct slot_set *slots)
{
    struct table_iterator iterator = {0};

    for (const struct key_queue *queue; (queue = table_next(&database->watched, &iterator));)
        if (slot_set_has(slots, key_slot(key_queue_key(queue)))) touch_queue(queue);
}

void watch_touch_existing(struct database *database, const struct keyspace *keyspace, int64_t now_unix_ms)
{
    struct table_iterator iterator = {0};

    for (const struct key_queue *queue; (queue = table_next(&database->watched, &iterator));) {
        struct bytes key = key_queue_key(queue);
        const struct entry *entry = keyspace_find(keyspace, keyspace_slot_of(keyspace, key), key);
        if (entry && entry_deadline(entry) >= now_unix_ms) touch_queue(queue);
    }
}
