#include "server/rdb/read.h"

#include <math.h>
#include <stdlib.h>

#include "net/real.h"
#include "server/rdb/words.h"
#include "server/shard/gate.h"
#include "server/shard/usage.h"
#include "server/types/hash.h"
#include "server/types/json/json.h"
#include "server/types/list.h"
#include "server/types/set.h"
#include "server/types/value.h"
#include "server/types/zset.h"

enum { SCORE_SIZE = 8 };

/* How a type lies in the input, apart from streams and modules. */
struct layout {
    enum value_type value_type;
    bool has_earliest_time; /* Before all else. */
    bool is_counted;        /* Otherwise the value is a single piece. */
    const char *piece;      /* A letter for each part: string, length, 8 bytes, or a score as text. */
    rdb_unpack_fn *unpack;  /* NULL if a piece is more than one string or container. */
};

static const struct layout layouts[] = {
    [RDB_STRING] = {TYPE_STRING, .piece = "s"},
    [RDB_LIST] = {TYPE_LIST, .is_counted = true, "s", rdb_unpack_string},
    [RDB_LIST_ZIPLIST] = {TYPE_LIST, .piece = "s", rdb_unpack_ziplist},
    [RDB_LIST_ZIPLISTS] = {TYPE_LIST, .is_counted = true, "s", rdb_unpack_ziplist},
    [RDB_LIST_LISTPACKS] = {TYPE_LIST, .is_counted = true, "ls"},
    [RDB_SET] = {TYPE_SET, .is_counted = true, "s", rdb_unpack_string},
    [RDB_SET_INTSET] = {TYPE_SET, .piece = "s", rdb_unpack_intset},
    [RDB_SET_LISTPACK] = {TYPE_SET, .piece = "s", rdb_unpack_listpack},
    [RDB_ZSET] = {TYPE_ZSET, .is_counted = true, "s8"},
    [RDB_ZSET_TEXT_SCORES] = {TYPE_ZSET, .is_counted = true, "st"},
    [RDB_ZSET_ZIPLIST] = {TYPE_ZSET, .piece = "s", rdb_unpack_ziplist},
    [RDB_ZSET_LISTPACK] = {TYPE_ZSET, .piece = "s", rdb_unpack_listpack},
    [RDB_HASH] = {TYPE_HASH, .is_counted = true, "ss"},
    [RDB_HASH_ZIPMAP] = {TYPE_HASH, .piece = "s", rdb_unpack_zipmap},
    [RDB_HASH_ZIPLIST] = {TYPE_HASH, .piece = "s", rdb_unpack_ziplist},
    [RDB_HASH_LISTPACK] = {TYPE_HASH, .piece = "s", rdb_unpack_listpack},
    [RDB_VALKEY_HASH_DEADLINES] = {TYPE_HASH, .is_counted = true, "ss8"},
    [RDB_HASH_DEADLINES] = {TYPE_HASH, .has_earliest_time = true, .is_counted = true, "lss"},
    [RDB_HASH_LISTPACK_DEADLINES] = {TYPE_HASH, .has_earliest_time = true, .piece = "s", rdb_unpack_listpack},
    [RDB_STREAM_BARE] = {TYPE_STREAM, .piece = ""},
    [RDB_STREAM] = {TYPE_STREAM, .piece = ""},
    [RDB_STREAM_ACTIVE_TIMES] = {TYPE_STREAM, .piece = ""},
    [RDB_STREAM_PRODUCERS] = {TYPE_STREAM, .piece = ""},
    [RDB_STREAM_RELEASES] = {TYPE_STREAM, .piece = ""},
    [RDB_MODULE] = {TYPE_JSON, .piece = ""},
};

/* What a value begins with. */
struct head {
    enum rdb_type type;
    const struct layout *layout;
    int64_t earliest_unix_ms;
    uint64_t pieces; /* As stated, so it must size no allocation. */
};

