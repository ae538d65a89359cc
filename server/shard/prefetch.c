#include "server/shard/prefetch.h"

enum {
    PROBES_WANTED = 48, /* A few times as many misses as a core keeps in flight. */
    OPS_MAX = 64,
    OBJECT_BYTES = 256,
};

/* The keys of one keyspace that the next operations will look up. */
struct probes {
    struct keyspace *keyspace;
    struct guess *guesses;
    size_t count;
    unsigned categories; /* Of their commands. */
    struct probe {
        const struct table *table;
        uint64_t hash;
    } items[GUESSES_MAX];
};

static inline void add_keys(struct probes *probes, const struct table *table, const struct request *request,
                            const struct key_spec *spec)
{
    struct key_range keys = key_spec_range(spec, request->argv, request->argc);
    size_t count = probes->count;

    for (int i = keys.first; i <= keys.last && count < GUESSES_MAX; i += keys.step, count++) {
        probes->items[count] = (struct probe){table, table_hash(request->argv[i])};
        probes->guesses[count].argument = request->argv[i].data;
    }
    probes->count = count;
}

static void add_op(struct probes *probes, const struct op *op)
{
    const struct table *table = keyspace_table(probes->keyspace, op->slot);
    const struct queued *queued = op->kind == OP_COMMAND ? &op->first : op->first.next;

    __builtin_prefetch(table);
    for (; queued && probes->count < GUESSES_MAX; queued = queued->next) {
        const struct command *command = queued->request.command;
        if (command->keys.use) add_keys(probes, table, &queued->request, &command->keys);
        if (command->more_keys.use) add_keys(probes, table, &queued->request, &command->more_keys);
        probes->categories |= command->acl;
    }
}

/* Each pass needs what the one before it fetched: the cell, then the entry, then the value's own allocation. */
static void fetch(struct probes *probes)
{
    const struct probe *items = probes->items;
    struct guess *guesses = probes->guesses;
    size_t count = probes->count;

    for (size_t i = 0; i < count; i++) table_prefetch(items[i].table, items[i].hash);
    for (size_t i = 0; i < count; i++) {
        const struct entry *entry = guesses[i].entry = table_guess(items[i].table, items[i].hash);
        if (!entry) continue;
        __builtin_prefetch(entry);
        __builtin_prefetch((const char *)entry + CACHE_LINE - 1);
    }
    if (probes->categories == ACL_STRING) return; /* Strings of up to a few kilobytes lie in their entries. */
    for (size_t i = 0; i < count; i++) {
        if (!guesses[i].entry || !guesses[i].entry->has_word) continue;
        uintptr_t object = load_u64(entry_object(guesses[i].entry)); /* A small value may lie in the word itself. */
        for (size_t offset = 0; object && offset < OBJECT_BYTES; offset += CACHE_LINE)
            __builtin_prefetch((const void *)(object + offset)); // NOLINT(*-int-to-ptr)
    }
}

size_t prefetch_ahead(struct shard *shard, const struct op *op, struct mail *next_batch)
{
    int database_index = op->database_index;
    struct probes probes;
    size_t op_count = 0;

    if (shard->guessed) shard->guessed->guesses = NULL;
    probes.keyspace = shard->guessed = &shard->databases[database_index].keyspace;
    probes.guesses = shard->guesses;
    probes.count = probes.categories = 0;
    for (; op && op->database_index == database_index && probes.count < PROBES_WANTED && op_count < OPS_MAX;
         op_count++) {
        add_op(&probes, op);
        if (!(op = op->next) && next_batch) {
            op = batch_of(next_batch)->first;
            next_batch = next_batch->next;
        }
    }
    fetch(&probes);
    shard->guesses[probes.count] = (struct guess){0};
    probes.keyspace->guesses = shard->guesses;
    return op_count;
}
