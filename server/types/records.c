#include "server/types/records.h"

#include "net/memory.h"
#include "net/random.h"

static size_t allocation_size(size_t data_size, size_t trailer_size)
{
    return mem_good_size(sizeof(struct records) + data_size + trailer_size);
}

static struct records *reallocate(struct records *records, size_t data_size, size_t trailer_size)
{
    size_t size = allocation_size(data_size, trailer_size);
    return size == allocation_size(records->size, records->trailer_size) ? records : mem_realloc(records, size);
}

struct records *records_create(enum records_form form)
{
    size_t size = form == RECORDS_INDEXED ? sizeof(struct table) : 0;
    struct records *records = mem_zalloc(allocation_size(size, 0));

    records->size = (uint32_t)size;
    records->form = form;
    return records;
}

struct records *records_create_indexed(size_t expected_count)
{
    struct records *records = records_create(RECORDS_INDEXED);

    table_reserve(records_table(records), expected_count);
    return records;
}

struct records *records_create_filled(enum records_form form, size_t count, size_t size)
{
    struct records *records = mem_alloc(allocation_size(size, 0));

    *records = (struct records){.size = (uint32_t)size, .count = (uint16_t)count, .form = form};
    return records;
}

uint8_t *records_splice(struct records **records, size_t offset, size_t old_size, size_t new_size)
{
    struct records *block = *records;
    size_t size = block->size - old_size + new_size, tail = block->size + block->trailer_size - offset - old_size;

    if (new_size > old_size) block = reallocate(block, size, block->trailer_size);
    if (tail) memmove(block->data + offset + new_size, block->data + offset + old_size, tail);
    if (new_size < old_size) block = reallocate(block, size, block->trailer_size);
    block->size = (uint32_t)size;
    *records = block;
    return block->data + offset;
}

uint8_t *records_add(struct records **records, struct bytes name, size_t size)
{
    bool is_indexed = records_are_indexed(*records);
    uint8_t *record = is_indexed ? mem_alloc(size) : records_splice(records, (*records)->size, 0, size);

    record_write_name(record, name);
    if (is_indexed)
        table_insert(records_table(*records), table_hash(name), record, record_name);
    else
        (*records)->count++;
    return record;
}

uint8_t *records_resize(struct records **records, uint8_t *record, size_t old_size, size_t size)
{
    if (size == old_size) return record;
    if (!records_are_indexed(*records)) {
        size_t kept = MIN(old_size, size), offset = (size_t)(record - (*records)->data);
        return records_splice(records, offset + kept, old_size - kept, size - kept) - kept;
    }
    if (mem_size(record) == mem_good_size(size)) return record;

    uint8_t *resized = memcpy(mem_alloc(size), record, MIN(old_size, size));
    table_replace(records_table(*records), table_hash(record_name(record)), record, resized);
    mem_free(record);
    return resized;
}

void records_remove(struct records **records, uint8_t *record, size_t size)
{
    if (records_are_indexed(*records)) {
        table_remove(records_table(*records), table_hash(record_name(record)), record);
        mem_free(record);
    } else {
        records_splice(records, (size_t)(record - (*records)->data), size, 0);
        (*records)->count--;
    }
}

void records_reset_trailer(struct records **records, size_t size)
{
    *records = reallocate(*records, (*records)->size, size);
    (*records)->trailer_size = (uint8_t)size;
    memset(records_trailer(*records), 0, size);
}

const uint8_t *records_random(const struct records *records, record_size_fn *size_of)
{
    if (records_are_indexed(records)) return table_random(records_table(records));

    size_t index = random_below(records->count);
    if (records_are_integers(records)) return records->data + index * records->form;

    const uint8_t *record = records->data;
    for (; index; index--) record += size_of(record);
    return record;
}

/* Each of the `left` records, this one among them, is as likely as any other to be one of the `wanted`. */
static bool is_drawn(size_t wanted, size_t left) { return random_below(left) < wanted; }

static void thin_out_table(struct table *table, size_t count, table_visit_fn *visit, void *context)
{
    struct table kept = {0};
    struct table_iterator iterator = {0};

    table_reserve(&kept, table_count(table) - count);
    for (size_t left = table_count(table); left; left--) {
        void *record = table_next(table, &iterator);

        if (is_drawn(count, left)) {
            visit(record, context);
            mem_free(record);
            count--;
        } else {
            table_insert(&kept, table_hash(record_name(record)), record, record_name);
        }
    }
    table_clear(table, NULL);
    *table = kept;
}

void records_thin_out(struct records **records, size_t count, record_size_fn *size_of, table_visit_fn *visit,
                      void *context)
{
    struct records *block = *records;
    if (records_are_indexed(block)) {
        thin_out_table(records_table(block), count, visit, context);
        return;
    }

    struct records_iterator iterator = {0};
    size_t left = block->count, kept_size = 0;
    block->count -= count;
    for (; count; left--) {
        uint8_t *record = (uint8_t *)records_next(block, &iterator, size_of);
        size_t size = (size_t)(block->data + iterator.offset - record);

        if (is_drawn(count, left)) {
            visit(record, context);
            count--;
        } else {
            memmove(block->data + kept_size, record, size);
            kept_size += size;
        }
    }
    records_splice(records, kept_size, iterator.offset - kept_size, 0);
}

uint64_t records_scan(const struct records *records, uint64_t cursor, size_t count, record_size_fn *size_of,
                      table_visit_fn *visit, void *context)
{
    if (records_are_indexed(records)) return table_scan(records_table(records), cursor, count, visit, context);

    struct records_iterator iterator = {0};
    for (const uint8_t *record; (record = records_next(records, &iterator, size_of));) visit((void *)record, context);
    return 0;
}

struct records *records_copy_indexed(const struct records *records, record_size_fn *size_of)
{
    struct records *copy = records_create_indexed(records_count(records));
    struct records_iterator iterator = {0};

    for (const uint8_t *record; (record = records_next(records, &iterator, size_of));) {
        void *item = mem_duplicate(record, size_of(record));
        table_insert(records_table(copy), table_hash(record_name(record)), item, record_name);
    }
    return copy;
}

struct records *records_copy(const struct records *records, record_size_fn *size_of)
{
    if (!records) return NULL;
    if (records_are_indexed(records)) return records_copy_indexed(records, size_of);
    return mem_duplicate(records, allocation_size(records->size, records->trailer_size));
}

void records_free(struct records *records)
{
    if (records_are_indexed(records)) table_clear(records_table(records), mem_free);
    mem_free(records);
}

size_t records_allocations(const struct records *records)
{
    return records_are_indexed(records) ? records_count(records) : 1;
}

size_t records_memory(const struct records *records, size_t samples)
{
    if (!records_are_indexed(records)) return mem_size(records);

    const struct table *table = records_table(records);
    struct table_iterator iterator = {0};
    size_t count = table_count(table), sampled = samples ? MIN(samples, count) : count, sampled_bytes = 0;

    for (size_t i = 0; i < sampled; i++) sampled_bytes += mem_size(table_next(table, &iterator));
    return mem_size(records) + table_memory(table) + (size_t)((__uint128_t)sampled_bytes * count / MAX(sampled, 1));
}