static bool is_supported(uint8_t type, enum rdb_dialect dialect)
{
    if (type >= COUNT_OF(layouts) || !layouts[type].piece) return false;
    return type < RDB_VALKEY_HASH_DEADLINES || (type == RDB_VALKEY_HASH_DEADLINES) == (dialect == RDB_FOR_VALKEY);
}

static bool read_head(struct rdb_reader *reader, uint8_t type, struct head *head)
{
    if (UNLIKELY(!is_supported(type, reader->dialect))) {
        bool is_array = type == RDB_ARRAY && reader->dialect == RDB_FOR_REDIS;
        rdb_fail(reader, RDB_UNSUPPORTED, "RDB type %u%s is not supported", type, is_array ? " (array)" : "");
        return false;
    }
    *head = (struct head){.type = type, .layout = &layouts[type], .pieces = 1};
    return (!head->layout->has_earliest_time ||
            rdb_read_signed(&reader->input, RDB_TIME_SIZE, &head->earliest_unix_ms)) &&
           (!head->layout->is_counted || rdb_read_length(&reader->input, &head->pieces));
}

static void *add_item(struct rdb_reader *reader, size_t size)
{
    void *item = buffer_reserve(&reader->items, size);

    reader->items.size += size;
    return item;
}

/* Lists and sets */

static bool unpack_list_node(struct rdb_reader *reader)
{
    enum { NODE_PLAIN = 1, NODE_PACKED = 2 };
    uint64_t form;

    if (!rdb_read_length(&reader->input, &form)) return false;
    if (form == NODE_PLAIN) return rdb_unpack_string(reader);
    return rdb_require(reader, form == NODE_PACKED, "a list's node is of no known form") && rdb_unpack_listpack(reader);
}

static bool read_list(struct rdb_reader *reader, struct head head, struct list *list)
{
    enum { WORDS_PER_PUSH = 4096 };
    struct list_limit limit = list_limit_of(reader->settings->list_max_listpack_size);
    rdb_unpack_fn *unpack = head.layout->unpack ? head.layout->unpack : unpack_list_node;

    while (head.pieces--) {
        if (!unpack(reader)) return false;
        /* A container's words may lie in the scratch, which the next one needs. */
        if (head.type == RDB_LIST && head.pieces && rdb_word_count(reader) < WORDS_PER_PUSH) continue;
        if (rdb_word_count(reader)) list_push(list, LIST_TAIL, rdb_words(reader), rdb_word_count(reader), limit);
        rdb_forget_words(reader);
    }
    return list_length(list) || rdb_fail(reader, RDB_EMPTY, "the value is empty");
}

static bool read_set(struct rdb_reader *reader, struct head head, struct set *set)
{
    while (head.pieces--)
        if (!head.layout->unpack(reader)) return false;
    if (!rdb_require_distinct(reader, rdb_words(reader), rdb_word_count(reader), sizeof(struct bytes))) return false;
    set_build(set, rdb_words(reader), rdb_word_count(reader), reader->settings);
    return true;
}

/* Sorted sets */

static bool read_text_score(struct bytes *input, double *score)
{
    enum { NOT_A_NUMBER = 253, PLUS_INFINITY, MINUS_INFINITY };
    struct bytes text;
    uint8_t size;

    if (!rdb_read_byte(input, &size)) return false;
    if (size < NOT_A_NUMBER) return rdb_read_bytes(input, size, &text) && bytes_to_double(text, score);
    *score = size == NOT_A_NUMBER ? NAN : size == PLUS_INFINITY ? INFINITY : -INFINITY;
    return true;
}

static bool read_binary_score(struct bytes *input, double *score)
{
    uint64_t bits;

    if (!rdb_read_fixed(input, SCORE_SIZE, &bits)) return false;
    memcpy(score, &bits, sizeof bits);
    return true;
}

#define NOT_A_SCORE "a score is not a number"

