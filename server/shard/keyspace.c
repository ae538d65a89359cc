#include "server/shard/keyspace.h"

#include "net/memory.h"
#include "net/random.h"
#include "server/persist/capture.h"
#include "server/shard/janitor.h"
#include "server/types/value.h"

/* Up to these sizes, freeing costs less than, or about as much as, one turn of a shard. */
enum { FREE_AT_ONCE_ALLOCATIONS = 128, FREE_AT_ONCE_KEYS = 2048 };
enum { SIZE_SAMPLES = 16 };

static void note_place(void *entry, uint32_t place) { entry_timer(entry)->place = place; }

static void create_tables(struct keyspace *keyspace)
{
    keyspace->tables = mem_zalloc(keyspace->table_count * sizeof *keyspace->tables);
    keyspace->timers = (struct timers){.placed = note_place};
}

void keyspace_init(struct keyspace *keyspace, struct shard_map map, size_t slot_count)
{
    keyspace->map = map;
    keyspace->table_count = howmany(slot_count, map.shard_count);
    create_tables(keyspace);
}

static void count_deadline(struct keyspace *keyspace, int64_t old_unix_ms, int64_t new_unix_ms)
{
    int64_t count =
        counter_get(&keyspace->deadline_count) + (new_unix_ms != NO_DEADLINE) - (old_unix_ms != NO_DEADLINE);

    if (old_unix_ms == new_unix_ms) return;
    keyspace->deadline_sum += new_unix_ms == NO_DEADLINE ? 0 : new_unix_ms;
    keyspace->deadline_sum -= old_unix_ms == NO_DEADLINE ? 0 : old_unix_ms;
    counter_set(&keyspace->deadline_count, count);
    if (count) counter_set(&keyspace->mean_deadline_unix_ms, (int64_t)(keyspace->deadline_sum / count));
}

static void count_parts(struct keyspace *keyspace, struct entry *entry, bool do_expire)
{
    counter_add(&keyspace->expiring_parts_count, do_expire - (int)entry_timer(entry)->counts_parts);
    entry_timer(entry)->counts_parts = do_expire;
}

void keyspace_insert(struct keyspace *keyspace, int slot, struct entry *entry)
{
    entry->mark = keyspace->mark;
    table_insert(keyspace_table(keyspace, slot), table_hash(entry_key(entry)), entry, keyspace_key_of);
    counter_add(&keyspace->key_count, 1);
}

void keyspace_remove(struct keyspace *keyspace, int slot, struct entry *entry)
{
    keyspace->guesses = NULL;
    table_remove(keyspace_table(keyspace, slot), table_hash(entry_key(entry)), entry);
    counter_add(&keyspace->key_count, -1);
    if (!entry->has_timer) return;
    count_deadline(keyspace, entry_deadline(entry), NO_DEADLINE);
    count_parts(keyspace, entry, false);
    timers_remove(&keyspace->timers, entry_timer(entry)->place);
    entry->has_timer = false;
}

static struct entry *reshape(struct keyspace *keyspace, int slot, struct entry *entry, struct entry_shape shape)
{
    bool keeps_timer = entry->has_timer && shape.has_timer;
    struct entry *moved = entry_reshape(entry, shape);

    if (moved == entry) return entry;
    keyspace->guesses = NULL;
    table_replace(keyspace_table(keyspace, slot), table_hash(entry_key(moved)), entry, moved);
    if (keeps_timer) timers_at(&keyspace->timers, entry_timer(moved)->place)->item = moved;
    return moved;
}

struct entry *keyspace_resize(struct keyspace *keyspace, int slot, struct entry *entry, bool has_word,
                              size_t inline_size)
{
    if (entry->has_word == has_word && entry->inline_size == inline_size) return entry;
    return reshape(keyspace, slot, entry, (struct entry_shape){(uint16_t)inline_size, has_word, entry->has_timer});
}

static int64_t parts_due(const struct entry *entry)
{
    const struct value_class *class = value_class_of(entry->type);
    return class->next_deadline ? class->next_deadline(entry_object(entry)) : NO_DEADLINE;
}

struct entry *keyspace_set_deadline(struct keyspace *keyspace, int slot, struct entry *entry, int64_t deadline_unix_ms)
{
    int64_t parts_due_unix_ms = parts_due(entry), due_unix_ms = MIN(parts_due_unix_ms, deadline_unix_ms);
    bool had_timer = entry->has_timer, needs_timer = due_unix_ms != NO_DEADLINE;

    count_deadline(keyspace, entry_deadline(entry), deadline_unix_ms);
    if (had_timer && !needs_timer) count_parts(keyspace, entry, false);
    if (had_timer && !needs_timer) timers_remove(&keyspace->timers, entry_timer(entry)->place);
    if (had_timer != needs_timer)
        entry = reshape(keyspace, slot, entry, (struct entry_shape){entry->inline_size, entry->has_word, needs_timer});
    if (!needs_timer) return entry;

