/* Values and files in the RDB format. The first byte has the rig's choices, and the checksum is added here. */
#include <sys/mman.h>
#include <unistd.h>

#include "server/persist/files.h"
#include "server/persist/rdb_load.h"
#include "server/persist/snapshot.h"
#include "server/rdb/read.h"
#include "tests/fuzz/contents.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stand_ins/rig.h"

static void append_checksum(struct buffer *out)
{
    uint64_t checksum = rdb_checksum(0, buffer_bytes(out));
    buffer_commit(out, rdb_put_fixed(buffer_reserve(out, RDB_CHECKSUM_SIZE), checksum, RDB_CHECKSUM_SIZE));
}

static bool restore(struct bytes payload)
{
    return RIG_ASK(BYTES("RESTORE"), BYTES("key"), BYTES("0"), payload, BYTES("REPLACE")).data[0] == '+';
}

static void check_dump(struct node *node)
{
    struct bytes reply = rig_ask_line(BYTES("DUMP key"));
    struct buffer before = {0};

    cut_line(&reply);
    if (!reply.size) return;

    struct bytes payload = exact_copy(bytes_slice(reply, 0, reply.size - 2));
    contents_describe(node, &before);
    ASSERT(restore(payload));
    contents_assert(node, &before);
    exact_copy_free(payload);
    buffer_free(&before);
}

/* Inside a request, reading past the payload's end would go unseen. */
static void read_alone(const struct node *node, struct bytes encoded)
{
    struct bytes copy = exact_copy(encoded);
    struct rdb_reader reader = {copy, node->settings->rdb_dialect, node->settings, .failure = RDB_DAMAGED};
    uint8_t type = cut_byte(&reader.input);
    struct rdb_reader skipper = reader;
    struct rdb_value value;
    bool is_skipped = rdb_skip_value(&skipper, type);

    if (rdb_read_value(&reader, type, &value)) {
        ASSERT(is_skipped && skipper.input.size == reader.input.size);
        rdb_value_free(&value);
    }
    rdb_reader_free(&reader);
    rdb_reader_free(&skipper);
    exact_copy_free(copy);
}

static void run_restore(struct bytes input)
{
    uint8_t choices = cut_byte(&input) & (RIG_SMALL_FORMS | RIG_VALKEY);
    struct node *node = rig_begin(choices);
    struct buffer payload = {0};

    read_alone(node, input);
    buffer_append(&payload, input);
    rdb_seal_payload_as(&payload, choices & RIG_VALKEY ? RDB_VERSION_VALKEY : RDB_VERSION_NEWEST_REDIS);
    rig_ask_line(BYTES("SET key kept"));
    if (restore(buffer_bytes(&payload))) {
        check_dump(node);
        contents_exercise();
        check_dump(node);
    } else {
        ASSERT_SAME(rig_ask_line(BYTES("GET key")), BYTES("$4\r\nkept\r\n"));
    }
    buffer_free(&payload);
    rig_end();
}

FUZZ_TARGET(restore, .size_max = 2048, .set_up = rig_set_up, .run = run_restore);

static bool load(struct node *node, struct bytes file)
{
    struct bytes copy = exact_copy(file);
    struct buffer problem = {0};
    struct rdb_summary summary;
    _Atomic int64_t bytes_loaded;
    bool is_loaded = rdb_load(node, copy, &bytes_loaded, &summary, &problem);

    ASSERT(is_loaded == !problem.size && summary.size <= file.size);
    buffer_free(&problem);
    exact_copy_free(copy);
    return is_loaded;
}

static int add_nothing(UNUSED struct snapshot *snapshot, UNUSED struct call *call, UNUSED struct buffer *fields)
{
    return 0;
}

static void check_snapshot(struct node *node)
{
    static const _Atomic bool never;
    struct snapshot snapshot = {memfd_create("snapshot", 0), node->settings->rdb_dialect, add_nothing,
                                .is_cancelled = &never};
    struct buffer before = {0};
    struct bytes file;

    contents_describe(node, &before);
    ASSERT(!snapshot_write(&snapshot, node) && file_map_open(snapshot.fd, &file));
    rig_empty();
    ASSERT(load(node, file));
    contents_assert(node, &before);
    munmap((void *)file.data, file.size);
    close(snapshot.fd);
    buffer_free(&before);
}

static void run_file(struct bytes input)
{
    struct node *node = rig_begin(cut_byte(&input) & ~RIG_EVENTS);
    struct buffer file = {0};

    buffer_append(&file, input);
    append_checksum(&file);
    node->is_passive = true;
    bool is_loaded = load(node, buffer_bytes(&file));
    if (is_loaded) check_snapshot(node);
    node->is_passive = false;
    if (is_loaded) contents_exercise();
    buffer_free(&file);
    rig_end();
}

FUZZ_TARGET(rdb, .size_max = 2048, .set_up = rig_set_up, .run = run_file);
