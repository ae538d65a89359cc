#include "server/types/set.h"

#include "server/types/merge_sort.h"
#include "server/types/undo.h"
#include "server/types/value.h"

static size_t member_size(const uint8_t *record)
{
    struct bytes name = record_name(record);
    return (size_t)(name.data + name.size - (const char *)record);
}

/* Integers: ascending, and all as wide as the widest has needed. */

static enum records_form form_for(int64_t value)
{
    return value == (int16_t)value ? RECORDS_INT16 : value == (int32_t)value ? RECORDS_INT32 : RECORDS_INT64;
}

static int64_t load_integer(const void *place, enum records_form form)
{
    switch (form) {
    case RECORDS_INT16: return *(const int16_t *)place;
    case RECORDS_INT32: return *(const int32_t *)place;
    default: return *(const int64_t *)place;
    }
}

static void store_integer(void *place, enum records_form form, int64_t value)
{
    switch (form) {
    case RECORDS_INT16: *(int16_t *)place = (int16_t)value; break;
    case RECORDS_INT32: *(int32_t *)place = (int32_t)value; break;
    default: *(int64_t *)place = value;
    }
}

static int64_t integer_at(const struct records *integers, size_t index)
{
    return load_integer(integers->data + index * integers->form, integers->form);
}

/* Halving whatever the comparison says leaves no branch to mispredict. */
static ALWAYS_INLINE size_t count_below(const struct records *integers, enum records_form form, int64_t value)
{
    size_t first = 0;

    for (size_t size = integers->count + 1U; size > 1; size -= size / 2)
        first += size / 2 * (load_integer(integers->data + (first + size / 2 - 1) * form, form) < value);
    return first;
}

/* Sets `*index` to where the value is, or belongs. */
static bool find_integer(const struct records *integers, int64_t value, size_t *index)
{
    switch (integers->form) {
    case RECORDS_INT16: *index = count_below(integers, RECORDS_INT16, value); break;
    case RECORDS_INT32: *index = count_below(integers, RECORDS_INT32, value); break;
    default: *index = count_below(integers, RECORDS_INT64, value);
    }
    return *index < integers->count && integer_at(integers, *index) == value;
}

int64_t set_integer_at(const struct set *set, size_t index) { return integer_at(set->records, index); }

static void widen_integers(struct set *set, enum records_form wide)
{
    enum records_form narrow = set->records->form;
    size_t count = set->records->count;

    records_splice(&set->records, set->records->size, 0, count * (wide - narrow));
    uint8_t *data = set->records->data;
    for (size_t i = count; i--;) store_integer(data + i * wide, wide, load_integer(data + i * narrow, narrow));
    set->records->form = wide;
}

static void insert_integer(struct set *set, size_t index, int64_t value)
{
    if (form_for(value) > set->records->form) widen_integers(set, form_for(value));

    enum records_form form = set->records->form;
    store_integer(records_splice(&set->records, index * form, 0, form), form, value);
    set->records->count++;
}

static uint8_t *find_place(const struct set *set, struct bytes member)
{
    struct records *records = set->records;
    int64_t value;
    size_t index;

    if (!records_are_integers(records)) return records_find(records, member, member_size);
    if (!bytes_to_i64(member, &value) || !find_integer(records, value, &index)) return NULL;
    return records->data + index * records->form;
}

bool set_contains(const struct set *set, struct bytes member) { return find_place(set, member); }

bool set_shares(const struct set *set, const struct set *source, const void *place)
{
    char digits[INTEGER_TEXT_MAX];
    size_t index;

    if (records_are_integers(set->records) && records_are_integers(source->records))
        return find_integer(set->records, load_integer(place, source->records->form), &index);
    return set_contains(set, set_member_at(source, place, digits));
}

static bool can_pack_another(const struct set *set, size_t size, const struct settings *settings)
{
    size_t count = set_count(set) + 1;
    return count <= (size_t)settings->set_max_listpack_entries && size <= (size_t)settings->set_max_listpack_value &&
           records_can_pack(set->records, count, size);
}

static size_t longest_integer_text(const struct records *integers)
{
    if (!integers->count) return 0;

    size_t least = I64_BYTES(integer_at(integers, 0)).size;
    size_t greatest = I64_BYTES(integer_at(integers, integers->count - 1U)).size;
    return MAX(least, greatest);
}

static void convert(struct set *set, enum records_form form)
{
    struct records *converted = records_create(form);
    struct set_iterator iterator = {.set = set};

    for (struct bytes member; set_next(&iterator, &member);) records_add(&converted, member, record_name_size(member));
    records_free(set->records);
    set->records = converted;
}

static void append(struct set *set, struct bytes member)
{
    records_add(&set->records, member, record_name_size(member));
}

/* Only an indexed set is followed, so there is no order or form to restore. */
static void take_member_out(void *set, const void *member) { set_remove(set, *(const struct bytes *)member); }
static void put_member_back(void *set, const void *member) { append(set, *(const struct bytes *)member); }

static inline void before_change(const struct set *set, undo_fn *reverse, struct bytes member)
{
    struct set *handle = undo_handle(set);
    if (!handle) return;

    member = undo_keep(member);
    ON_ROLLBACK(reverse, handle, member);
}

