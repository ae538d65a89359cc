/* A hash whose fields have deadlines finds the earliest through the trailer of its records: a packed hash keeps that
 * deadline there, and an indexed one a heap. Without deadlines there is no trailer. */
#include "server/types/hash.h"

#include "server/types/timers.h"
#include "server/types/undo.h"

static uint8_t *find_record(const struct hash *hash, struct bytes name)
{
    return records_find(hash->records, name, hash_record_size);
}

static uint64_t value_tag(struct hash_field field)
{
    return field.value.size * 2 + (field.deadline_unix_ms != NO_DEADLINE);
}

static size_t size_of_field(struct hash_field field)
{
    size_t timer_size = field.deadline_unix_ms == NO_DEADLINE ? 0 : sizeof(struct entry_timer);
    return record_name_size(field.name) + varint_size(value_tag(field)) + field.value.size + timer_size;
}

static struct entry_timer *timer_of(const void *record)
{
    struct bytes value = hash_field_at(record).value;
    return (struct entry_timer *)(value.data + value.size);
}

static void note_place(void *record, uint32_t place) { timer_of(record)->place = place; }

static struct timers *heap_of(const struct hash *hash)
{
    return records_are_indexed(hash->records) && hash->records->trailer_size ? records_trailer(hash->records) : NULL;
}

int64_t hash_next_deadline(const struct hash *hash)
{
    if (!hash->records || !hash->records->trailer_size) return NO_DEADLINE;
    return heap_of(hash) ? timers_next_due(heap_of(hash)) : (int64_t)load_u64(records_trailer(hash->records));
}

static struct hash_field earliest_packed_field(const struct hash *hash)
{
    struct hash_iterator iterator = {.hash = hash};
    struct hash_field earliest = {.deadline_unix_ms = NO_DEADLINE};

    for (struct hash_field field; hash_next(&iterator, &field);)
        if (field.deadline_unix_ms < earliest.deadline_unix_ms) earliest = field;
    return earliest;
}

struct bytes hash_next_to_expire(const struct hash *hash)
{
    return heap_of(hash) ? record_name(timers_at(heap_of(hash), 0)->item) : earliest_packed_field(hash).name;
}

static void retime_packed(struct hash *hash, int64_t old_unix_ms, int64_t new_unix_ms)
{
    int64_t earliest = hash_next_deadline(hash);

    if (new_unix_ms <= earliest)
        earliest = new_unix_ms;
    else if (old_unix_ms == earliest)
        earliest = earliest_packed_field(hash).deadline_unix_ms;

    records_reset_trailer(&hash->records, earliest == NO_DEADLINE ? 0 : sizeof earliest);
    memcpy(records_trailer(hash->records), &earliest, hash->records->trailer_size);
}

static void retime_indexed(struct hash *hash, struct entry_timer old, struct timer timer)
{
    if (!heap_of(hash)) {
        records_reset_trailer(&hash->records, sizeof(struct timers));
        *heap_of(hash) = (struct timers){.placed = note_place};
    }

    struct timers *heap = records_trailer(hash->records);
    if (old.deadline_unix_ms == NO_DEADLINE)
        timers_add(heap, timer.item, timer.due_unix_ms);
    else if (timer.due_unix_ms == NO_DEADLINE)
        timers_remove(heap, old.place);
    else
        timers_replace(heap, old.place, timer);

    if (heap->count) return;
    timers_clear(heap);
    records_reset_trailer(&hash->records, 0);
}

/* Brings the trailer up to date after a record that had the timer `old` was written or removed. */
static void retime(struct hash *hash, struct entry_timer old, uint8_t *record, int64_t deadline_unix_ms)
{
    if (old.deadline_unix_ms == NO_DEADLINE && deadline_unix_ms == NO_DEADLINE) return;

    if (records_are_indexed(hash->records))
        retime_indexed(hash, old, (struct timer){deadline_unix_ms, record});
    else
        retime_packed(hash, old.deadline_unix_ms, deadline_unix_ms);
}

static struct entry_timer saved_timer(const uint8_t *record)
{
    bool has_timer = record && hash_field_at(record).deadline_unix_ms != NO_DEADLINE;
    return has_timer ? *timer_of(record) : (struct entry_timer){.deadline_unix_ms = NO_DEADLINE};
}

/* For an indexed hash that was just copied, and so has timers but no heap. */
static void build_heap(struct hash *hash)
{
    struct hash_iterator iterator = {.hash = hash};

    for (struct hash_field field; hash_next(&iterator, &field);)
        retime(hash, saved_timer(NULL), (uint8_t *)iterator.place, field.deadline_unix_ms);
}

static void convert_to_indexed(struct hash *hash)
{
    struct records *packed = hash->records;

    hash->records = records_copy_indexed(packed, hash_record_size);
    if (packed->trailer_size) build_heap(hash);
    records_free(packed);
}

static bool can_pack(const struct hash *hash, struct hash_field field, bool is_new, const struct settings *settings)
{
    size_t count = hash->records->count + is_new;

    return count <= (size_t)settings->hash_max_listpack_entries &&
           MAX(field.name.size, field.value.size) <= (size_t)settings->hash_max_listpack_value &&
           records_can_pack(hash->records, count, field.name.size + field.value.size);
}

/* A value without data keeps the bytes that it has: a timer's bit never changes the size of the varint before them.
 * Returns the end of the record. */
static uint8_t *write_after_name(uint8_t *to, struct hash_field field)
{
    uint8_t *value = varint_write(to, value_tag(field)), *end = value + field.value.size;

    if (field.value.data) bytes_copy(value, field.value);
    if (field.deadline_unix_ms == NO_DEADLINE) return end;
    *(struct entry_timer *)end = (struct entry_timer){.deadline_unix_ms = field.deadline_unix_ms};
    return end + sizeof(struct entry_timer);
}

