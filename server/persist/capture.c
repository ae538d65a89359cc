#include "server/persist/capture.h"

#include "net/clock.h"
#include "net/memory.h"
#include "server/node.h"
#include "server/shard/shard.h"

enum { SLICE_US = 400, STEP_KEYS = 64, STEP_BYTES = 64 << 10, CHUNK_BYTES = 512 << 10 };

static _Atomic int64_t memory_of_all;

int64_t capture_memory(void) { return memory_of_all; }

static void count_memory(struct capture *capture)
{
    int64_t memory = (int64_t)(capture->records.capacity + capture->large_rest.capacity) + capture->chunk_memory;

    if (memory != capture->memory) memory_of_all += memory - capture->memory;
    capture->memory = memory;
}

void capture_begin(struct capture *capture, struct shard *shard, enum rdb_dialect dialect)
{
    *capture = (struct capture){
        .sources = mem_alloc((size_t)shard->node->database_count * sizeof *capture->sources),
        .database_index = -1,
        .writer.dialect = dialect,
    };
    for (int i = 0; i < shard->node->database_count; i++) {
        struct keyspace *keyspace = &shard->databases[i].keyspace;
        if (!counter_get(&keyspace->key_count)) continue;
        keyspace->mark = !keyspace->mark;
        keyspace->source = &capture->sources[capture->source_count++];
        *keyspace->source = (struct capture_source){.capture = capture, .keyspace = keyspace, .database_index = i};
    }
}

/* Returns false if the record needs more than `budget`. */
static bool begin_record(const struct capture_source *source, struct entry *entry, size_t budget)
{
    struct capture *capture = source->capture;

    if (!capture->is_discarding &&
        (!capture->only_slots || slot_set_has(capture->only_slots, key_slot(entry_key(entry))))) {
        if (capture->database_index != source->database_index)
            rdb_write_database(&capture->records, capture->database_index = source->database_index);
        if (!rdb_write_record(&capture->writer, entry, &capture->records, budget)) return false;
    }
    entry->mark = source->keyspace->mark;
    return true;
}

static void continue_record(struct capture *capture, size_t budget)
{
    struct entry *entry = capture->large_entry;

    if (!rdb_write_record(&capture->large_writer, entry, &capture->large_rest, budget)) return;
    entry->mark = !entry->mark;
    capture->large_entry = NULL;
}

void capture_save(struct keyspace *keyspace, struct entry *entry)
{
    struct capture *capture = keyspace->source->capture;

    if (entry == capture->large_entry)
        continue_record(capture, SIZE_MAX);
    else
        begin_record(keyspace->source, entry, SIZE_MAX);
    count_memory(capture);
}

static void note_found(void *entry, void *found)
{
    __builtin_prefetch(entry, 1);
    __builtin_prefetch((const char *)entry + CACHE_LINE - 1);
    buffer_append(found, BYTES_OF_OBJECT(entry));
}

static void leave_source(struct capture *capture, struct capture_source *source)
{
    source->keyspace->source = NULL;
    if (source->is_detached) keyspace_dispose(source->keyspace);
    capture->source++;
    capture->table = 0;
}

static void take_step(struct capture *capture)
{
    struct capture_source *source = &capture->sources[capture->source];
    struct keyspace *keyspace = source->keyspace;
    size_t table = capture->table;
    uint64_t cursor = capture->cursor;

    for (capture->found.size = 0; table < keyspace->table_count && capture->found.size < STEP_KEYS * sizeof(void *);)
        table += !(cursor = table_scan(&keyspace->tables[table], cursor, STEP_KEYS, note_found, &capture->found));

    /* A step that ends early is taken again, and then passes over what it has saved. */
    struct entry **found = (struct entry **)(void *)capture->found.data;
    for (size_t i = 0; i < capture->found.size / sizeof(void *); i++) {
        if (found[i]->mark == keyspace->mark) continue;
        if (capture->records.size >= CHUNK_BYTES) return;
        if (begin_record(source, found[i], STEP_BYTES)) continue;
        capture->large_entry = found[i];
        capture->large_writer = capture->writer;
        capture->writer = (struct rdb_writer){.dialect = capture->writer.dialect,
                                              .needs_newer_version = capture->writer.needs_newer_version};
        return;
    }
    capture->table = table;
    capture->cursor = cursor;
    if (table == keyspace->table_count) leave_source(capture, source);
}

static bool fill_chunk(struct capture *capture, struct buffer *chunk)
{
    int64_t until_us = clock_steady_us() + SLICE_US;

    if (capture->is_inside_record) {
        while (capture->large_entry && capture->large_rest.size < CHUNK_BYTES && clock_steady_us() < until_us)
            continue_record(capture, STEP_BYTES);
        SWAP(*chunk, capture->large_rest);
        capture->is_inside_record = capture->large_entry;
        return true;
    }
    /* What was saved out of turn does not count, or a busy shard's walk would never advance. */
    SWAP(*chunk, capture->records);
    capture->database_index = -1;
    while (capture->source < capture->source_count && !capture->large_entry && capture->records.size < CHUNK_BYTES &&
           clock_steady_us() < until_us)
        take_step(capture);
    if (chunk->size)
        buffer_append(chunk, buffer_bytes(&capture->records));
    else
        SWAP(*chunk, capture->records);
    capture->records.size = 0;
    capture->database_index = -1;
    capture->is_inside_record = capture->large_entry;
    return capture->source < capture->source_count;
}

bool capture_next(struct capture *capture, struct buffer *chunk)
{
    /* Other shards judge memory meanwhile, so as much as the buffers may grow is announced beforehand. */
    capture->chunk_memory += 2 * (capture->memory + 2 * (int64_t)CHUNK_BYTES);
    count_memory(capture);
    bool has_more = fill_chunk(capture, chunk);

    capture->chunk_memory = (int64_t)chunk->capacity;
    count_memory(capture);
    return has_more;
}

void capture_free(struct capture *capture)
{
    mem_free(capture->sources);
    buffer_free(&capture->found);
    buffer_free(&capture->records);
    buffer_free(&capture->large_rest);
    mem_settle();
    memory_of_all -= capture->memory;
}
