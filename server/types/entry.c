#include "server/types/entry.h"

#include "net/memory.h"
#include "server/types/value.h"

static size_t allocation_size(size_t key_size, struct entry_shape shape)
{
    size_t size = sizeof(struct entry) + (key_size < ENTRY_LONG_KEY ? 0 : sizeof(uint32_t)) + key_size;

    size = shape.has_word ? roundup(size, 8) + sizeof(void *) : size + shape.inline_size;
    return mem_good_size(size + (shape.has_timer ? sizeof(struct entry_timer) : 0));
}

static void set_shape(struct entry *entry, struct entry_shape shape)
{
    entry->inline_size = shape.inline_size;
    entry->has_word = shape.has_word;
    entry->has_timer = shape.has_timer;
}

struct entry *entry_create(struct bytes key, enum value_type type, struct entry_shape shape)
{
    struct entry *entry = mem_alloc(allocation_size(key.size, shape));

    *entry = (struct entry){.type = type, .key_size = (uint8_t)MIN(key.size, ENTRY_LONG_KEY)};
    if (key.size >= ENTRY_LONG_KEY) memcpy(entry->data, &(uint32_t){(uint32_t)key.size}, sizeof(uint32_t));
    bytes_copy((char *)entry_key(entry).data, key);
    set_shape(entry, shape);
    if (shape.has_word) *(void **)entry_object(entry) = NULL;
    return entry;
}

struct entry *entry_reshape(struct entry *entry, struct entry_shape shape)
{
    struct entry_shape old = entry_shape(entry);
    struct entry_timer timer =
        old.has_timer ? *entry_timer(entry) : (struct entry_timer){.deadline_unix_ms = NO_DEADLINE};
    size_t key_size = entry_key(entry).size, size = allocation_size(key_size, shape);

    if (size != allocation_size(key_size, old)) entry = mem_realloc(entry, size);
    set_shape(entry, shape);
    if (shape.has_word && !old.has_word) *(void **)entry_object(entry) = NULL;
    if (shape.has_timer) *entry_timer(entry) = timer;
    return entry;
}

size_t entry_memory(const struct entry *entry, size_t samples)
{
    return mem_size(entry) + (entry->has_word ? value_class_of(entry->type)->memory(entry_object(entry), samples) : 0);
}

void entry_free(struct entry *entry)
{
    if (entry->has_word) value_class_of(entry->type)->free(entry_object(entry));
    mem_free(entry);
}
