#include "server/shard/expiry.h"

#include "net/clock.h"
#include "net/memory.h"
#include "server/node.h"
#include "server/persist/capture.h"
#include "server/shard/effects.h"
#include "server/shard/execute.h"
#include "server/shard/gate.h"
#include "server/shard/shard.h"
#include "server/types/value.h"
#include "server/worker.h"

enum {
    SLICE_US = 500,
    STEPS_PER_CLOCK_READ = 16,
    PARTS_PER_STEP = 64,
    HIDDEN_RECHECK_MS = 1000,
    WAKE_GRAIN_MS = 8, /* Deadlines this close together share one wake-up. */
};

/* Expiry is a change of its own, whichever command comes across it. */
static struct call own_call(const struct call *call)
{
    struct call own = call_child(call, (struct request){0});
    own.client = NULL;
    own.flags &= ~(unsigned)CALL_UNRECORDED;
    return own;
}

static void drop_key(struct call *call, struct entry *entry, enum notify_class class, const char *event)
{
    key_before_change(call, entry);
    /* The key's name has to outlive the announcement, so the entry is taken out first and freed last. */
    keyspace_remove(&call->database->keyspace, call->slot, entry);
    EFFECT(call, BYTES("DEL"), entry_key(entry));
    call_changed(call, entry_key(entry), class, event);
    key_discard(entry);
}

void expiry_evict(struct call *call, struct entry *entry)
{
    drop_key(call, entry, NOTIFY_EVICTED, "evicted");
    counter_add(&call->worker->stats.counts[STAT_EVICTED_KEYS], 1);
}

void expiry_discard(struct call *call, struct entry *entry) { drop_key(call, entry, NOTIFY_GENERIC, NULL); }

static struct entry *expire_parts(struct call *call, struct entry *entry, size_t limit)
{
    size_t key_size = entry_key(entry).size;
    char *key = mem_duplicate(entry_key(entry).data, key_size);

    key_before_change(call, entry);
    value_class_of(entry->type)->expire_parts(call, entry, limit);
    entry = keyspace_find(&call->database->keyspace, call->slot, (struct bytes){key, key_size});
    mem_free(key);
    return entry;
}

struct entry *expiry_apply(const struct call *call, struct entry *entry, size_t part_limit)
{
    const struct value_class *class = value_class_of(entry->type);
    bool key_is_due = call_is_past(call, entry_deadline(entry));

    if (LIKELY(!key_is_due && !(class->next_deadline && call_is_past(call, class->next_deadline(entry_object(entry))))))
        return entry;

    if (UNLIKELY(call->node->is_passive) && !(call->command && call->command->flags & CMD_WRITE))
        return key_is_due ? NULL : entry;

    struct call own = own_call(call);
    if (!key_is_due) return expire_parts(&own, entry, part_limit);
    drop_key(&own, entry, NOTIFY_EXPIRED, "expired");
    counter_add(&call->worker->stats.counts[STAT_EXPIRED_KEYS], 1);
    return NULL;
}

void expiry_expect(struct shard *shard, const struct keyspace *keyspace)
{
    int64_t due_unix_ms = timers_next_due(&keyspace->timers);
    if (due_unix_ms < shard->expiry_due_unix_ms - WAKE_GRAIN_MS)
        shard->expiry_due_unix_ms = due_unix_ms + WAKE_GRAIN_MS;
}

/* Returns false if the time ran out first. */
static bool expire_database(struct call *call, int64_t until_us)
{
    struct keyspace *keyspace = &call->database->keyspace;

    for (unsigned step = 1; call_is_past(call, timers_next_due(&keyspace->timers)); step++) {
        struct entry *entry = timers_at(&keyspace->timers, 0)->item;

        call->slot = keyspace_slot_of(keyspace, entry_key(entry));
        if (cluster_hides(&call->node->cluster, call->slot)) {
            timers_move(&keyspace->timers, 0, call->now_unix_ms + HIDDEN_RECHECK_MS);
        } else if ((entry = expiry_apply(call, entry, PARTS_PER_STEP)) && entry->has_timer) {
            capture_before_change(keyspace, entry);
            keyspace_rewind_timer(keyspace, call->slot, entry);
        }
        call_finish_unit(call);
        if (step % STEPS_PER_CLOCK_READ == 0 && clock_steady_us() > until_us) return false;
    }
    return true;
}

void expiry_run_slice(struct call *call)
{
    struct shard *shard = call->shard;
    int64_t until_us = clock_steady_us() + SLICE_US;

    shard->expiry_due_unix_ms = NO_DEADLINE;
    if (call->node->is_passive) return;
    /* Each slice starts with another database, so that a busy one starves none. */
    for (int i = 0; i < call->node->database_count; i++) {
        shard->expiry_database = (shard->expiry_database + 1) % call->node->database_count;
        call_select(call, shard->expiry_database);
        if (!expire_database(call, until_us)) {
            shard->expiry_due_unix_ms = call->now_unix_ms;
            return;
        }
        expiry_expect(shard, &call->database->keyspace);
    }
}

void expiry_review(const struct call *call)
{
    call->node->is_passive = call->node->is_loading || call->node->write_bars & (BAR_REPLICA | BAR_PAUSED);
    for (unsigned i = 0; i < call->node->map.shard_count; i++) {
        struct shard *shard = call->node->shards[i];
        shard->expiry_due_unix_ms = shard->eviction.due_unix_ms = call->now_unix_ms;
    }
}
