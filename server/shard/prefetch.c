#include "server/shard/prefetch.h"

enum {
    PROBES_WANTED = 32, /* About as many misses as a core keeps in flight. */
    PROBES_MAX = 128,
    OPS_MAX = 64,
    OBJECT_BYTES = 256,
};

struct probes {
    size_t count;
    struct probe {
        const struct table *table;
        uint64_t hash;
        const struct entry *entry;
    } items[PROBES_MAX];
};

static inline void add_keys(struct probes *probes, const struct table *table, const struct request *request,
                            const struct key_spec *spec)
{
    struct key_range keys = key_spec_range(spec, request->argv, request->argc);

    for (int i = keys.first; i <= keys.last && probes->count < PROBES_MAX; i += keys.step)
        probes->items[probes->count++] = (struct probe){.table = table, .hash = table_hash(request->argv[i])};
}

static void add_op(struct probes *probes, const struct shard *shard, const struct op *op)
{
    const struct table *table = keyspace_table(&shard->databases[op->database_index].keyspace, op->slot);
    const struct queued *queued = op->kind == OP_COMMAND ? &op->first : op->first.next;

    __builtin_prefetch(table);
    for (; queued && probes->count < PROBES_MAX; queued = queued->next) {
        const struct command *command = queued->request.command;
        if (command->keys.use) add_keys(probes, table, &queued->request, &command->keys);
        if (command->more_keys.use) add_keys(probes, table, &queued->request, &command->more_keys);
    }
}

/* Each pass needs what the one before it fetched: the cell, then the entry, then the value's own allocation. */
static void fetch(struct probes *probes)
{
    struct probe *end = probes->items + probes->count;

    for (struct probe *probe = probes->items; probe < end; probe++) table_prefetch(probe->table, probe->hash);
    for (struct probe *probe = probes->items; probe < end; probe++) {
        if (!(probe->entry = table_guess(probe->table, probe->hash))) continue;
        __builtin_prefetch(probe->entry);
        __builtin_prefetch((const char *)probe->entry + CACHE_LINE - 1);
    }
    for (struct probe *probe = probes->items; probe < end; probe++) {
        if (!probe->entry || !probe->entry->has_word) continue;
        uintptr_t object = load_u64(entry_object(probe->entry)); /* A small value may lie in the word itself. */
        for (size_t offset = 0; object && offset < OBJECT_BYTES; offset += CACHE_LINE)
            __builtin_prefetch((const void *)(object + offset)); // NOLINT(*-int-to-ptr)
    }
}

size_t prefetch_ahead(const struct shard *shard, const struct op *op, struct mail *next_batch)
{
    struct probes probes;
    size_t op_count = 0;

    for (probes.count = 0; op && probes.count < PROBES_WANTED && op_count < OPS_MAX; op_count++) {
        add_op(&probes, shard, op);
        if (!(op = op->next) && next_batch) {
            op = batch_of(next_batch)->first;
            next_batch = next_batch->next;
        }
    }
    if (probes.count > 1) fetch(&probes);
    return op_count;
}
