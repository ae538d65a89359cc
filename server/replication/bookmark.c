/* A clean stop notes where in the stream the log ends, so that a replica can go on from there without a snapshot. The
 * note is used once, and only if the data is exactly what the log held. */
#include <stdio.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/log.h"
#include "net/number.h"
#include "net/words.h"
#include "server/node.h"
#include "server/persist/journal.h"
#include "server/persist/saver.h"
#include "server/replication/state.h"

#define BOOKMARK_NAME "replication-offset"

enum { ID, OFFSET, DATABASE, LOG_SIZE, WORD_COUNT };

void replication_stop(struct replication *replication)
{
    struct timespec until = {.tv_sec = clock_unix_ms() / 1000 + 2};

    /* A script may keep a batch from ever ending. */
    replication->has_stopped_cleanly = !sem_timedwait(&replication->between_batches, &until);
}

void replication_leave_bookmark(struct replication *replication)
{
    const struct node *node = replication->node;
    struct replication_stream *stream = &replication->stream;
    struct buffer text = {0};

    pthread_mutex_lock(&stream->lock);
    if (replication->has_stopped_cleanly && stream->is_kept && node->saver->is_log_on && !node->journal->faults)
        buffer_printf(&text, "%s %ld %d %ld\n", stream->history.id, stream->backlog.end, replication->stream_database,
                      log_folder_size(&node->saver->log));
    pthread_mutex_unlock(&stream->lock);
    if (text.size && !file_replace(log_folder_path(&node->saver->log, BOOKMARK_NAME).text, buffer_bytes(&text)))
        log_line(LOG_NOTICE, "Cannot note the replication offset: %m");
    buffer_free(&text);
}

static bool parse(const struct node *node, const struct bytes *words, struct bookmark *bookmark)
{
    int64_t database, log_size;

    if (words[ID].size != REPLICATION_ID_SIZE || !bytes_to_i64(words[OFFSET], &bookmark->offset) ||
        !bytes_to_i64(words[DATABASE], &database) || !bytes_to_i64(words[LOG_SIZE], &log_size))
        return false;
    bytes_copy(bookmark->id, words[ID]);
    bookmark->database = (int)database;
    return bookmark->offset >= 0 && bookmark->offset <= OFFSET_MAX && database >= 0 &&
           database < node->database_count && node->saver->loading.source == FROM_LOG &&
           node->saver->loading.total_bytes == log_size;
}

void bookmark_read(struct replication *replication)
{
    const struct node *node = replication->node;
    struct path path = log_folder_path(&node->saver->log, BOOKMARK_NAME);
    struct arena arena = {0};
    struct bytes text, *words;
    int count;

    if (!file_map(path.text, &text)) return;
    replication->has_bookmark = !unlink(path.text) && directory_sync(node->settings->appenddirname) &&
                                split_words(text, &arena, &words, &count) && count == WORD_COUNT &&
                                parse(node, words, &replication->bookmark);
    arena_free(&arena);
    file_unmap(text);
}

/* A rewrite may mean that the log was off for a while, and so missed changes. */
bool bookmark_is_good(const struct replication *replication)
{
    const struct node *node = replication->node;

    return replication->has_bookmark && node->saver->is_log_on && !node->saver->rewrites.count &&
           !journal_progress(node->journal).written;
}