static bool read_elements(struct rdb_reader *reader, struct head head)
{
    bool (*read_score)(struct bytes *, double *) = head.type == RDB_ZSET ? read_binary_score : read_text_score;

    while (head.pieces--) {
        struct zset_element *element = add_item(reader, sizeof *element);
        if (!rdb_take_string(reader, &element->member) || !read_score(&reader->input, &element->score)) return false;
        if (!rdb_require(reader, !isnan(element->score), NOT_A_SCORE)) return false;
    }
    return true;
}

static bool unpack_elements(struct rdb_reader *reader, struct head head)
{
    if (!head.layout->unpack(reader) || !rdb_require(reader, rdb_word_count(reader) % 2 == 0, "a member has no score"))
        return false;
    for (size_t i = 0; i < rdb_word_count(reader); i += 2) {
        struct zset_element *element = add_item(reader, sizeof *element);
        element->member = rdb_words(reader)[i];
        if (!rdb_require(reader, bytes_to_double(rdb_words(reader)[i + 1], &element->score), NOT_A_SCORE)) return false;
    }
    return true;
}

static int compare_elements(const void *a, const void *b)
{
    return zset_compare(*(const struct zset_element *)a, *(const struct zset_element *)b);
}

static bool ascend(const struct zset_element *elements, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (zset_compare(elements[i - 1], elements[i]) > 0) return false;
    return true;
}

/* Redis writes a large sorted set from its end, and its early versions did so in no order. */
static void sort_elements(struct zset_element *elements, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) SWAP(elements[i], elements[count - 1 - i]);
    if (!ascend(elements, count)) qsort(elements, count, sizeof *elements, compare_elements);
}

static bool read_zset(struct rdb_reader *reader, struct head head, struct zset *zset)
{
    if (!(head.layout->unpack ? unpack_elements(reader, head) : read_elements(reader, head))) return false;

    struct zset_element *elements = (void *)reader->items.data;
    size_t count = reader->items.size / sizeof *elements;
    if (!rdb_require_distinct(reader, elements, count, sizeof *elements)) return false;
    if (!ascend(elements, count)) {
        if (head.layout->unpack) return rdb_require(reader, false, "a packed sorted set is out of order");
        sort_elements(elements, count);
    }
    zset_build(zset, elements, count, zset_limits_in(reader->settings));
    return true;
}

/* Hashes */

#define BAD_DEADLINE "a field's deadline is out of range"

/* `none` is the time that stands for no deadline. */
static bool set_field_deadline(struct rdb_reader *reader, struct hash_field *field, int64_t unix_ms, int64_t none)
{
    if (unix_ms != none) field->deadline_unix_ms = unix_ms;
    return rdb_require(reader, unix_ms >= none, BAD_DEADLINE);
}

static bool read_relative_deadline(struct rdb_reader *reader, struct hash_field *field, int64_t earliest_unix_ms)
{
    uint64_t distance;

    if (!rdb_read_length(&reader->input, &distance)) return false;
    if (!distance) return true;
    bool overflows = __builtin_add_overflow(earliest_unix_ms, distance - 1, &field->deadline_unix_ms);
    return rdb_require(reader, !overflows && field->deadline_unix_ms >= 0, BAD_DEADLINE);
}

static bool read_fields(struct rdb_reader *reader, struct head head)
{
    for (int64_t unix_ms; head.pieces; head.pieces--) {
        struct hash_field *field = add_item(reader, sizeof *field);

        field->deadline_unix_ms = NO_DEADLINE;
        if (head.type == RDB_HASH_DEADLINES && !read_relative_deadline(reader, field, head.earliest_unix_ms))
            return false;
        if (!rdb_take_string(reader, &field->name) || !rdb_take_string(reader, &field->value)) return false;
        if (head.type == RDB_VALKEY_HASH_DEADLINES && !(rdb_read_signed(&reader->input, RDB_TIME_SIZE, &unix_ms) &&
                                                        set_field_deadline(reader, field, unix_ms, -1)))
            return false;
    }
    return true;
}

