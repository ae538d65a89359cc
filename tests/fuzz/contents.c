#include "tests/fuzz/contents.h"

#include <stdlib.h>

#include "net/words.h"
#include "server/admin/fingerprint.h"
#include "server/shard/shard.h"
#include "server/types/hash.h"
#include "server/types/stream/group.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stand_ins/rig.h"

/* The next two add what a fingerprint leaves out. Sums do not depend on the order. */

static void describe_deadlines(const struct hash *hash, struct buffer *line)
{
    struct hash_iterator iterator = {.hash = hash};
    uint64_t sum = 0;

    for (struct hash_field field; hash_next(&iterator, &field);)
        sum += table_hash(field.name) * (uint64_t)field.deadline_unix_ms;
    buffer_printf(line, " deadlines %lu", sum);
}

static uint64_t mix_id(struct stream_id id) { return table_hash((struct bytes){(const char *)&id, sizeof id}); }

static void describe_groups(const struct stream *stream, struct buffer *line)
{
    struct table_iterator groups = {0};
    uint64_t positions = 0, consumers = 0, deliveries = 0;

    for (const struct group *group; (group = table_next(&stream->groups, &groups));) {
        struct id_cursor pending = id_tree_walk(&group->pending, (struct stream_id){0});

        positions += table_hash(group->name) * mix_id(group->position.last_delivered_id);
        consumers += table_count(&group->consumers);
        for (const struct delivery *delivery; (delivery = id_tree_next(&pending));)
            deliveries += table_hash(delivery->consumer->name) * mix_id(delivery->id);
    }
    buffer_printf(line, " last %lx added %lu positions %lx consumers %lu deliveries %lx",
                  mix_id(stream->history.last_id), stream->history.entries_added, positions, consumers, deliveries);
}

static struct bytes describe_entry(const struct entry *entry, int database_index, struct arena *arena)
{
    struct data_fingerprint fingerprint = fingerprint_of_value(entry);
    struct buffer line = {0};

    quote_word(entry_key(entry), &line);
    buffer_printf(&line, " in %d, of type %d until %ld: %lx", database_index, entry->type, entry_deadline(entry),
                  load_u64(fingerprint.bytes));
    if (entry->type == TYPE_HASH) describe_deadlines(entry_object(entry), &line);
    if (entry->type == TYPE_STREAM) describe_groups(stream_view(entry_object(entry)), &line);
    buffer_append_char(&line, '\n');

    struct bytes kept = arena_copy(arena, buffer_bytes(&line));
    buffer_free(&line);
    return kept;
}

static void describe_keyspace(const struct keyspace *keyspace, int database_index, struct arena *arena,
                              struct buffer *lines)
{
    int64_t left = counter_get(&keyspace->key_count);

    for (size_t i = 0; left; i++) {
        struct table_iterator iterator = {0};

        ASSERT(i < keyspace->table_count);
        if (!table_count(&keyspace->tables[i])) continue;
        for (const struct entry *entry; (entry = table_next(&keyspace->tables[i], &iterator)); left--) {
            struct bytes line = describe_entry(entry, database_index, arena);
            buffer_append(lines, (struct bytes){(const char *)&line, sizeof line});
        }
    }
}

static int compare_lines(const void *one, const void *other)
{
    return bytes_compare(*(const struct bytes *)one, *(const struct bytes *)other);
}

void contents_describe(struct node *node, struct buffer *text)
{
    struct arena arena = {0};
    struct buffer lines = {0};

    for (unsigned shard = 0; shard < node->map.shard_count; shard++)
        for (int i = 0; i < node->database_count; i++)
            describe_keyspace(&node->shards[shard]->databases[i].keyspace, i, &arena, &lines);

    struct bytes *sorted = (struct bytes *)(void *)buffer_reserve(&lines, 0) - lines.size / sizeof *sorted;
    qsort(sorted, lines.size / sizeof *sorted, sizeof *sorted, compare_lines);
    for (size_t i = 0; i < lines.size / sizeof *sorted; i++) buffer_append(text, sorted[i]);
    buffer_free(&lines);
    arena_free(&arena);
}

void contents_assert(struct node *node, const struct buffer *expected)
{
    struct buffer found = {0};

    contents_describe(node, &found);
    ASSERT_SAME(buffer_bytes(&found), buffer_bytes(expected));
    buffer_free(&found);
}

void contents_exercise(void)
{
    // clang-format off
    static const struct {
        const char *type, *lines;
    } exercises[] = {
        {"+string", "GET key\nBITCOUNT key\nPFCOUNT key\nPFADD key a\nPFMERGE {key}2 key\nINCR key\nAPPEND key a"},
        {"+list", "LRANGE key 0 -1\nLPOS key a RANK -1\nSORT key ALPHA\nLINSERT key AFTER a b\nLREM key 0 a\nRPOP key 2"},
        {"+set", "SMEMBERS key\nSSCAN key 0\nSRANDMEMBER key -3\nSINTER key key\nSADD key 1 a\nSREM key 2\nSPOP key 2"},
        {"+hash", "HGETALL key\nHSCAN key 0\nHRANDFIELD key 2 WITHVALUES\nHTTL key FIELDS 1 a\nHINCRBY key a 1\n"
                  "HPEXPIRE key 1 FIELDS 1 a\nHPERSIST key FIELDS 1 b\nHDEL key c"},
        {"+zset", "ZRANGE key 0 -1 REV WITHSCORES\nZRANGE key - + BYLEX\nZRANK key a\nZUNION 2 key key\nGEOPOS key a\n"
                  "GEOSEARCH key FROMLONLAT 0 0 BYRADIUS 9000 km\nZINCRBY key 1 a\nZREMRANGEBYSCORE key 0 1\nZPOPMAX key"},
        {"+stream", "XINFO STREAM key FULL\nXINFO STREAM key\nXINFO GROUPS key\nXREVRANGE key + -\nXADD key * a b\n"
                    "XINFO CONSUMERS key g\nXPENDING key g\nXPENDING key g IDLE 1 - + 9\n"
                    "XREADGROUP GROUP g ann STREAMS key 0\nXREADGROUP GROUP g bob STREAMS key >\nXDEL key 1-1\n"
                    "XCLAIM key g bob 1 1-2\nXAUTOCLAIM key g bob 1 0\nXACK key g 1-2\nXTRIM key MAXLEN 1\n"
                    "XGROUP DELCONSUMER key g ann\nXINFO GROUPS key"},
        {"+ReJSON-RL", "JSON.GET key $..*\nJSON.RESP key\nJSON.NUMINCRBY key $..* 1\nJSON.DEL key $..[0]"},
    };
    // clang-format on
    struct bytes type = rig_ask_line(BYTES("TYPE key")), lines = BYTES("");

    for (size_t i = 0; i < COUNT_OF(exercises); i++)
        if (bytes_start_with(type, bytes_of(exercises[i].type))) lines = bytes_of(exercises[i].lines);
    rig_ask_line(BYTES("MEMORY USAGE key"));
    rig_ask_line(BYTES("COPY key {key}1"));
    while (lines.size) rig_ask_line(cut_line(&lines));
}
