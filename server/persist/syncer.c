#include "server/persist/syncer.h"

#include <errno.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/log.h"
#include "net/memory.h"
#include "net/thread.h"
#include "server/admin/spikes.h"
#include "server/node.h"
#include "server/persist/journal.h"
#include "server/persist/saver.h"
#include "server/replication/replication.h"
#include "server/shard/errand.h"

enum { SYNC_EVERY_US = 1000 * 1000, RETRY_EVERY_US = 100 * 1000 };

static void isolate(struct call *call, UNUSED void *context) { journal_isolate(call->node->journal); }

/* A second sync would report success without saving what the first one lost, so there is none. */
static void note_sync_failure(struct journal *journal, int error, int64_t doubtful_until)
{
    if (journal->fd == NO_FILE) return; /* The log has been turned off meanwhile. */
    log_line(LOG_WARNING, "Cannot sync the log: %s. Writes are refused until it has been rewritten", strerror(error));
    journal->error = error;
    journal->doubtful_until = MAX(journal->doubtful_until, doubtful_until);
    journal->faults |= JOURNAL_SYNC_FAILED;
    saver_poke(journal->node->saver);
}

/* Lets go of the lock meanwhile. Only this thread closes the journal's files, so `fd` stays open. */
static int sync_file(struct journal *journal, int fd)
{
    pthread_mutex_unlock(&journal->lock);
    int64_t start_us = clock_steady_us();
    int error = fdatasync(fd) ? errno : 0;
    spike_note(journal->node, SPIKE_LOG_SYNC, clock_steady_us() - start_us);
    pthread_mutex_lock(&journal->lock);
    return error;
}

static void sync_current(struct journal *journal)
{
    int64_t position = journal->written;
    int error = sync_file(journal, journal->fd);

    if (error)
        note_sync_failure(journal, error, position);
    else
        journal->synced = MAX(journal->synced, position);
}

static void close_retired(struct journal *journal)
{
    int fd = journal->retired_fd, error = sync_file(journal, fd);

    if (error) note_sync_failure(journal, error, 0);
    pthread_mutex_unlock(&journal->lock);
    /* Cutting a file to its own size gives back the space that was reserved behind it. */
    if (ftruncate(fd, lseek(fd, 0, SEEK_END))) log_line(LOG_VERBOSE, "Cannot release the log's spare space: %m");
    close(fd);
    pthread_mutex_lock(&journal->lock);
    journal->retired_fd = NO_FILE;
}

static void mend_write_failure(struct journal *journal)
{
    if (!(journal->faults & JOURNAL_ISOLATED)) {
        pthread_mutex_unlock(&journal->lock);
        errand_run_node_wide(journal->node, isolate, NULL);
        pthread_mutex_lock(&journal->lock);
    }
    journal_retry(journal);
}

static int64_t next_step_us(const struct journal *journal, int64_t last_step_us)
{
    int64_t policy = journal->node->settings->appendfsync;

    if (journal->retired_fd != NO_FILE) return 0;
    if (journal->faults & JOURNAL_WRITE_FAILED)
        return journal->faults & JOURNAL_ISOLATED ? last_step_us + RETRY_EVERY_US : 0;
    if (journal->faults || journal->fd == NO_FILE || journal->synced == journal->written) return NEVER_US;
    if (policy == APPENDFSYNC_ALWAYS || journal->synced < journal->wanted_synced) return 0;
    return policy == APPENDFSYNC_EVERYSEC ? last_step_us + SYNC_EVERY_US : NEVER_US;
}

static void *run(void *argument)
{
    struct journal *journal = argument;

    pthread_mutex_lock(&journal->lock);
    for (int64_t last_step_us = 0;;) {
        int64_t due_us = next_step_us(journal, last_step_us), now_us = clock_steady_us();
        if (due_us > now_us) {
            mem_settle();
            condition_wait_until(&journal->needs_syncer, &journal->lock, due_us);
            continue;
        }
        last_step_us = now_us;
        if (journal->retired_fd != NO_FILE)
            close_retired(journal);
        else if (journal->faults)
            mend_write_failure(journal);
        else
            sync_current(journal);
        journal_commit(journal);
        replication_note_sync(journal->node->replication);
    }
    return NULL;
}

void syncer_start(struct journal *journal) { thread_start("syncer", run, journal); }
