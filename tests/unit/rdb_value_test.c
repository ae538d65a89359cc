#include <criterion/criterion.h>
#include <stdlib.h>

#include "net/memory.h"
#include "net/random.h"
#include "server/rdb/read.h"
#include "server/rdb/write.h"

static const struct settings settings = {
    .hash_max_listpack_entries = 16,
    .hash_max_listpack_value = 64,
    .set_max_intset_entries = 16,
    .set_max_listpack_entries = 16,
    .set_max_listpack_value = 64,
    .zset_max_listpack_entries = 16,
    .zset_max_listpack_value = 64,
    .list_max_listpack_size = 8,
};

static char letters[20000];
static uint64_t seed = 1;

static size_t below(size_t limit) { return random_next(&seed) % limit; }

static void fill_letters(void)
{
    for (size_t i = 0; i < sizeof letters; i++) letters[i] = "0123456789abc\"\n"[below(15)];
}

TestSuite(rdb_value, .init = fill_letters);

/* Mostly short, and then often an integer. */
static struct bytes any_word(size_t longest)
{
    size_t size = below(8) ? below(4) : below(longest);
    return (struct bytes){letters + below(sizeof letters - size), size};
}

static void add_to_stream(struct stream *stream, size_t longest)
{
    struct bytes words[] = {BYTES("name"), any_word(longest), any_word(longest), any_word(longest)};
    struct stream_id id = {stream->history.last_id.ms + 1 + below(300), below(300)};

    stream_append(stream, &(struct new_entry){id, words, below(4) ? 1 : 2}, (struct block_limits){.entries = 10});
    if (!below(5)) stream_delete(stream, id);

    struct bytes name = any_word(longest);
    struct group *group = table_random(&stream->groups);
    if (!group || (!below(10) && !group_find(stream, name)))
        group = group_create(stream, name, (struct group_position){id, -1});
    struct consumer *consumer = consumer_find(group, name);
    group_deliver(group, (struct delivery){id, consumer ? consumer : consumer_create(group, name, 5), 7, below(99)});
}

static void add_to_json(struct json *root, size_t longest)
{
    if (!root->word) *root = json_object(NULL, 0);

    struct bytes name = any_word(longest);
    struct json *member = json_member(*root, name);
    json_push(member ? member : json_add_member(root, name, json_null(), NULL),
              below(2) ? json_string(any_word(longest)) : json_integer(below(1000)));
}

static void add_element(struct entry *entry, size_t longest, bool has_deadlines)
{
    void *object = entry_object(entry);
    struct bytes word = any_word(longest);
    int64_t deadline_unix_ms = has_deadlines && below(2) ? (int64_t)below(1 << 20) : NO_DEADLINE;

    switch (entry->type) {
    case TYPE_STRING:
        if (!entry_blob(entry)) *(struct blob **)object = blob_create((struct bytes){letters, longest});
        break;
    case TYPE_LIST: list_push(object, LIST_TAIL, &word, 1, list_limit_of(8)); break;
    case TYPE_SET: set_add(object, word, &settings); break;
    case TYPE_HASH: hash_put(object, (struct hash_field){word, any_word(longest), deadline_unix_ms}, &settings); break;
    case TYPE_ZSET:
        if (!zset_find(object, word, &(struct zset_place){0}))
            zset_insert(object, (struct zset_element){word, (double)below(9) / 2}, zset_limits_in(&settings));
        break;
    case TYPE_STREAM: add_to_stream(stream_open(object), longest); break;
    default: add_to_json(object, longest);
    }
}

static struct entry *any_entry(enum value_type type, size_t most_elements, size_t longest)
{
    struct entry *entry = entry_create(any_word(longest), type, (struct entry_shape){.has_word = true});
    bool has_deadlines = below(2);

    for (size_t left = 1 + below(most_elements); left; left--) add_element(entry, longest, has_deadlines);
    return entry;
}

Test(rdb_value, slices_keep_to_their_budget_and_add_up_to_the_whole)
{
    enum { OVERRUN_MAX = 8192 }; /* Less than the longest words. */
    struct rdb_writer writers[] = {{.dialect = RDB_FOR_REDIS}, {.dialect = RDB_FOR_VALKEY}};
    struct buffer whole = {0}, sliced = {0}, slice = {0};

    for (int round = 0; round < 20 * TYPE_COUNT; round++) {
        struct entry *entry = any_entry(round % TYPE_COUNT, 100, sizeof letters);
        struct rdb_writer *writer = &writers[round % 2];
        size_t longest_overrun = 0;

        whole.size = sliced.size = 0;
        cr_assert(rdb_write_record(writer, entry, &whole, SIZE_MAX));
        for (bool is_complete = false; !is_complete; slice.size = 0) {
            size_t budget = below(2) ? below(3) : below(1000);
            is_complete = rdb_write_record(writer, entry, &slice, budget);
            longest_overrun = MAX(longest_overrun, slice.size - MIN(slice.size, budget));
            buffer_append(&sliced, buffer_bytes(&slice));
        }
        cr_assert(bytes_equal(buffer_bytes(&whole), buffer_bytes(&sliced)), "round %d", round);
        cr_assert_lt(longest_overrun, OVERRUN_MAX, "round %d", round);
        entry_free(entry);
    }
    buffer_free(&whole);
    buffer_free(&sliced);
    buffer_free(&slice);
}