static bool unpack_fields(struct rdb_reader *reader, struct head head)
{
    bool has_deadlines = head.type == RDB_HASH_LISTPACK_DEADLINES;
    size_t stride = has_deadlines ? 3 : 2;

    if (!head.layout->unpack(reader) ||
        !rdb_require(reader, rdb_word_count(reader) % stride == 0, "a field is incomplete"))
        return false;
    for (size_t i = 0; i < rdb_word_count(reader); i += stride) {
        const struct bytes *words = rdb_words(reader) + i;
        struct hash_field *field = add_item(reader, sizeof *field);
        int64_t unix_ms;

        *field = (struct hash_field){words[0], words[1], NO_DEADLINE};
        if (has_deadlines && !(bytes_to_i64(words[2], &unix_ms) && set_field_deadline(reader, field, unix_ms, 0)))
            return false;
    }
    return true;
}

static bool read_hash(struct rdb_reader *reader, struct head head, struct hash *hash)
{
    if (!(head.layout->unpack ? unpack_fields(reader, head) : read_fields(reader, head))) return false;

    const struct hash_field *fields = (void *)reader->items.data;
    size_t count = reader->items.size / sizeof *fields;
    if (!rdb_require_distinct(reader, fields, count, sizeof *fields)) return false;
    hash_build(hash, fields, count, reader->settings);
    return true;
}

/* Modules */

void rdb_module_name(uint64_t id, char name[RDB_MODULE_NAME_SIZE + 1])
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

    for (int i = 0; i < RDB_MODULE_NAME_SIZE; i++) name[i] = letters[id << 6 * i >> 58];
    name[RDB_MODULE_NAME_SIZE] = 0;
}

bool rdb_skip_module_items(struct bytes *input)
{
    for (uint64_t item; rdb_read_length(input, &item);) {
        bool is_valid = false;

        switch (item) {
        case RDB_MODULE_END: return true;
        case RDB_MODULE_SIGNED:
        case RDB_MODULE_UNSIGNED: is_valid = rdb_skip_lengths(input, 1); break;
        case RDB_MODULE_FLOAT: is_valid = rdb_skip_bytes(input, sizeof(float)); break;
        case RDB_MODULE_DOUBLE: is_valid = rdb_skip_bytes(input, sizeof(double)); break;
        case RDB_MODULE_STRING: is_valid = rdb_skip_string(input); break;
        default: break;
        }
        if (!is_valid) break;
    }
    return false;
}

/* Versions 2 and 3 begin with the document's text. What version 2 has after that belonged to a search index. */
static bool read_json_id(struct rdb_reader *reader)
{
    char name[RDB_MODULE_NAME_SIZE + 1];
    uint64_t id;

    if (!rdb_read_length(&reader->input, &id)) return false;
    if (id == (RDB_JSON_MODULE | RDB_JSON_VERSION) || id == (RDB_JSON_MODULE | 2)) return true;
    rdb_module_name(id, name);
    return rdb_fail(reader, RDB_UNSUPPORTED, "the module type %s, version %u, is not supported", name,
                    (unsigned)(id % (1 << RDB_MODULE_VERSION_BITS)));
}

static bool read_json(struct rdb_reader *reader, struct json *root)
{
    struct json_error error;
    struct json document;
    struct bytes text;
    uint64_t item;

    if (!read_json_id(reader) || !rdb_read_length(&reader->input, &item) || item != RDB_MODULE_STRING) return false;
    if (!rdb_read_string(&reader->input, &reader->scratch, &text)) return false;
    if (!json_parse(text, &document, &error)) return rdb_fail(reader, RDB_DAMAGED, "bad JSON: %s", error.reason);
    *root = document;
    return rdb_skip_module_items(&reader->input);
}

/* Values of any type */

