#include "server/rdb/words.h"

#include <stdio.h>

#include "net/number.h"
#include "server/types/list.h"
#include "server/types/table.h"

bool rdb_fail(struct rdb_reader *reader, enum rdb_failure failure, const char *format, ...)
{
    va_list arguments;

    reader->failure = failure;
    va_start(arguments, format);
    vsnprintf(reader->reason, sizeof reader->reason, format, arguments);
    va_end(arguments);
    return false;
}

bool rdb_take_string(struct rdb_reader *reader, struct bytes *string)
{
    bool is_encoded = rdb_string_is_encoded(reader->input);

    if (!rdb_read_string(&reader->input, &reader->scratch, string)) return false;
    if (is_encoded) *string = arena_copy(&reader->texts, *string);
    return rdb_require(reader, string->size <= LIST_ELEMENT_MAX, "an element is too long");
}

static struct bytes integer_text(struct rdb_reader *reader, int64_t integer)
{
    return i64_to_bytes(arena_alloc(&reader->texts, INTEGER_TEXT_MAX), integer);
}

struct bytes rdb_text_of(struct rdb_reader *reader, struct listpack_element element)
{
    return element.string.data ? element.string : integer_text(reader, element.integer);
}

void rdb_forget_words(struct rdb_reader *reader)
{
    reader->words.size = reader->items.size = 0;
    if (reader->texts.blocks) arena_free(&reader->texts);
}

bool rdb_unpack_string(struct rdb_reader *reader)
{
    struct bytes string;

    if (!rdb_take_string(reader, &string)) return false;
    rdb_add_word(reader, string);
    return true;
}

static bool unpack(struct rdb_reader *reader, bool (*add_words)(struct rdb_reader *reader, struct bytes container),
                   const char *reason)
{
    struct bytes container;

    return rdb_read_string(&reader->input, &reader->scratch, &container) &&
           rdb_require(reader, container.size <= LIST_ELEMENT_MAX && add_words(reader, container), reason);
}

static bool add_listpack(struct rdb_reader *reader, struct bytes container)
{
    struct listpack_reader listpack;

    if (!listpack_open(&listpack, container)) return false;
    for (struct listpack_element element; listpack_next(&listpack, &element);)
        rdb_add_word(reader, rdb_text_of(reader, element));
    return listpack_is_done(&listpack);
}

bool rdb_unpack_listpack(struct rdb_reader *reader) { return unpack(reader, add_listpack, "a listpack is malformed"); }

/* Ziplists and zipmaps, which came before listpacks, have sizes of one byte, or of four after a mark. */
enum { ZIP_LONG_SIZE = 254, ZIP_END = 255 };

static bool read_zip_size(struct bytes *input, uint64_t *size)
{
    return rdb_read_fixed(input, 1, size) && *size != ZIP_END &&
           (*size < ZIP_LONG_SIZE || rdb_read_fixed(input, 4, size));
}

static bool is_zip_end(struct bytes input) { return input.size == 1 && (uint8_t)input.data[0] == ZIP_END; }

static bool read_ziplist_content(struct bytes *input, struct listpack_element *element)
{
    enum { INT16 = 0xc0, INT32 = 0xd0, INT64 = 0xe0, INT24 = 0xf0, ZERO = 0xf1, TWELVE = 0xfd, INT8 = 0xfe };
    uint64_t size;
    uint8_t form;

    *element = (struct listpack_element){0};
    if (!rdb_string_is_encoded(*input))
        return rdb_read_length(input, &size) && rdb_read_bytes(input, size, &element->string);
    if (!rdb_read_byte(input, &form)) return false;

    switch (form) {
    case INT8: return rdb_read_signed(input, 1, &element->integer);
    case INT16: return rdb_read_signed(input, 2, &element->integer);
    case INT24: return rdb_read_signed(input, 3, &element->integer);
    case INT32: return rdb_read_signed(input, 4, &element->integer);
    case INT64: return rdb_read_signed(input, 8, &element->integer);
    default: element->integer = form - ZERO; return form >= ZERO && form <= TWELVE;
    }
}

