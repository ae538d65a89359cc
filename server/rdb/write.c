#include "server/rdb/write.h"

#include "server/rdb/slice.h"

enum { VALKEY_NO_DEADLINE = -1 };

static const void *object_of(const struct slice *slice) { return entry_object(slice->entry); }

static void begin_string(struct slice *slice) { slice_write_string(slice, entry_string(slice->entry), BYTES("")); }

static bool finish_string(struct slice *slice) { return !slice->writer->rest.size || slice_resume(slice); }

static void begin_list(struct slice *slice)
{
    slice->writer->list.walk = list_walk(object_of(slice), LIST_HEAD, 0);
    slice->writer->list.left = list_length(object_of(slice));
    rdb_write_length(slice->out, slice->writer->list.left);
}

static bool write_list(struct slice *slice)
{
    for (; slice_continues(slice); slice->writer->list.left--) {
        if (!slice->writer->list.left) return true;
        slice_write_string(slice, list_next(&slice->writer->list.walk), BYTES(""));
    }
    return false;
}

static void begin_set(struct slice *slice)
{
    slice->writer->set = (struct set_iterator){.set = object_of(slice)};
    rdb_write_length(slice->out, set_count(object_of(slice)));
}

static bool write_set(struct slice *slice)
{
    for (struct bytes member; slice_continues(slice);) {
        if (!set_next(&slice->writer->set, &member)) return true;
        slice_write_string(slice, member, BYTES(""));
    }
    return false;
}

static void begin_zset(struct slice *slice)
{
    slice->writer->zset = zset_iterate_all(object_of(slice));
    rdb_write_length(slice->out, zset_count(object_of(slice)));
}

static bool write_zset(struct slice *slice)
{
    for (struct zset_element element; slice_continues(slice);) {
        char score[sizeof element.score];

        if (!zset_next(&slice->writer->zset, &element)) return true;
        rdb_put_fixed(score, load_u64(&element.score), sizeof score);
        slice_write_string(slice, element.member, (struct bytes){score, sizeof score});
    }
    return false;
}

static enum rdb_type hash_type(const struct rdb_writer *writer, const struct hash *hash)
{
    if (hash_next_deadline(hash) == NO_DEADLINE) return RDB_HASH;
    return writer->dialect == RDB_FOR_REDIS ? RDB_HASH_DEADLINES : RDB_VALKEY_HASH_DEADLINES;
}

static void begin_hash(struct slice *slice)
{
    const struct hash *hash = object_of(slice);
    enum rdb_type type = hash_type(slice->writer, hash);

    slice->writer->needs_newer_version |= type != RDB_HASH;
    slice->writer->hash.iterator = (struct hash_iterator){.hash = hash};
    slice->writer->hash.is_at_value = false;
    if (type == RDB_HASH_DEADLINES) rdb_write_fixed(slice->out, hash_next_deadline(hash), RDB_TIME_SIZE);
    rdb_write_length(slice->out, hash_count(hash));
}

/* Redis has a field's deadline before its name, counted from just before the earliest; Valkey, after the value. */
static bool write_hash(struct slice *slice)
{
    struct rdb_writer *writer = slice->writer;
    struct hash_field *field = &writer->hash.field;
    enum rdb_type type = hash_type(writer, object_of(slice));
    int64_t earliest_unix_ms = hash_next_deadline(object_of(slice));

    for (; slice_continues(slice); writer->hash.is_at_value ^= true) {
        if (!writer->hash.is_at_value && !hash_next(&writer->hash.iterator, field)) return true;

        bool expires = field->deadline_unix_ms != NO_DEADLINE;
        if (writer->hash.is_at_value) {
            char time[RDB_TIME_SIZE];
            rdb_put_fixed(time, expires ? field->deadline_unix_ms : VALKEY_NO_DEADLINE, RDB_TIME_SIZE);
            slice_write_string(slice, field->value,
                               (struct bytes){time, type == RDB_VALKEY_HASH_DEADLINES ? RDB_TIME_SIZE : 0});
        } else {
            if (type == RDB_HASH_DEADLINES)
                rdb_write_length(slice->out, expires ? field->deadline_unix_ms - earliest_unix_ms + 1 : 0);
            slice_write_string(slice, field->name, BYTES(""));
        }
    }
    return false;
}

static void begin_json(struct slice *slice)
{
    rdb_write_length(slice->out, RDB_JSON_MODULE | RDB_JSON_VERSION);
    rdb_write_length(slice->out, RDB_MODULE_STRING);
}

static void begin_json_text(struct slice *slice) { json_slices_begin(&slice->writer->json, object_of(slice)); }

static bool write_json_text(struct slice *slice)
{
    return json_slices_write(&slice->writer->json, slice->out, slice->limit);
}

static char *put_json_head(UNUSED const struct rdb_writer *writer, char *to, size_t size)
{
    return rdb_put_length(to, size);
}

