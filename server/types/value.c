#include "server/types/value.h"

#include "net/memory.h"
#include "net/number.h"

/* Only a long string has an object, its blob. */
static struct blob *blob_in(const void *object) { return *(struct blob *const *)object; }

static const char *string_encoding(UNUSED const void *object) { return "raw"; }

static void string_free(void *object)
{
    if (blob_in(object)) blob_release(blob_in(object));
}

/* Giving pages back costs about as much as freeing one small allocation for each. */
static size_t string_allocations(const void *object) { return blob_in(object) ? 1 + blob_in(object)->size / 16384 : 0; }

static void string_copy(void *copy, const void *object) { *(struct blob **)copy = blob_retain(blob_in(object)); }

/* A copy shares the blob until it changes. A dense HyperLogLog, which asks to change all its bytes, counts as small. */
static bool string_is_small(const void *object) { return blob_in(object)->size <= 16384; }

static size_t string_memory(const void *object, UNUSED size_t samples) { return mem_size(blob_in(object)); }

const struct value_class string_class = {
    .name = "string",
    .encoding = string_encoding,
    .free = string_free,
    .allocations = string_allocations,
    .copy = string_copy,
    .memory = string_memory,
    .is_small = string_is_small,
};

const struct value_class *value_class_of(enum value_type type)
{
    static const struct value_class *const classes[TYPE_COUNT] = {
        [TYPE_STRING] = &string_class, [TYPE_LIST] = &list_class, [TYPE_SET] = &set_class,
        [TYPE_ZSET] = &zset_class,     [TYPE_HASH] = &hash_class, [TYPE_STREAM] = &stream_class,
        [TYPE_JSON] = &json_class,
    };
    return classes[type];
}

const char *value_encoding(const struct entry *entry)
{
    enum { EMBSTR_MAX = 44 };

    if (entry->has_word) return value_class_of(entry->type)->encoding(entry_object(entry));
    if (bytes_to_i64(entry_string(entry), &(int64_t){0})) return "int";
    return entry->inline_size <= EMBSTR_MAX ? "embstr" : "raw";
}