    struct entry_timer *timer = entry_timer(entry);
    bool only_puts_off = had_timer && due_unix_ms == deadline_unix_ms && deadline_unix_ms >= timer->deadline_unix_ms;
    timer->deadline_unix_ms = deadline_unix_ms;
    count_parts(keyspace, entry, parts_due_unix_ms != NO_DEADLINE);
    if (!had_timer)
        timers_add(&keyspace->timers, entry, due_unix_ms);
    else if (!only_puts_off && due_unix_ms < timers_at(&keyspace->timers, timer->place)->due_unix_ms)
        timers_move(&keyspace->timers, timer->place, due_unix_ms);
    return entry;
}

struct entry *keyspace_rewind_timer(struct keyspace *keyspace, int slot, struct entry *entry)
{
    int64_t parts_due_unix_ms = parts_due(entry), due_unix_ms = MIN(parts_due_unix_ms, entry_deadline(entry));

    if (due_unix_ms == NO_DEADLINE) return keyspace_set_deadline(keyspace, slot, entry, NO_DEADLINE);
    count_parts(keyspace, entry, parts_due_unix_ms != NO_DEADLINE);
    timers_move(&keyspace->timers, entry_timer(entry)->place, due_unix_ms);
    return entry;
}

struct entry *keyspace_random(const struct keyspace *keyspace)
{
    enum { TRIES = 8 };
    size_t count = (size_t)counter_get(&keyspace->key_count);

    if (!count) return NULL;
    /* Evenly spread keys: take a table with a chance in proportion to its size. Otherwise count through them all. */
    for (int i = 0; i < TRIES; i++) {
        const struct table *table = &keyspace->tables[random_below(keyspace->table_count)];
        if (random_below(2 * count) < table_count(table) * keyspace->table_count) return table_random(table);
    }
    const struct table *table = keyspace->tables;
    for (size_t skip = random_below(count); skip >= table_count(table); table++) skip -= table_count(table);
    return table_random(table);
}

static void free_entry(void *entry) { entry_free(entry); }

static void discard_entry(void *entry) { entry_discard(entry); }

void entry_discard(struct entry *entry)
{
    if (entry->has_word && value_class_of(entry->type)->allocations(entry_object(entry)) > FREE_AT_ONCE_ALLOCATIONS)
        janitor_dispose(free_entry, entry, entry_memory(entry, SIZE_SAMPLES));
    else
        entry_free(entry);
}

static void free_contents(struct keyspace *keyspace, void (*release)(void *entry))
{
    keyspace->guesses = NULL;
    for (size_t i = 0; i < keyspace->table_count; i++)
        if (keyspace->tables[i].cells) table_clear(&keyspace->tables[i], release);
    timers_clear(&keyspace->timers);
}

void keyspace_free(struct keyspace *keyspace)
{
    free_contents(keyspace, free_entry);
    mem_free(keyspace->tables);
}

static void free_detached(void *keyspace)
{
    keyspace_free(keyspace);
    mem_free(keyspace);
}

void keyspace_dispose(struct keyspace *detached) { janitor_dispose(free_detached, detached, JANITOR_UNKNOWN_BYTES); }

void keyspace_clear(struct keyspace *keyspace, bool at_once)
{
    int64_t count = counter_get(&keyspace->key_count);

    if (keyspace->source || (!at_once && count > FREE_AT_ONCE_KEYS)) {
        struct keyspace *detached = mem_zalloc(sizeof *detached);
        detached->table_count = keyspace->table_count;
        create_tables(detached);
        keyspace_swap(keyspace, detached);
        if (detached->source)
            detached->source->is_detached = true;
        else
            keyspace_dispose(detached);
    } else if (count) {
        free_contents(keyspace, at_once ? free_entry : discard_entry);
        counter_set(&keyspace->key_count, 0);
        counter_set(&keyspace->deadline_count, 0);
        counter_set(&keyspace->expiring_parts_count, 0);
        keyspace->deadline_sum = 0;
    }
}

static void swap_counters(struct counter *one, struct counter *other)
{
    int64_t value = counter_get(one);
    counter_set(one, counter_get(other));
    counter_set(other, value);
}

void keyspace_swap(struct keyspace *one, struct keyspace *other)
{
    one->guesses = other->guesses = NULL;
    SWAP(one->tables, other->tables);
    SWAP(one->timers, other->timers);
    SWAP(one->mark, other->mark);
    SWAP(one->source, other->source);
    if (one->source) one->source->keyspace = one;
    if (other->source) other->source->keyspace = other;
    swap_counters(&one->key_count, &other->key_count);
    swap_counters(&one->deadline_count, &other->deadline_count);
    swap_counters(&one->mean_deadline_unix_ms, &other->mean_deadline_unix_ms);
    swap_counters(&one->expiring_parts_count, &other->expiring_parts_count);
    SWAP(one->deadline_sum, other->deadline_sum);
}