static bool write_json(struct slice *slice)
{
    static const struct sized_text text = {begin_json_text, write_json_text, put_json_head};

    if (!slice_write_sized(slice, &text)) return false;
    rdb_write_length(slice->out, RDB_MODULE_END);
    return true;
}

static const struct value_writer {
    enum rdb_type type;
    void (*begin)(struct slice *slice);
    bool (*write)(struct slice *slice);
} value_writers[TYPE_COUNT] = {
    [TYPE_STRING] = {RDB_STRING, begin_string, finish_string},
    [TYPE_LIST] = {RDB_LIST, begin_list, write_list},
    [TYPE_SET] = {RDB_SET, begin_set, write_set},
    [TYPE_ZSET] = {RDB_ZSET, begin_zset, write_zset},
    [TYPE_HASH] = {RDB_HASH, begin_hash, write_hash},
    [TYPE_STREAM] = {RDB_STREAM, rdb_begin_stream, rdb_write_stream},
    [TYPE_JSON] = {RDB_MODULE, begin_json, write_json},
};

static enum rdb_type type_of(const struct rdb_writer *writer, const struct entry *entry)
{
    return entry->type == TYPE_HASH ? hash_type(writer, entry_object(entry)) : value_writers[entry->type].type;
}

static bool write_value(struct slice *slice)
{
    const struct value_writer *value_writer = &value_writers[slice->entry->type];
    struct rdb_writer *writer = slice->writer;

    if (writer->stage != RDB_IN_VALUE) {
        if (!slice_continues(slice)) return false;
        value_writer->begin(slice);
        writer->stage = RDB_IN_VALUE;
    }
    if (!value_writer->write(slice)) return false;
    writer->stage = RDB_AT_RECORD;
    return true;
}

static inline char *put_record_head(char *to, const struct entry *entry, enum rdb_type type)
{
    if (entry_deadline(entry) != NO_DEADLINE) {
        *to++ = (char)RDB_DEADLINE_MS;
        to = rdb_put_fixed(to, entry_deadline(entry), RDB_TIME_SIZE);
    }
    *to++ = (char)type;
    return rdb_put_length(to, entry_key(entry).size);
}

enum { RECORD_HEAD_MAX = 1 + RDB_TIME_SIZE + 1 + RDB_LENGTH_SIZE_MAX };

static bool write_record_slice(struct rdb_writer *writer, const struct entry *entry, struct buffer *out, size_t budget)
{
    struct slice slice = {writer, entry, out, out->size + MIN(MAX(budget, 1), SIZE_MAX - out->size)};

    if (writer->stage == RDB_AT_RECORD) {
        buffer_commit(out, put_record_head(buffer_reserve(out, RECORD_HEAD_MAX), entry, type_of(writer, entry)));
        slice_write(&slice, entry_key(entry), BYTES(""));
        writer->stage = RDB_AT_VALUE;
    }
    return write_value(&slice);
}

bool rdb_write_record(struct rdb_writer *writer, const struct entry *entry, struct buffer *out, size_t budget)
{
    if (entry->has_word || UNLIKELY(entry->key_size == ENTRY_LONG_KEY))
        return write_record_slice(writer, entry, out, budget);

    struct bytes key = entry_key(entry), value = entry_string(entry);
    char *to = buffer_reserve(out, RECORD_HEAD_MAX + key.size + RDB_LENGTH_SIZE_MAX + value.size);

    to = bytes_copy(put_record_head(to, entry, RDB_STRING), key);
    buffer_commit(out, bytes_copy(rdb_put_length(to, value.size), value));
    return true;
}

void rdb_write_payload(const struct entry *entry, enum rdb_dialect dialect, struct buffer *out)
{
    struct rdb_writer writer = {.dialect = dialect};
    unsigned newer_version = dialect == RDB_FOR_REDIS ? RDB_VERSION_FIELD_DEADLINES : RDB_VERSION_VALKEY;

    buffer_append_char(out, (char)type_of(&writer, entry));
    write_value(&(struct slice){&writer, entry, out, SIZE_MAX});
    rdb_seal_payload_as(out, writer.needs_newer_version ? newer_version : RDB_VERSION_WRITTEN);
}

struct bytes rdb_magic(enum rdb_dialect dialect, bool needs_newer_version)
{
    if (!needs_newer_version) return BYTES("REDIS0010");
    return dialect == RDB_FOR_REDIS ? BYTES("REDIS0012") : BYTES("VALKEY080");
}

void rdb_write_aux(struct buffer *out, const char *name, struct bytes value)
{
    buffer_append_char(out, (char)RDB_AUX);
    rdb_write_string(out, bytes_of(name));
    rdb_write_string(out, value);
}

void rdb_write_database(struct buffer *out, int index)
{
    buffer_append_char(out, (char)RDB_DATABASE);
    rdb_write_length(out, (uint64_t)index);
}
