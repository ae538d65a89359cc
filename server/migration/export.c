/* The source's data. The saver writes a snapshot of the slots to a file, so a slow target holds nothing up; from its
 * cut on, the journal passes on the changes. */
#include <errno.h>
#include <unistd.h>

#include "net/memory.h"
#include "server/migration/state.h"
#include "server/node.h"
#include "server/persist/journal.h"
#include "server/persist/saver.h"
#include "server/persist/snapshot.h"
#include "server/shard/spool.h"

/* The bus carries heartbeats too, and they queue behind what is on its way. */
enum { PART_BYTES = 128 * 1024, WINDOW_BYTES = 4 * PART_BYTES };

/* Shared by the saver and the mover, until both are done with it. */
struct extract {
    struct saver_task task;
    struct snapshot snapshot;
    struct slot_set slots;
    struct mover *mover;
    bool is_unwanted; /* Changes with every shard in hand. */
    int error;
    _Atomic bool is_written;
    _Atomic int owners;
};

static void release(struct extract *extract)
{
    if (--extract->owners) return;
    if (extract->snapshot.fd >= 0) close(extract->snapshot.fd);
    mem_free(extract);
}

static bool is_in_slots(struct request request, const struct slot_set *slots)
{
    struct key_range keys = key_spec_range(&request.command->keys, request.argv, request.argc);
    return keys.first <= keys.last && slot_set_has(slots, key_slot(request.argv[keys.first]));
}

/* For whoever writes the journal. MULTI and EXEC are left out, since nobody sees the target's keys meanwhile. */
static void take_changes(void *context, struct bytes commands)
{
    struct extract *extract = context;
    struct mover *mover = extract->mover;
    size_t limit = (size_t)mover->node->settings->output_limits[CLIENT_REPLICA].hard_bytes;
    struct arena arena = {0};

    pthread_mutex_lock(&mover->lock);
    while (commands.size) {
        const char *start = commands.data;

        if (!is_in_slots(effects_take(&commands, &arena), &extract->slots)) continue;
        if (limit && mover->fresh_changes.size > limit)
            mover_spoil(mover, "the changes have outgrown a replica's client-output-buffer-limit");
        else
            spool_append(&mover->fresh_changes, (struct bytes){start, (size_t)(commands.data - start)});
    }
    pthread_mutex_unlock(&mover->lock);
    arena_free(&arena);
}

static int at_cut(struct snapshot *snapshot, struct call *call, UNUSED struct buffer *fields)
{
    struct extract *extract = CONTAINER_OF(snapshot, struct extract, snapshot);

    if (extract->is_unwanted) return ECANCELED;
    return journal_listen(call->node->journal, take_changes, extract) ? 0 : EIO;
}

static void write_snapshot(struct saver_task *task, struct saver *saver)
{
    struct extract *extract = CONTAINER_OF(task, struct extract, task);

    extract->snapshot.fd = file_create_unnamed();
    extract->error = extract->snapshot.fd < 0 ? errno : snapshot_write(&extract->snapshot, saver->node);
    extract->is_written = true;
    mover_wake(extract->mover);
    release(extract);
}

void export_begin(struct mover *mover)
{
    struct extract *extract = mover->export.extract = mem_alloc(sizeof *extract);
    struct saver *saver = mover->node->saver;

    *extract = (struct extract){
        .task.run = write_snapshot,
        .snapshot = {.at_cut = at_cut, .is_cancelled = &saver->is_cancelled, .only_slots = &extract->slots},
        .slots = mover->entered.slots,
        .mover = mover,
        .owners = 2,
    };
    saver_add_task(saver, &extract->task);
}

void export_end(struct mover *mover)
{
    struct slot_export *export = &mover->export;

    if (!export->extract) return;
    export->extract->is_unwanted = true;
    journal_listen(mover->node->journal, NULL, NULL);
    spool_free(&mover->fresh_changes);
}

void export_free(struct mover *mover)
{
    struct slot_export *export = &mover->export;

    if (export->snapshot.data) file_unmap(export->snapshot);
    if (export->extract) release(export->extract);
    spool_free(&export->changes);
    *export = (struct slot_export){0};
}

static bool has_snapshot(struct mover *mover)
{
    struct slot_export *export = &mover->export;
    const struct extract *extract = export->extract;

    if (export->snapshot.data) return true;
    if (!extract || !extract->is_written) return false;

    int error = extract->error || file_map_open(extract->snapshot.fd, &export->snapshot) ? extract->error : errno;
    if (error) mover_fail(mover, "the source cannot write a snapshot: %s", strerror(error));
    mover->transfer.snapshot_size = export->snapshot.size;
    return !error;
}

/* Empty only if all has been sent. */
static struct bytes next_data(struct mover *mover)
{
    struct slot_export *export = &mover->export;
    uint64_t position = mover->transfer.position;

    if (position < export->snapshot.size) return bytes_slice(export->snapshot, position, export->snapshot.size);
    if (position == export->snapshot.size + export->earlier_size + export->changes.size) {
        export->earlier_size += export->changes.size;
        export->changes.size = 0;
        pthread_mutex_lock(&mover->lock);
        SWAP(export->changes, mover->fresh_changes);
        pthread_mutex_unlock(&mover->lock);
    }
    return bytes_slice(buffer_bytes(&export->changes), position - export->snapshot.size - export->earlier_size,
                       export->changes.size);
}

bool export_send(struct mover *mover)
{
    struct transfer *transfer = &mover->transfer;

    if (!has_snapshot(mover)) return false;
    for (struct bytes data; (data = next_data(mover)).size;) {
        if (transfer->position - transfer->peer_position >= WINDOW_BYTES) return false;
        data.size = MIN(data.size, PART_BYTES);
        mover_tell(mover, data);
        transfer->position += data.size;
    }
    return true;
}
