/* The log, as a start loads it and as a replica gets it, and its manifest. */
#include <sanitizer/lsan_interface.h>
#include <setjmp.h>

#include "scripting/dialect/wrap.h"
#include "server/persist/recovery.h"
#include "server/persist/replay.h"
#include "server/persist/saver.h"
#include "tests/fuzz/contents.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stand_ins/rig.h"

enum { AT_START = 16 }; /* In the first byte, above the rig's choices. */

/* Set during a start. The log is then this memory, and ending the process comes back here. */
static struct start {
    struct bytes log;
    jmp_buf refusal;
} * start;

WRAP(bool, file_map, const char *path, struct bytes *content)
{
    if (!start) return __real_file_map(path, content);
    *content = start->log;
    return true;
}

WRAP(void, file_unmap, struct bytes content)
{
    if (!start) __real_file_unmap(content);
}

WRAP(int, truncate, UNUSED const char *path, off_t size)
{
    ASSERT((size_t)size < start->log.size);
    start->log.size = (size_t)size;
    return 0;
}

WRAP(void, log_fatal, const char *format, ...)
{
    if (start && bytes_start_with(bytes_of(format), BYTES("Cannot load"))) longjmp(start->refusal, 1);
    assertion_failed(format, __FILE__, __LINE__);
}

/* Leaves in `log` what the start has left of it. */
static bool recover(struct node *node, struct bytes *log)
{
    static struct start this_start;
    bool is_loaded;

    start = &this_start;
    start->log = *log;
    node->saver->loading.source = FROM_LOG;
    __lsan_disable(); /* A process that ends does not free its reason. */
    if (setjmp(start->refusal)) {
        is_loaded = false;
    } else {
        recovery_run(node->saver);
        is_loaded = true;
    }
    __lsan_enable();
    *log = start->log;
    start = NULL;
    return is_loaded;
}

/* What a start has cut off played no part in it. */
static void check_start(struct node *node, struct bytes whole)
{
    struct bytes cut = whole;
    struct buffer first = {0};

    if (!recover(node, &cut) || cut.size == whole.size) return;
    contents_describe(node, &first);
    rig_empty();
    machine_restart(1);

    struct bytes again = cut;
    ASSERT(recover(node, &again) && again.size == cut.size);
    contents_assert(node, &first);
    buffer_free(&first);
}

/* Returns how much was applied, or -1 after a fault. */
static int64_t follow(struct node *node, struct bytes stream, size_t piece_size)
{
    struct replay replay;

    machine_restart(1);
    replay_init(&replay, node, CALL_UNRECORDED);
    for (size_t arrived = 0; arrived < stream.size;) {
        arrived = MIN(arrived + piece_size, stream.size);
        replay_feed(&replay, bytes_slice(stream, (size_t)replay.offset, arrived), SIZE_MAX);
    }
    bool is_applied = replay_finish(&replay);
    buffer_free(&replay.problem);
    return is_applied ? replay.offset : -1;
}

static void check_stream(struct node *node, struct bytes stream, size_t piece_size)
{
    struct buffer whole = {0};
    int64_t applied = follow(node, stream, stream.size);

    /* Shards draw from one source of chance here, in an order that depends on the pieces. */
    if (applied < 0 || node->is_clustered) return;
    contents_describe(node, &whole);
    rig_empty();
    ASSERT(follow(node, stream, piece_size) == applied);
    contents_assert(node, &whole);
    buffer_free(&whole);
}

static void run_log(struct bytes input)
{
    uint8_t choices = cut_byte(&input);
    struct node *node = rig_begin(choices & ~RIG_EVENTS);

    node->is_passive = true;
    if (choices & AT_START)
        check_start(node, input);
    else
        check_stream(node, input, 1 + choices / 4);
    node->is_passive = false;
    rig_end();
}

FUZZ_TARGET(log, .size_max = 4096, .set_up = rig_set_up, .run = run_log);

static void run_manifest(struct bytes text)
{
    struct manifest manifest = {0}, reread = {0};
    struct buffer written = {0}, again = {0};
    int line_number;

    if (!manifest_parse(&manifest, text, &line_number)) {
        for (size_t i = 0; i < manifest.count; i++) ASSERT(!strchr(manifest.parts[i].name, '/'));

        struct log_part next = manifest_next(&manifest, "appendonly.aof", false);
        ASSERT(is_part_name(next.name, "appendonly.aof"));
        manifest_add(&manifest, &next);
        manifest_format(&manifest, &written);
        bool is_read = !manifest_parse(&reread, buffer_bytes(&written), &line_number);
        ASSERT(is_read == (next.sequence < INT64_MAX));
        manifest_format(&reread, &again);
        if (is_read) ASSERT_SAME(buffer_bytes(&written), buffer_bytes(&again));
    }
    manifest_free(&manifest);
    manifest_free(&reread);
    buffer_free(&written);
    buffer_free(&again);
}

FUZZ_TARGET(manifest, .size_max = 1024, .run = run_manifest);
