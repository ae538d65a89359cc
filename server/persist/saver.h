/* saver.h: the thread that owns the data files. It loads them, and then takes one task at a time: a snapshot, a
 * rewrite of the log, the last save before the server stops. Between tasks it applies the settings and their rules.
 *
 * Thread: any may call these functions and read the atomic fields. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "net/chain.h"
#include "server/persist/log_folder.h"

/* Marks a snapshot that was taken while the log was on, and so is never newer than the log. */
#define DUMP_FIELD_LOGGED "slotd-log-seq"

struct client;
struct saver;

/* Allocated by whoever asks; `run` frees it. */
struct saver_task {
    struct link link;
    void (*run)(struct saver_task *task, struct saver *saver);
};

/* The snapshots or the rewrites, as INFO shows them. */
struct chore_record {
    _Atomic int waiting;             /* Asked for and not yet over. */
    _Atomic int64_t started_unix_ms; /* 0 unless one is under way. */
    _Atomic int64_t count, last_seconds, ended_unix_ms;
    _Atomic int error, failures_in_a_row;
};

enum load_source { FROM_NOTHING, FROM_DUMP, FROM_LOG };

struct saver {
    struct node *node;
    pthread_mutex_t lock;
    pthread_cond_t has_news;
    struct chain tasks;
    bool was_poked;
    _Atomic bool is_cancelled; /* The task under way gives up. */
    _Atomic bool may_exit;
    _Atomic bool is_log_on;

    struct log_folder log;
    struct chore_record dumps, rewrites;
    _Atomic int64_t saved_unix_s, saved_changes;

    struct {
        enum load_source source;
        int64_t total_bytes;
        _Atomic int64_t bytes_before_file, bytes_of_file;
        sem_t is_over;
    } loading;
};

/* Starts loading. Returns at once if that will take a while, and otherwise when the node is ready. */
void saver_start(struct node *node);

void saver_add_task(struct saver *saver, struct saver_task *task);

/* Has the saver look at the state of the log. */
void saver_poke(struct saver *saver);

/* After CONFIG SET. */
void saver_follow_settings(struct saver *saver);

/* For the saver's own thread. Both return an errno, or 0. `at_cut` may be NULL. */
int saver_dump(struct saver *saver, void (*at_cut)(void *context), void *context);
int saver_rewrite(struct saver *saver);

/* Changes since the last snapshot's cut. */
int64_t saver_unsaved_changes(const struct saver *saver);

static inline int64_t saver_loaded_bytes(const struct saver *saver)
{
    return saver->loading.bytes_before_file + saver->loading.bytes_of_file;
}

static inline bool chore_is_busy(const struct chore_record *record)
{
    return record->waiting || record->started_unix_ms;
}
