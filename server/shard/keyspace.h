/* keyspace.h: the keys of one database on one shard: a table for each slot, and their timers. Handlers use gate.h.
 *
 * Thread:     whoever holds the shard; any thread may read the counters.
 * Invariants: an entry has a timer exactly when it is in `timers`, which then falls due no later than the key or any
 *             part of its value. It may fall due earlier, so that putting a deadline off costs nothing. Only a key of a
 *             slot in transit may have it put off. */
#pragma once

#include "net/counter.h"
#include "server/types/entry.h"
#include "server/types/table.h"
#include "server/types/timers.h"
#include "slots/shard_map.h"

/* What prefetching has found for a key among a command's arguments: an entry with a like hash, or NULL. */
struct guess {
    const char *argument;
    struct entry *entry;
};

struct keyspace {
    /* For the lookups that are expected next, in order; or NULL. They are dropped as soon as any entry moves or goes,
     * and end with one that has no argument. */
    const struct guess *guesses;
    struct table *tables;
    size_t table_count;
    struct shard_map map;
    bool mark;                     /* Of the entries that a snapshot has no need of; see capture.h. */
    struct capture_source *source; /* Set until the snapshot under way has all that it needs. */
    struct timers timers;
    __int128 deadline_sum;
    struct counter key_count, deadline_count, mean_deadline_unix_ms;
    struct counter expiring_parts_count; /* A value stays in it until its timer next falls due. */
};

/* `slot_count` is SLOT_COUNT, or 1 without clustering. */
void keyspace_init(struct keyspace *keyspace, struct shard_map map, size_t slot_count);
void keyspace_free(struct keyspace *keyspace);

static inline struct table *keyspace_table(const struct keyspace *keyspace, int slot)
{
    return &keyspace->tables[shard_map_position(&keyspace->map, slot)];
}

static inline int keyspace_slot_of(const struct keyspace *keyspace, struct bytes key)
{
    return keyspace->table_count > 1 ? key_slot(key) : 0;
}

static inline struct bytes keyspace_key_of(const void *entry) { return entry_key(entry); }

/* Finds an expired key too. */
static inline struct entry *keyspace_find(const struct keyspace *keyspace, int slot, struct bytes key)
{
    return table_find(keyspace_table(keyspace, slot), table_hash(key), key, keyspace_key_of);
}

/* The same for a command's own key, which has usually been looked up ahead. */
static inline struct entry *keyspace_find_argument(struct keyspace *keyspace, int slot, struct bytes key)
{
    const struct guess *guess = keyspace->guesses;

    if (guess && guess->argument == key.data && guess->argument) {
        keyspace->guesses++;
        if (guess->entry && LIKELY(bytes_equal(entry_key(guess->entry), key))) return guess->entry;
    }
    return keyspace_find(keyspace, slot, key);
}

/* The key must be new, and the entry without a timer. */
void keyspace_insert(struct keyspace *keyspace, int slot, struct entry *entry);

/* Takes an entry out, and its timer away, without freeing it. */
void keyspace_remove(struct keyspace *keyspace, int slot, struct entry *entry);

/* The next three may move the entry, and return it. */

/* Changes the room for the value, as entry_reshape does. The timer stays as it is. */
struct entry *keyspace_resize(struct keyspace *keyspace, int slot, struct entry *entry, bool has_word,
                              size_t inline_size);

/* Also gives the entry a timer for the parts of its value, if they need one. */
struct entry *keyspace_set_deadline(struct keyspace *keyspace, int slot, struct entry *entry, int64_t deadline_unix_ms);

/* Makes a timer that fell due early exact. */
struct entry *keyspace_rewind_timer(struct keyspace *keyspace, int slot, struct entry *entry);

/* A key at random, expired or not; NULL if there is none. */
struct entry *keyspace_random(const struct keyspace *keyspace);

/* Removes every key. Unless `at_once`, many keys are freed in the background. */
void keyspace_clear(struct keyspace *keyspace, bool at_once);

/* Frees a keyspace that keyspace_clear has left to a snapshot, in the background. */
void keyspace_dispose(struct keyspace *detached);

void keyspace_swap(struct keyspace *one, struct keyspace *other);

/* Frees an entry that is out of the keyspace, in the background if that would take long. */
void entry_discard(struct entry *entry);
