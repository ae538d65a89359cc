#include "server/shard/watch.h"

#include "net/memory.h"
#include "server/admin/txlog.h"
#include "server/commands/reply.h"
#include "server/front/client.h"
#include "server/shard/expiry.h"
#include "server/shard/key_index.h"
#include "server/shard/pacing.h"
#include "server/shard/shard.h"
#include "slots/slot_set.h"

struct watch {
    struct key_member member;
    struct database *database;
    struct watch *next;
};

struct touch {
    const struct key_queue *key;
    const char *cause;
    uint64_t client_id;
    bool is_by_transaction;
};

struct watcher {
    struct touch touch;             /* The first one, or zeroed. */
    int64_t first_deadline_unix_ms; /* Changing a deadline touches the key, so this cannot go stale. */
    const struct key_queue *first_to_expire;
    struct watch *watches;
    struct watch first; /* Most clients watch one key. */
    struct turn turn;
    struct txlog_key first_key;
};

struct watcher *watcher_create(struct bytes first_key, int slot)
{
    struct watcher *watcher = mem_alloc(sizeof *watcher);
    /* Without clustering every key is in slot 0, but unrelated watchers should not wait for each other. */
    *watcher = (struct watcher){.first_deadline_unix_ms = NO_DEADLINE, .turn.slot = slot ? slot : key_slot(first_key)};
    txlog_key_set(&watcher->first_key, first_key, slot);
    return watcher;
}

const struct txlog_key *watcher_first_key(const struct watcher *watcher) { return &watcher->first_key; }

bool watcher_free_if_unused(struct watcher *watcher)
{
    if (watcher->watches) return false;
    mem_free(watcher);
    return true;
}

struct turn *watcher_turn(struct watcher *watcher) { return &watcher->turn; }

static bool is_watching(const struct watcher *watcher, const struct database *database, struct bytes key)
{
    const struct key_queue *queue = watcher->watches ? key_index_find(&database->watched, key) : NULL;

    for (struct link *link = queue ? queue->members.last : NULL; link; link = link->previous)
        if (key_member_of(link)->owner == watcher) return true;
    return false;
}

static void add_watch(struct watcher *watcher, struct call *call, struct bytes key)
{
    struct database *database = call->database;
    int64_t deadline_unix_ms = NO_DEADLINE;

    if (watcher->touch.key || is_watching(watcher, database, key)) return;
    if (database->keyspace.timers.count) {
        /* What has expired already goes now, so that its removal does not count as a change. */
        struct entry *entry = keyspace_find(&database->keyspace, call->slot, key);
        if (entry && entry->has_timer) entry = expiry_apply(call, entry, SIZE_MAX);
        if (entry) deadline_unix_ms = entry_deadline(entry);
    }
    struct watch *watch = watcher->watches ? mem_alloc(sizeof *watch) : &watcher->first;
    watch->database = database;
    watch->next = watcher->watches;
    watcher->watches = watch;
    key_index_join(&database->watched, key, &watch->member, watcher);
    if (deadline_unix_ms < watcher->first_deadline_unix_ms) {
        watcher->first_deadline_unix_ms = deadline_unix_ms;
        watcher->first_to_expire = watch->member.queue;
    }
}

void watcher_run_watch(struct watcher *watcher, struct call *call)
{
    for (int i = 1; i < call->argc; i++) add_watch(watcher, call, call->argv[i]);
    reply_ok(call);
}

static void finish(struct watcher *watcher, const struct call *call, enum attempt_outcome outcome)
{
    pacing_leave(call, watcher, outcome);
    for (struct watch *watch = watcher->watches, *next; watch; watch = next) {
        next = watch->next;
        key_index_leave(&watch->database->watched, &watch->member);
        if (next) mem_free(watch);
    }
    mem_free(watcher);
}

void watcher_abandon(struct watcher *watcher, const struct call *call) { finish(watcher, call, ATTEMPT_ABANDONED); }

static void record_abort(const struct watcher *watcher, const struct call *exec)
{
    const struct touch *touch = &watcher->touch;
    struct txlog_draft draft = {.facts = {.reason = TXLOG_WATCH, .cause_client_id = touch->client_id}};

    txlog_set_cause(&draft, bytes_of(touch->cause));
    txlog_add_key(&draft, key_queue_key(touch->key));
    txlog_record(exec, &draft);
}

bool watcher_settle(struct watcher *watcher, const struct call *exec)
{
    if (!watcher->touch.key && watcher->first_deadline_unix_ms < exec->now_unix_ms)
        watcher->touch = (struct touch){.key = watcher->first_to_expire, .cause = "expiry"};

    if (!watcher->touch.key) {
        finish(watcher, exec, ATTEMPT_COMMITTED);
        return true;
    }
    record_abort(watcher, exec);
    finish(watcher, exec, watcher->touch.is_by_transaction ? ATTEMPT_CONFLICTED : ATTEMPT_ABANDONED);
    return false;
}

static void touch_queue(const struct call *call, const struct key_queue *queue, const char *cause_without_command)
{
    struct touch touch = {queue, call->command ? call->command->name : cause_without_command,
                          call->client ? call->client->id : 0, call->client && call->flags & CALL_IN_TRANSACTION};

    for (struct link *link = queue->members.first; link; link = link->next) {
        struct watcher *watcher = key_member_of(link)->owner;
        if (!watcher->touch.key) watcher->touch = touch;
    }
}

static void touch_key(const struct call *call, struct bytes key, const char *cause_without_command)
{
    const struct key_queue *queue = key_index_find(&call->database->watched, key);
    if (queue) touch_queue(call, queue, cause_without_command);
}

void watch_touch(const struct call *call, struct bytes key) { touch_key(call, key, "expiry"); }
void watch_touch_evicted(const struct call *call, struct bytes key) { touch_key(call, key, "eviction"); }

void watch_touch_slots(const struct call *call, const struct slot_set *slots)
{
    struct table_iterator iterator = {0};

    for (const struct key_queue *queue; (queue = table_next(&call->database->watched, &iterator));)
        if (slot_set_has(slots, key_slot(key_queue_key(queue)))) touch_queue(call, queue, "slot-moved");
}

void watch_touch_absent(const struct call *call, const struct slot_set *slots)
{
    struct table_iterator iterator = {0};

    for (const struct key_queue *queue; (queue = table_next(&call->database->watched, &iterator));) {
        struct bytes key = key_queue_key(queue);
        int slot = key_slot(key);
        if (slot_set_has(slots, slot) && !keyspace_find(&call->database->keyspace, slot, key))
            touch_queue(call, queue, "slot-moved");
    }
}

void watch_touch_existing(const struct call *call, struct database *database, const struct keyspace *keyspace)
{
    struct table_iterator iterator = {0};

    for (const struct key_queue *queue; (queue = table_next(&database->watched, &iterator));) {
        struct bytes key = key_queue_key(queue);
        const struct entry *entry = keyspace_find(keyspace, keyspace_slot_of(keyspace, key), key);
        if (entry && entry_deadline(entry) >= call->now_unix_ms) touch_queue(call, queue, "reload");
    }
}