static bool read_object(struct rdb_reader *reader, struct head head, void *object)
{
    switch (head.layout->value_type) {
    case TYPE_LIST: return read_list(reader, head, object);
    case TYPE_SET: return read_set(reader, head, object);
    case TYPE_ZSET: return read_zset(reader, head, object);
    case TYPE_HASH: return read_hash(reader, head, object);
    case TYPE_STREAM: return rdb_read_stream(reader, head.type, object);
    default: return read_json(reader, object);
    }
}

void rdb_value_free(struct rdb_value *value)
{
    if (value->type != TYPE_STRING) value_class_of(value->type)->free(value->object);
}

static bool read_collection(struct rdb_reader *reader, uint8_t type, struct rdb_value *value)
{
    struct head head;

    if (!read_head(reader, type, &head)) return false;
    value->type = head.layout->value_type;
    bool is_valid = read_object(reader, head, value->object);
    rdb_forget_words(reader);
    if (!is_valid) rdb_value_free(value);
    return is_valid;
}

static void give_default_reason(struct rdb_reader *reader)
{
    if (!reader->reason[0]) rdb_fail(reader, RDB_DAMAGED, "the value is malformed or ends too soon");
}

bool rdb_read_value(struct rdb_reader *reader, uint8_t type, struct rdb_value *value)
{
    reader->reason[0] = 0;
    *value = (struct rdb_value){.type = TYPE_STRING};
    if (LIKELY(type == RDB_STRING ? rdb_read_string(&reader->input, &reader->scratch, &value->string)
                                  : read_collection(reader, type, value)))
        return true;
    give_default_reason(reader);
    return false;
}

static bool skip_part(struct bytes *input, char part)
{
    switch (part) {
    case 's': return rdb_skip_string(input);
    case 'l': return rdb_skip_lengths(input, 1);
    case 't': return read_text_score(input, &(double){0});
    default: return rdb_skip_bytes(input, 8);
    }
}

static bool skip_collection(struct rdb_reader *reader, uint8_t type)
{
    struct head head;

    if (!read_head(reader, type, &head)) return false;
    if (head.layout->value_type == TYPE_STREAM) return rdb_skip_stream(&reader->input, type);
    if (head.layout->value_type == TYPE_JSON) return read_json_id(reader) && rdb_skip_module_items(&reader->input);

    struct bytes input = reader->input;
    while (head.pieces--)
        for (const char *part = head.layout->piece; *part; part++)
            if (!skip_part(&input, *part)) return false;
    reader->input = input;
    return true;
}

bool rdb_skip_value(struct rdb_reader *reader, uint8_t type)
{
    reader->reason[0] = 0;
    if (LIKELY(type == RDB_STRING ? rdb_skip_string(&reader->input) : skip_collection(reader, type))) return true;
    give_default_reason(reader);
    return false;
}

void rdb_reader_free(struct rdb_reader *reader)
{
    rdb_forget_words(reader);
    buffer_free(&reader->scratch);
    buffer_free(&reader->words);
    buffer_free(&reader->items);
    buffer_free(&reader->seen);
}

void rdb_install(struct call *call, struct bytes key, const struct rdb_value *value, struct rdb_key_facts facts)
{
    struct entry *entry;

    if (value->type == TYPE_STRING) {
        entry = key_put_string(call, key, NULL, value->string, facts.deadline_unix_ms);
    } else {
        entry = key_create(call, key, NULL, value->type);
        memcpy(entry_object(entry), value->object, sizeof value->object);
        entry = key_set_deadline(call, entry, facts.deadline_unix_ms);
    }
    if (usage_counts_frequency(call->settings)) {
        if (facts.frequency >= 0) usage_set_frequency(call, entry, (unsigned)facts.frequency);
    } else if (facts.idle_seconds >= 0) {
        usage_set_idle_seconds(call, entry, facts.idle_seconds);
    }
}
