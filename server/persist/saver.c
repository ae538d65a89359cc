#include "server/persist/saver.h"

#include <errno.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/log.h"
#include "net/memory.h"
#include "net/thread.h"
#include "server/admin/stats.h"
#include "server/node.h"
#include "server/persist/journal.h"
#include "server/persist/recovery.h"
#include "server/persist/save_rules.h"
#include "server/persist/snapshot.h"
#include "server/persist/syncer.h"
#include "server/replication/replication.h"
#include "server/shard/errand.h"
#include "server/shard/expiry.h"

enum {
    TICK_US = 1000 * 1000,
    PROGRESS_SECONDS = 2,
    RETRY_FIRST_MS = 250,
    RETRY_DOUBLINGS_MAX = 7,
    QUICK_LOAD_BYTES = 1 << 20, /* Clients are better off waiting for this much than being told LOADING. */
};

static int64_t change_count(const struct node *node) { return stats_total(node, STAT_CHANGES); }

int64_t saver_unsaved_changes(const struct saver *saver) { return change_count(saver->node) - saver->saved_changes; }

static int end_chore(struct chore_record *record, const char *what, int error)
{
    int64_t now_unix_ms = clock_unix_ms(), took_ms = now_unix_ms - record->started_unix_ms;

    if (error)
        log_line(error == ECANCELED ? LOG_NOTICE : LOG_WARNING, "%s failed: %s", what, strerror(error));
    else
        log_line(LOG_NOTICE, "%s took %.3f seconds", what, (double)took_ms / 1000);
    if (error != ECANCELED) {
        record->count += !error;
        record->failures_in_a_row = error ? record->failures_in_a_row + 1 : 0;
        record->error = error;
        record->last_seconds = took_ms / 1000;
        record->ended_unix_ms = now_unix_ms;
    }
    record->started_unix_ms = 0;
    return error;
}

/* With the log on, a snapshot that fails puts no write at risk. */
static void review_bar(struct saver *saver)
{
    const struct settings *settings = saver->node->settings;

    node_set_bar(saver->node, BAR_SNAPSHOT_FAILED,
                 saver->dumps.error && !saver->is_log_on && settings->stop_writes_on_bgsave_error &&
                     save_rules_exist(settings));
}

struct dump {
    struct snapshot snapshot;
    const struct saver *saver;
    int64_t changes;
    void (*at_cut)(void *context);
    void *context;
};

static int cut_dump(struct snapshot *snapshot, struct call *call, struct buffer *fields)
{
    struct dump *dump = CONTAINER_OF(snapshot, struct dump, snapshot);
    const struct manifest *manifest = &dump->saver->log.manifest;

    if (dump->saver->log.is_on)
        rdb_write_aux(fields, DUMP_FIELD_LOGGED, I64_BYTES(manifest->parts[manifest->count - 1].sequence));
    dump->changes = change_count(call->node);
    if (dump->at_cut) dump->at_cut(dump->context);
    return 0;
}

static struct path dump_name(const struct settings *settings)
{
    struct buffer text = {0};

    setting_read_text(&settings->dbfilename, &text);
    struct path name = path_of("%.*s", (int)text.size, text.data);
    buffer_free(&text);
    return name;
}

int saver_dump(struct saver *saver, void (*at_cut)(void *context), void *context)
{
    const struct settings *settings = saver->node->settings;
    struct path name = dump_name(settings), temporary = path_of_draft(name.text);
    struct dump dump = {
        .snapshot = {.dialect = (enum rdb_dialect)settings->rdb_dialect,
                     .at_cut = cut_dump,
                     .is_cancelled = &saver->is_cancelled},
        .saver = saver,
        .at_cut = at_cut,
        .context = context,
    };

    saver->dumps.started_unix_ms = clock_unix_ms();
    int error = file_claim(name.text) ? snapshot_write_file(&dump.snapshot, saver->node, temporary.text) : errno;
    if (!error && !file_rename(temporary.text, name.text)) {
        error = errno;
        unlink(temporary.text);
    }
    if (!error && !saver->log.is_on && saver->log.manifest.count) error = log_folder_set_aside(&saver->log);
    if (!error) {
        saver->saved_changes = dump.changes;
        saver->saved_unix_s = clock_unix_ms() / 1000;
    }
    end_chore(&saver->dumps, "Saving a snapshot", error);
    review_bar(saver);
    return error;
}

int saver_rewrite(struct saver *saver)
{
    saver->rewrites.started_unix_ms = clock_unix_ms();
    int error = log_folder_rewrite(&saver->log);
    if (saver->log.is_on && !saver->node->settings->appendonly) log_folder_turn_off(&saver->log);
    saver->is_log_on = saver->log.is_on;
    replication_note_sync(saver->node->replication);
    return end_chore(&saver->rewrites, "Rewriting the log", error);
}