/* Writes the field over `record`, or as a new one if that is NULL. */
static void write_field(struct hash *hash, uint8_t *record, struct hash_field field)
{
    struct entry_timer old = saved_timer(record);
    size_t size = size_of_field(field);

    record = record ? records_resize(&hash->records, record, hash_record_size(record), size)
                    : records_add(&hash->records, field.name, size);

    write_after_name(record + record_name_size(field.name), field);
    retime(hash, old, record, field.deadline_unix_ms);
}

static void take_field_out(void *hash, const void *field)
{
    hash_remove(hash, ((const struct hash_field *)field)->name);
}

static void put_field_back(void *hash, const void *note)
{
    const struct hash_field *field = note;
    write_field(hash, find_record(hash, field->name), *field);
}

enum extent { WHOLE_FIELD, DEADLINE_ONLY };

/* `record` is NULL if the field is absent. Only an indexed hash is followed, so there is no order to restore. */
static void remember_field(struct hash *handle, struct bytes name, const uint8_t *record, enum extent extent)
{
    struct hash_field field = record ? hash_field_at(record) : (struct hash_field){0};

    field.name = undo_keep(name);
    field.value.data = record && extent == WHOLE_FIELD ? undo_keep(field.value).data : NULL;
    ON_ROLLBACK(record ? put_field_back : take_field_out, handle, field);
}

static inline void before_change(const struct hash *hash, struct bytes name, const uint8_t *record, enum extent extent)
{
    struct hash *handle = undo_handle(hash);
    if (handle) remember_field(handle, name, record, extent);
}

bool hash_get(const struct hash *hash, struct bytes name, struct hash_field *field)
{
    const uint8_t *record = find_record(hash, name);

    if (record) *field = hash_field_at(record);
    return record;
}

bool hash_put(struct hash *hash, struct hash_field field, const struct settings *settings)
{
    if (!hash->records) hash->records = records_create(RECORDS_PACKED);

    uint8_t *record = find_record(hash, field.name);
    bool is_new = !record;

    before_change(hash, field.name, record, WHOLE_FIELD);
    if (!records_are_indexed(hash->records) && !can_pack(hash, field, is_new, settings)) {
        convert_to_indexed(hash);
        record = find_record(hash, field.name);
    }
    write_field(hash, record, field);
    return is_new;
}

void hash_build(struct hash *hash, const struct hash_field *fields, size_t count, const struct settings *settings)
{
    int64_t earliest_unix_ms = NO_DEADLINE;
    size_t size = 0, longest = 0;

    for (size_t i = 0; i < count; i++) {
        size += size_of_field(fields[i]);
        longest = MAX(longest, MAX(fields[i].name.size, fields[i].value.size));
        earliest_unix_ms = MIN(earliest_unix_ms, fields[i].deadline_unix_ms);
    }
    if (count > (size_t)settings->hash_max_listpack_entries || longest > (size_t)settings->hash_max_listpack_value ||
        !records_can_pack(&(struct records){0}, count, size)) {
        hash->records = records_create_indexed(count);
        for (size_t i = 0; i < count; i++) write_field(hash, NULL, fields[i]);
        return;
    }
    hash->records = records_create_filled(RECORDS_PACKED, count, size);
    uint8_t *to = hash->records->data;
    for (size_t i = 0; i < count; i++) to = write_after_name(record_write_name(to, fields[i].name), fields[i]);
    retime(hash, saved_timer(NULL), NULL, earliest_unix_ms);
}

bool hash_set_deadline(struct hash *hash, struct bytes name, int64_t deadline_unix_ms)
{
    uint8_t *record = find_record(hash, name);
    if (!record) return false;

    before_change(hash, name, record, DEADLINE_ONLY);
    struct bytes same_value = {NULL, hash_field_at(record).value.size};
    write_field(hash, record, (struct hash_field){name, same_value, deadline_unix_ms});
    return true;
}

bool hash_remove(struct hash *hash, struct bytes name)
{
    uint8_t *record = find_record(hash, name);
    if (!record) return false;

    before_change(hash, name, record, WHOLE_FIELD);
    struct entry_timer old = saved_timer(record);
    records_remove(&hash->records, record, hash_record_size(record));
    retime(hash, old, NULL, NO_DEADLINE);
    return true;
}

const void *hash_random_place(const struct hash *hash) { return records_random(hash->records, hash_record_size); }

uint64_t hash_scan(const struct hash *hash, uint64_t cursor, size_t count, table_visit_fn *visit, void *context)
{
    return records_scan(hash->records, cursor, count, hash_record_size, visit, context);
}

const char *hash_encoding(const void *object)
{
    const struct hash *hash = object;

    if (records_are_indexed(hash->records)) return "hashtable";
    return hash_next_deadline(hash) == NO_DEADLINE ? "listpack" : "listpackex";
}

void hash_free(void *object)
{
    struct hash *hash = object;

    if (heap_of(hash)) timers_clear(heap_of(hash));
    records_free(hash->records);
    hash->records = NULL;
}

size_t hash_allocations(const void *object) { return records_allocations(((const struct hash *)object)->records); }

void hash_copy(void *copy, const void *object)
{
    const struct hash *hash = object;

    ((struct hash *)copy)->records = records_copy(hash->records, hash_record_size);
    if (heap_of(hash)) build_heap(copy);
}

bool hash_is_packed(const void *object) { return !records_are_indexed(((const struct hash *)object)->records); }

size_t hash_memory(const void *object, size_t samples)
{
    const struct hash *hash = object;
    return records_memory(hash->records, samples) + (heap_of(hash) ? timers_memory(heap_of(hash)) : 0);
}