bool set_add(struct set *set, struct bytes member, const struct settings *settings)
{
    int64_t value;
    size_t index;

    if (!set->records) set->records = records_create(bytes_to_i64(member, &value) ? RECORDS_INT16 : RECORDS_PACKED);

    if (!records_are_integers(set->records)) {
        if (set_contains(set, member)) return false;
        if (!records_are_indexed(set->records) && !can_pack_another(set, member.size, settings))
            convert(set, RECORDS_INDEXED);
    } else {
        size_t count = set_count(set) + 1;
        if (bytes_to_i64(member, &value)) {
            if (find_integer(set->records, value, &index)) return false;
            if (count <= (size_t)settings->set_max_intset_entries && records_can_pack(set->records, count, 0)) {
                insert_integer(set, index, value);
                return true;
            }
        }
        size_t longest = longest_integer_text(set->records);
        convert(set, can_pack_another(set, MAX(longest, member.size), settings) ? RECORDS_PACKED : RECORDS_INDEXED);
    }
    before_change(set, take_member_out, member);
    append(set, member);
    return true;
}

static bool integer_precedes(const void *one, const void *other, const void *integers)
{
    enum records_form form = ((const struct records *)integers)->form;
    return load_integer(one, form) < load_integer(other, form);
}

/* NULL unless all members are integers. */
static struct records *build_integers(const struct bytes *members, size_t count)
{
    enum records_form form = RECORDS_INT16;
    int64_t value;

    for (size_t i = 0; i < count; i++) {
        if (!bytes_to_i64(members[i], &value)) return NULL;
        form = MAX(form, form_for(value));
    }
    struct records *integers = records_create_filled(form, count, count * form);
    for (size_t i = 0; i < count && bytes_to_i64(members[i], &value); i++)
        store_integer(integers->data + i * form, form, value);
    merge_sort(integers->data, count, form, integer_precedes, integers);
    return integers;
}

void set_build(struct set *set, const struct bytes *members, size_t count, const struct settings *settings)
{
    size_t size = 0, longest = 0;

    for (size_t i = 0; i < count; i++) {
        size += record_name_size(members[i]);
        longest = MAX(longest, members[i].size);
    }
    bool can_pack = records_can_pack(&(struct records){0}, count, size);
    if (can_pack && count <= (size_t)settings->set_max_intset_entries) set->records = build_integers(members, count);
    if (set->records) return;

    if (can_pack && count <= (size_t)settings->set_max_listpack_entries &&
        longest <= (size_t)settings->set_max_listpack_value) {
        set->records = records_create_filled(RECORDS_PACKED, count, size);
        uint8_t *to = set->records->data;
        for (size_t i = 0; i < count; i++) to = record_write_name(to, members[i]);
    } else {
        set->records = records_create_indexed(count);
        for (size_t i = 0; i < count; i++) append(set, members[i]);
    }
}

static void remove_at(struct set *set, uint8_t *place)
{
    records_remove(&set->records, place, records_are_integers(set->records) ? set->records->form : member_size(place));
}

bool set_remove(struct set *set, struct bytes member)
{
    uint8_t *place = find_place(set, member);
    if (!place) return false;

    before_change(set, put_member_back, member);
    remove_at(set, place);
    return true;
}

struct bytes set_member_at(const struct set *set, const void *place, char *digits)
{
    if (!records_are_integers(set->records)) return record_name(place);
    return i64_to_bytes(digits, load_integer(place, set->records->form));
}

bool set_next_place(struct set_iterator *iterator)
{
    iterator->place = records_next(iterator->set->records, &iterator->records, member_size);
    return iterator->place;
}

bool set_next(struct set_iterator *iterator, struct bytes *member)
{
    if (!set_next_place(iterator)) return false;

    *member = set_member_at(iterator->set, iterator->place, iterator->digits);
    return true;
}

const void *set_random_place(const struct set *set) { return records_random(set->records, member_size); }

struct set_visitor {
    const struct set *set;
    set_visit_fn *visit;
    void *context;
};

static void visit_place(void *place, void *context)
{
    const struct set_visitor *visitor = context;
    char digits[INTEGER_TEXT_MAX];

    visitor->visit(set_member_at(visitor->set, place, digits), visitor->context);
}

uint64_t set_scan(const struct set *set, uint64_t cursor, size_t count, set_visit_fn *visit, void *context)
{
    struct set_visitor visitor = {set, visit, context};
    return records_scan(set->records, cursor, count, member_size, visit_place, &visitor);
}

static void visit_popped(void *place, void *context)
{
    const struct set_visitor *visitor = context;

    if (records_are_indexed(visitor->set->records)) before_change(visitor->set, put_member_back, record_name(place));
    visit_place(place, context);
}

void set_pop(struct set *set, size_t count, set_visit_fn *visit, void *context)
{
    struct set_visitor visitor = {set, visit, context};

    /* A draw from packed records walks half of them, and one from a table costs what walking over three does. */
    if (count > (records_are_packed(set->records) ? 2 : set_count(set) / 3)) {
        records_thin_out(&set->records, count, member_size, visit_popped, &visitor);
        return;
    }
    while (count--) {
        uint8_t *place = (uint8_t *)set_random_place(set);
        visit_popped(place, &visitor);
        remove_at(set, place);
    }
}

void set_free(struct set *set)
{
    records_free(set->records);
    set->records = NULL;
}

static const struct records *records_of(const void *object) { return ((const struct set *)object)->records; }

static const char *encoding(const void *object)
{
    if (records_are_indexed(records_of(object))) return "hashtable";
    return records_are_integers(records_of(object)) ? "intset" : "listpack";
}

static void free_object(void *object) { set_free(object); }
static bool is_small(const void *object) { return !records_are_indexed(records_of(object)); }
static size_t allocations(const void *object) { return records_allocations(records_of(object)); }
static size_t memory(const void *object, size_t samples) { return records_memory(records_of(object), samples); }

static void copy_object(void *copy, const void *object)
{
    ((struct set *)copy)->records = records_copy(records_of(object), member_size);
}

const struct value_class set_class = {
    .name = "set",
    .encoding = encoding,
    .free = free_object,
    .allocations = allocations,
    .copy = copy_object,
    .memory = memory,
    .is_small = is_small,
};
