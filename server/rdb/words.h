/* words.h: what the readers of values share: failing, and taking strings out of the many containers that Redis
 * has kept them in. Functions that return false have set the reader's reason, unless the input merely ended.
 *
 * Thread: the reader's. */
#pragma once

#include "server/rdb/listpack.h"
#include "server/rdb/read.h"

/* Returns false. */
PRINTF_LIKE(3) bool rdb_fail(struct rdb_reader *reader, enum rdb_failure failure, const char *format, ...);

static inline bool rdb_require(struct rdb_reader *reader, bool condition, const char *reason)
{
    if (UNLIKELY(!condition)) rdb_fail(reader, RDB_DAMAGED, "%s", reason);
    return condition;
}

/* Takes a string from the input, which lasts until rdb_forget_words. */
bool rdb_take_string(struct rdb_reader *reader, struct bytes *string);

/* An element's text, which lasts as long as its listpack and until rdb_forget_words. */
struct bytes rdb_text_of(struct rdb_reader *reader, struct listpack_element element);

static inline void rdb_add_word(struct rdb_reader *reader, struct bytes word)
{
    *(struct bytes *)(void *)buffer_reserve(&reader->words, sizeof word) = word;
    reader->words.size += sizeof word;
}

static inline struct bytes *rdb_words(const struct rdb_reader *reader) { return (void *)reader->words.data; }
static inline size_t rdb_word_count(const struct rdb_reader *reader)
{
    return reader->words.size / sizeof(struct bytes);
}

void rdb_forget_words(struct rdb_reader *reader);

/* Each takes one container from the input and adds its strings to the words. They may lie in the scratch. */
typedef bool rdb_unpack_fn(struct rdb_reader *reader);
rdb_unpack_fn rdb_unpack_string, rdb_unpack_listpack, rdb_unpack_ziplist, rdb_unpack_zipmap, rdb_unpack_intset;

/* Fails if two of the items, each of which begins with a struct bytes, begin with equal ones. */
bool rdb_require_distinct(struct rdb_reader *reader, const void *items, size_t count, size_t item_size);

bool rdb_read_stream(struct rdb_reader *reader, enum rdb_type type, void *object);
bool rdb_skip_stream(struct bytes *input, enum rdb_type type);

static inline bool rdb_skip_lengths(struct bytes *input, int count)
{
    for (uint64_t length; count; count--)
        if (!rdb_read_length(input, &length)) return false;
    return true;
}
