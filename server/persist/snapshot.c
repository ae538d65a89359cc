#include "server/persist/snapshot.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "net/memory.h"
#include "server/node.h"
#include "server/persist/capture.h"
#include "server/persist/files.h"
#include "server/persist/notes.h"
#include "server/rdb/codec.h"
#include "server/scripts/scripts.h"
#include "server/shard/errand.h"

/* Handing the disk its work in steps keeps the last sync short, which the log's own syncs would queue behind. */
enum { WRITE_BACK_BYTES = 8 << 20 };

struct part {
    _Alignas(CACHE_LINE) struct errand errand;
    struct capture capture;
    struct buffer chunk;
    bool has_more, is_inside_record, is_unwanted;
};

struct progress {
    struct snapshot *snapshot;
    struct errand_line line;
    struct part *parts;
    struct buffer header;
    int error;
    int64_t written_back;
    /* The version at the file's start depends on what is found later, so both possible files are summed. */
    uint64_t checksums[2];
};

static void cut(struct call *call, void *context)
{
    struct progress *progress = context;
    struct snapshot *snapshot = progress->snapshot;
    struct node *node = call->node;

    rdb_write_aux(&progress->header, "redis-ver", BYTES(REDIS_VERSION));
    rdb_write_aux(&progress->header, "slotd-ver", BYTES(SLOTD_VERSION));
    rdb_write_aux(&progress->header, "ctime", I64_BYTES(call->now_unix_ms / 1000));
    if ((progress->error = snapshot->at_cut(snapshot, call, &progress->header))) return;
    if (!snapshot->only_slots) {
        if (node->cluster.notes) notes_dump(node->cluster.notes, &progress->header);
        functions_dump(&node->scripts->functions, &progress->header);
    }
    for (unsigned i = 0; i < node->map.shard_count; i++) {
        capture_begin(&progress->parts[i].capture, node->shards[i], snapshot->dialect);
        progress->parts[i].capture.only_slots = snapshot->only_slots;
        progress->parts[i].has_more = true;
    }
}

static void write_bytes(struct progress *progress, struct bytes bytes)
{
    struct snapshot *snapshot = progress->snapshot;

    if (!progress->error && *snapshot->is_cancelled) progress->error = ECANCELED;
    if (progress->error) return;
    snapshot->size += (int64_t)bytes.size;
    if (!file_write(snapshot->fd, &bytes)) progress->error = errno;
    if (snapshot->size - progress->written_back < WRITE_BACK_BYTES) return;
    sync_file_range(snapshot->fd, progress->written_back, 0, SYNC_FILE_RANGE_WRITE);
    progress->written_back = snapshot->size;
}

static void emit(struct progress *progress, struct buffer *chunk)
{
    for (size_t i = 0; i < COUNT_OF(progress->checksums); i++)
        progress->checksums[i] = rdb_checksum(progress->checksums[i], buffer_bytes(chunk));
    write_bytes(progress, buffer_bytes(chunk));
    chunk->size = 0;
}

static void fill_chunk(struct errand *errand, UNUSED struct call *call)
{
    struct part *part = CONTAINER_OF(errand, struct part, errand);

    part->capture.is_discarding = part->is_unwanted;
    part->has_more = capture_next(&part->capture, &part->chunk);
    part->is_inside_record = part->capture.is_inside_record;
}

static void keep(UNUSED struct errand *errand) {}

static void fetch_chunks(struct progress *progress, uint64_t shards)
{
    FOR_EACH_BIT(i, shards) {
        struct part *part = &progress->parts[i];
        part->is_unwanted = progress->error;
        part->errand = (struct errand){.run = fill_chunk, .done = keep};
        errand_submit(&progress->line, (unsigned)i, &part->errand);
    }
    errand_line_drain(&progress->line);
}

/* A shard is asked for a chunk only when its last one is written, so a slow disk slows the walk. */
static void write_keys(struct progress *progress, uint64_t shards)
{
    while (shards) {
        fetch_chunks(progress, shards);
        FOR_EACH_BIT(i, shards) {
            struct part *part = &progress->parts[i];
            for (emit(progress, &part->chunk); part->is_inside_record; emit(progress, &part->chunk))
                fetch_chunks(progress, 1ULL << i);
            if (part->has_more) continue;
            shards &= ~(1ULL << i);
            progress->snapshot->needs_newer_version |= part->capture.writer.needs_newer_version;
            buffer_free(&part->chunk);
            capture_free(&part->capture);
        }
    }
}

static void write_end(struct progress *progress)
{
    struct snapshot *snapshot = progress->snapshot;
    struct bytes magic = rdb_magic(snapshot->dialect, snapshot->needs_newer_version);

    buffer_append_char(&progress->header, (char)RDB_END);
    emit(progress, &progress->header);
    uint64_t checksum = htole64(progress->checksums[snapshot->needs_newer_version]);
    write_bytes(progress, BYTES_OF_OBJECT(checksum));
    if (!progress->error && pwrite(snapshot->fd, magic.data, magic.size, 0) < 0) progress->error = errno;
}

int snapshot_write(struct snapshot *snapshot, struct node *node)
{
    struct progress progress = {.snapshot = snapshot,
                                .parts = mem_zalloc_isolated(node->map.shard_count * sizeof(struct part))};

    errand_line_init(&progress.line, node);
    errand_run_node_wide(node, cut, &progress);
    if (!progress.error) {
        for (size_t i = 0; i < COUNT_OF(progress.checksums); i++)
            progress.checksums[i] = rdb_checksum(0, rdb_magic(snapshot->dialect, i));
        write_bytes(&progress, rdb_magic(snapshot->dialect, false));
        emit(&progress, &progress.header);
        write_keys(&progress, node_all_shards(node));
        write_end(&progress);
    }
    buffer_free(&progress.header);
    mem_free(progress.parts);
    return progress.error;
}

int snapshot_write_file(struct snapshot *snapshot, struct node *node, const char *path)
{
    if ((snapshot->fd = file_create(path)) < 0) return errno;

    int error = snapshot_write(snapshot, node);
    if (!error && fsync(snapshot->fd)) error = errno;
    close(snapshot->fd);
    if (error) unlink(path);
    return error;
}
