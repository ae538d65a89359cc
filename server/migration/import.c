/* The target's data. The snapshot goes to a file and is loaded once it is whole; then the changes are replayed. Both
 * have effects, so the log and the replicas follow. */
#include <errno.h>
#include <unistd.h>

#include "server/migration/state.h"
#include "server/node.h"
#include "server/persist/files.h"
#include "server/persist/journal.h"
#include "server/persist/rdb_load.h"
#include "server/shard/eviction.h"
#include "server/shard/spool.h"

void import_begin(struct mover *mover) { replay_init(&mover->import.replay, mover->node, 0); }

void import_free(struct mover *mover)
{
    struct slot_import *import = &mover->import;

    if (import->fd >= 0) close(import->fd);
    import->fd = -1;
    spool_free(&import->changes);
    buffer_free(&import->replay.problem);
}

void import_take(struct mover *mover, struct bytes data)
{
    struct slot_import *import = &mover->import;

    if (!data.size || mover->fault) return;
    /* No message has parts of both. */
    if (mover->transfer.position > mover->transfer.snapshot_size) {
        spool_append(&import->changes, data);
        return;
    }
    if (import->fd < 0) import->fd = file_create_unnamed();
    if (import->fd < 0 || !file_write(import->fd, &data))
        mover_fail(mover, "the target cannot store the snapshot: %s", strerror(errno));
}

static void load_snapshot(struct mover *mover)
{
    struct slot_import *import = &mover->import;
    struct buffer problem = {0};
    struct bytes file;

    if (file_map_open(import->fd, &file)) {
        rdb_import(mover->node, file, &import->replay.has_failed, &problem);
        file_unmap(file);
    } else {
        buffer_printf(&problem, "%s", strerror(errno));
    }
    if (problem.size) mover_fail(mover, "the target cannot load the snapshot: %.*s", (int)problem.size, problem.data);
    buffer_free(&problem);
    close(import->fd);
    import->fd = -1;
    /* Now, rather than while the source's writes are paused. */
    journal_sync(mover->node->journal);
}

static void replay_changes(struct mover *mover)
{
    struct replay *replay = &mover->import.replay;
    struct buffer *changes = &mover->import.changes;
    size_t size = replay_feed(replay, buffer_bytes(changes), SIZE_MAX);

    if (!replay_finish(replay))
        mover_fail(mover, "the target cannot apply a change: %.*s", (int)replay->problem.size,
                   buffer_bytes(&replay->problem).data);
    buffer_drop_front(changes, size);
    if (eviction_is_outrun(mover->node)) mover_spoil(mover, "the target is over maxmemory");
}

bool import_apply(struct mover *mover)
{
    const struct transfer *transfer = &mover->transfer;

    if (mover->fault || !transfer->snapshot_size || transfer->position < transfer->snapshot_size) return false;
    if (mover->import.fd >= 0) load_snapshot(mover);
    if (!mover->fault) replay_changes(mover);
    return !mover->import.changes.size;
}