/* After failures, what the rules ask for is tried at growing intervals. */
static bool may_try(const struct chore_record *record)
{
    int failures = record->failures_in_a_row;
    return !failures || clock_unix_ms() - record->ended_unix_ms >= RETRY_FIRST_MS
                                                                       << MIN(failures - 1, RETRY_DOUBLINGS_MAX);
}

static bool needs_rewrite(const struct saver *saver)
{
    const struct settings *settings = saver->node->settings;
    const struct journal *journal = saver->node->journal;
    int64_t size = log_folder_size(&saver->log), percentage = settings->auto_aof_rewrite_percentage;

    if (!saver->log.is_on) return settings->appendonly;
    if (journal->faults & JOURNAL_SYNC_FAILED) return true;
    /* Waiting brings no room to a file that is as large as one may be. */
    if (journal->space_error == EFBIG && journal->file_size) return true;
    return percentage && size > settings->auto_aof_rewrite_min_size &&
           size * 100 / MAX(saver->log.base_size, 1) - 100 >= percentage;
}

static bool needs_dump(const struct saver *saver)
{
    int64_t seconds = clock_unix_ms() / 1000 - saver->saved_unix_s;
    return save_rules_ask(saver->node->settings, seconds, saver_unsaved_changes(saver)) ||
           (saver->dumps.error && save_rules_exist(saver->node->settings));
}

static void follow_rules(struct saver *saver)
{
    if (saver->log.is_on && !saver->node->settings->appendonly) {
        log_folder_turn_off(&saver->log);
        saver->is_log_on = false;
        log_line(LOG_NOTICE, "The log is off");
    }
    review_bar(saver);
    if (needs_rewrite(saver) && may_try(&saver->rewrites)) saver_rewrite(saver);
    if (!saver->is_cancelled && needs_dump(saver) && may_try(&saver->dumps)) saver_dump(saver, NULL, NULL);
}

/* NULL if it is only time to look at the rules. */
static struct saver_task *await_task(struct saver *saver)
{
    mem_settle();
    pthread_mutex_lock(&saver->lock);
    if (!saver->tasks.first && !saver->was_poked)
        condition_wait_until(&saver->has_news, &saver->lock, clock_steady_us() + TICK_US);
    struct link *link = saver->tasks.first;
    if (link) chain_remove(&saver->tasks, link);
    saver->was_poked = false;
    pthread_mutex_unlock(&saver->lock);
    return link ? CONTAINER_OF(link, struct saver_task, link) : NULL;
}

static void open_for_clients(struct call *call, UNUSED void *context)
{
    struct node *node = call->node;

    stats_reset(node);
    node->saver->saved_changes = change_count(node);
    node->is_loading = false;
    expiry_review(call);
}

static void *log_progress(void *argument)
{
    const struct saver *saver = argument;

    while (sleep(PROGRESS_SECONDS), saver->node->is_loading)
        log_line(LOG_NOTICE, "Loaded %ld of %ld bytes", saver_loaded_bytes(saver), saver->loading.total_bytes);
    return NULL;
}

static void *run(void *argument)
{
    struct saver *saver = argument;

    recovery_run(saver);
    saver->is_log_on = saver->log.is_on;
    errand_run_node_wide(saver->node, open_for_clients, NULL);
    node_log_ready(saver->node);
    sem_post(&saver->loading.is_over);
    while (!saver->may_exit) {
        struct saver_task *task = await_task(saver);
        if (task) task->run(task, saver);
        if (!saver->is_cancelled && !saver->may_exit) follow_rules(saver);
    }
    return NULL;
}

void saver_start(struct node *node)
{
    struct saver *saver = node->saver = mem_zalloc(sizeof *saver);

    saver->node = node;
    saver->log = (struct log_folder){.node = node, .is_cancelled = &saver->is_cancelled};
    saver->saved_unix_s = clock_unix_ms() / 1000;
    saver->dumps.last_seconds = saver->rewrites.last_seconds = -1;
    pthread_mutex_init(&saver->lock, NULL);
    pthread_cond_init(&saver->has_news, NULL);
    sem_init(&saver->loading.is_over, 0, 0);
    recovery_plan(saver);

    node->is_loading = node->is_passive = true;
    syncer_start(node->journal);
    thread_start("saver", run, saver);
    if (saver->loading.total_bytes >= QUICK_LOAD_BYTES)
        thread_start("progress", log_progress, saver);
    else
        semaphore_take(&saver->loading.is_over);
}

void saver_add_task(struct saver *saver, struct saver_task *task)
{
    pthread_mutex_lock(&saver->lock);
    chain_append(&saver->tasks, &task->link);
    pthread_cond_signal(&saver->has_news);
    pthread_mutex_unlock(&saver->lock);
}

void saver_poke(struct saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    saver->was_poked = true;
    pthread_cond_signal(&saver->has_news);
    pthread_mutex_unlock(&saver->lock);
}

void saver_follow_settings(struct saver *saver)
{
    journal_review(saver->node->journal);
    review_bar(saver);
    saver_poke(saver);
}