/* Its size, the offset of the last entry, the count; then entries that each begin with the size of the one before. */
static bool add_ziplist(struct rdb_reader *reader, struct bytes container)
{
    struct bytes rest = container;
    uint64_t size, last_offset, stated_count, count = 0, previous_size = 0;

    if (!rdb_read_fixed(&rest, 4, &size) || !rdb_read_fixed(&rest, 4, &last_offset) ||
        !rdb_read_fixed(&rest, 2, &stated_count))
        return false;
    for (; !is_zip_end(rest); count++) {
        size_t size_before = rest.size;
        struct listpack_element element;
        uint64_t stated_size;

        if (!read_zip_size(&rest, &stated_size) || stated_size != previous_size) return false;
        if (!read_ziplist_content(&rest, &element)) return false;
        rdb_add_word(reader, rdb_text_of(reader, element));
        previous_size = size_before - rest.size;
    }
    return size == container.size && last_offset + previous_size + 1 == size &&
           (stated_count == count || stated_count == UINT16_MAX);
}

bool rdb_unpack_ziplist(struct rdb_reader *reader) { return unpack(reader, add_ziplist, "a ziplist is malformed"); }

/* The count; then each name, and its value with a count of unused bytes after it. */
static bool add_zipmap(struct rdb_reader *reader, struct bytes container)
{
    uint64_t size, count = 0;
    uint8_t stated_count, unused;

    if (!rdb_read_byte(&container, &stated_count)) return false;
    for (struct bytes name, value; !is_zip_end(container); count++) {
        if (!read_zip_size(&container, &size) || !rdb_read_bytes(&container, size, &name)) return false;
        if (!read_zip_size(&container, &size) || !rdb_read_byte(&container, &unused)) return false;
        if (!rdb_read_bytes(&container, size, &value) || !rdb_skip_bytes(&container, unused)) return false;
        rdb_add_word(reader, name);
        rdb_add_word(reader, value);
    }
    return stated_count == count || stated_count == ZIP_LONG_SIZE;
}

bool rdb_unpack_zipmap(struct rdb_reader *reader) { return unpack(reader, add_zipmap, "a zipmap is malformed"); }

/* The width of an integer, the count, and the integers in ascending order. */
static bool add_intset(struct rdb_reader *reader, struct bytes container)
{
    uint64_t width, count;
    int64_t previous = 0;

    if (!rdb_read_fixed(&container, 4, &width) || !rdb_read_fixed(&container, 4, &count)) return false;
    if ((width != 2 && width != 4 && width != 8) || container.size != width * count) return false;
    for (int64_t integer; rdb_read_signed(&container, width, &integer); previous = integer) {
        if (rdb_word_count(reader) && integer <= previous) return false;
        rdb_add_word(reader, integer_text(reader, integer));
    }
    return true;
}

bool rdb_unpack_intset(struct rdb_reader *reader) { return unpack(reader, add_intset, "an intset is malformed"); }

static struct bytes name_at(const void *items, size_t index, size_t item_size)
{
    return *(const struct bytes *)(const void *)((const char *)items + index * item_size);
}

/* In an open table whose cells hold the top of a name's hash above the number of its item, counted from 1. */
static bool are_distinct(struct buffer *seen, const void *items, size_t count, size_t item_size)
{
    size_t mask = SIZE_MAX >> __builtin_clzll(count + count / 2), size = (mask + 1) * sizeof(uint64_t);
    uint64_t *cells = memset(buffer_reserve(seen, size), 0, size);

    for (size_t i = 0; i < count; i++) {
        struct bytes name = name_at(items, i, item_size);
        uint64_t hash = table_hash(name), at = hash & mask;

        for (; cells[at]; at = (at + 1) & mask)
            if ((cells[at] ^ hash) <= mask && bytes_equal(name_at(items, (cells[at] & mask) - 1, item_size), name))
                return false;
        cells[at] = (hash & ~mask) | (i + 1);
    }
    return true;
}

bool rdb_require_distinct(struct rdb_reader *reader, const void *items, size_t count, size_t item_size)
{
    if (!count) return rdb_fail(reader, RDB_EMPTY, "the value is empty");
    return rdb_require(reader, are_distinct(&reader->seen, items, count, item_size), "a member or field occurs twice");
}
