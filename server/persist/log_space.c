#include "server/persist/log_space.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "net/log.h"
#include "server/persist/journal.h"
#include "server/worker.h"

enum {
    SHARE_BYTES = 64 << 10,
    MARGIN_BYTES = 256 << 10, /* For what cannot be refused: expiry, and the rest of a script that has written. */
    STRIDE_MAX_BYTES = 16 << 20,
};

/* A file system that cannot reserve space is taken at its word; a write that then fails is the journal's to mend. */
static int reserve(struct journal *journal, int64_t size)
{
    int64_t from = journal->reserved_size;

    if (TEMP_FAILURE_RETRY(fallocate(journal->fd, FALLOC_FL_KEEP_SIZE, from, size - from)) && errno != EOPNOTSUPP)
        return errno;
    journal->reserved_size = size;
    return 0;
}

static int make_room(struct journal *journal, int64_t size)
{
    struct rlimit limit;

    getrlimit(RLIMIT_FSIZE, &limit);
    if ((rlim_t)size > limit.rlim_cur) return EFBIG;
    if (size <= journal->reserved_size) return 0;
    return reserve(journal, size + MIN(size, STRIDE_MAX_BYTES)) ? reserve(journal, size) : 0;
}

int log_space_draw(struct journal *journal, struct effects *effects, size_t size)
{
    int64_t share = (int64_t)(effects->commands.size + size) + SHARE_BYTES - effects->room;

    if (journal->fd == NO_FILE) {
        effects->room = INT64_MAX / 2;
        return 0;
    }
    pthread_mutex_lock(&journal->space_lock);
    int error = make_room(journal, journal->promised_size + share + MARGIN_BYTES);
    if (!error) {
        journal->promised_size += share;
        effects->room += share;
    }
    if (error && !journal->space_error)
        log_line(LOG_WARNING, "No room for the log: %s. Writes are refused until there is", strerror(error));
    if (!error && journal->space_error) log_line(LOG_WARNING, "There is room for the log again");
    journal->space_error = error;
    pthread_mutex_unlock(&journal->space_lock);
    return error;
}

void log_space_reset(struct journal *journal)
{
    journal->promised_size = journal->reserved_size = journal->file_size;
    journal->space_error = 0;
    for (unsigned i = 0; i < journal->node->worker_count; i++) journal->node->workers[i]->effects.room = 0;
}