/* Reads a type and a value, from an allocation of their own size so that a sanitizer sees any overrun. Unless they are
 * refused, leaves in `rewritten` what slotd would write for them. */
static bool rewrite(struct bytes content, enum rdb_dialect dialect, struct buffer *rewritten)
{
    char *copy = mem_duplicate(content.data, content.size);
    struct rdb_reader reader = {.input = {copy + 1, content.size - 1}, .dialect = dialect, .settings = &settings};
    struct rdb_reader skipper = reader;
    struct rdb_value value;
    bool is_skipped = rdb_skip_value(&skipper, copy[0]), is_read = rdb_read_value(&reader, copy[0], &value);

    ASSERT(is_read ? is_skipped && skipper.input.size == reader.input.size : reader.reason[0] != 0);
    if (is_read) {
        struct entry *entry = entry_create(BYTES(""), value.type, (struct entry_shape){.has_word = true});
        memcpy(entry_object(entry), value.object, sizeof value.object);
        if (value.type == TYPE_STRING) *(struct blob **)entry_object(entry) = blob_create(value.string);
        rewritten->size = 0;
        rdb_write_payload(entry, dialect, rewritten);
        entry_free(entry);
    }
    rdb_reader_free(&reader);
    mem_free(copy);
    return is_read;
}

/* Forms that only the peers write. */
#define LISTPACK "\x13\x13\0\0\0\x04\0\x81p\x02\x01\x01\xc1\0\x02\xf1\0\x10\x03\xff"
#define ZIPLIST "\x17\x17\0\0\0\x13\0\0\0\x04\0\0\x01p\x03\xf2\x02\xc0\x01\x02\x04\xfe\x09\xff"

static struct bytes any_peer_sample(void)
{
    const struct bytes samples[] = {
        BYTES("\x10" LISTPACK),
        BYTES("\x11" LISTPACK),
        BYTES("\x14" LISTPACK),
        BYTES("\x12\x02\x01\xc1\0\x10\x02" LISTPACK),
        BYTES("\x0c" ZIPLIST),
        BYTES("\x0d" ZIPLIST),
        BYTES("\x0e\x02" ZIPLIST ZIPLIST),
        BYTES("\x09\x0d\x02\x01p\x01\x01q?\x01r\x01\0s\xff"),
        BYTES("\x0b\x0c\x02\0\0\0\x02\0\0\0\x01\0\x02\0"),
        BYTES("\x03\x02\x01p\xfe\x01q\x03"
              "1.5"),
        BYTES("\0\xc3\x06\x10\x01pq\xe0\x05\x01"),
    };
    return samples[below(COUNT_OF(samples))];
}

static void mutate(struct buffer *content)
{
    for (size_t left = 1 + below(3); left; left--) {
        char *byte = &content->data[below(content->size)];

        switch (below(5)) {
        case 0: *byte = (char)below(256); break;
        case 1: *byte = (char)(*byte + (below(2) ? 1 : -1)); break;
        case 2: *byte = "\0\x7f\x80\x81\xc3\xf0\xff"[below(7)]; break;
        case 3: *byte = content->data[below(content->size)]; break;
        default: content->size -= below(4) ? 0 : below(content->size);
        }
    }
}

/* SLOTD_MUTATIONS sets a larger number of rounds. */
Test(rdb_value, a_mutated_payload_is_refused_or_gives_a_sound_value)
{
    enum { MUTATIONS_PER_SAMPLE = 50 };
    const char *wanted = getenv("SLOTD_MUTATIONS");
    struct buffer sample = {0}, mutated = {0}, rewritten = {0};
    size_t rounds = wanted ? strtoul(wanted, NULL, 10) : 20000, accepted = 0;

    for (size_t round = 0; round < rounds / MUTATIONS_PER_SAMPLE; round++) {
        struct entry *entry = any_entry(below(TYPE_COUNT), 24, 80);
        enum rdb_dialect dialect = below(2);

        sample.size = 0;
        if (below(3))
            rdb_write_payload(entry, dialect, &sample);
        else
            buffer_append(&sample, any_peer_sample());
        cr_assert(rewrite(buffer_bytes(&sample), dialect, &rewritten), "type %d", sample.data[0]);

        for (int i = 0; i < MUTATIONS_PER_SAMPLE; i++) {
            mutated.size = 0;
            buffer_append(&mutated, buffer_bytes(&sample));
            mutate(&mutated);
            if (!rewrite(buffer_bytes(&mutated), dialect, &rewritten)) continue;
            ASSERT(rewrite(buffer_bytes(&rewritten), dialect, &mutated));
            accepted++;
        }
        entry_free(entry);
    }
    cr_assert(accepted > 0 && accepted < rounds);
    buffer_free(&sample);
    buffer_free(&mutated);
    buffer_free(&rewritten);
}
