/* journal.h: the node's one stream of changes, and the mail that waits for them to be safe.
 *
 * A worker appends its effects before it lets go of a shard, which fixes their order, and queues its mail behind
 * them. Once a turn, whoever finds nobody writing writes for all, and then posts the mail. Mail that tells of a write
 * may have to wait longer, until the write is committed: synced under `appendfsync always`, and known to replicas.
 * A position counts the bytes appended since the server started. An offset is a place in the replicas' stream, which
 * has more in it than changes.
 *
 * Thread:    any, through these functions, which take the lock themselves.
 * Invariant: synced <= written <= appended. */
#pragma once

#include <pthread.h>

#include "net/chain.h"
#include "server/mail.h"
#include "server/shard/effects.h"
#include "slots/slot_set.h"

#define NO_FILE (-1)
#define NO_REPLICA_AWAITED INT64_MAX

enum journal_fault {
    JOURNAL_WRITE_FAILED = 1 << 0, /* Changes have been made that the file lacks, so all mail waits... */
    JOURNAL_ISOLATED = 1 << 1,     /* ...until their keys are known, and reads of other keys can go on. */
    JOURNAL_SYNC_FAILED = 1 << 2,  /* The kernel may have dropped any part of the file. Only a rewrite mends that. */
};

/* The mail of finished batches. */
struct outbox {
    struct mail_list after_write, after_commit;
};

/* What one write takes. */
struct journal_round {
    struct buffer commands;
    size_t written_size;
    int64_t end_offset;
    struct outbox mail;
};

struct journal {
    /* These seldom change, and are read without the lock. */
    struct node *node;
    _Atomic unsigned faults;
    _Atomic int error;
    _Atomic bool holds_writes;                              /* Whether committing takes more than writing. */
    _Atomic int fd;                                         /* Changes with every shard in hand. */
    bool is_tapped;                                         /* Likewise. Whether replication gets what is written. */
    void (*listener)(void *context, struct bytes commands); /* Likewise. */
    void *listener_context;
    struct slot_set unwritten_slots; /* While isolated. */

    _Alignas(CACHE_LINE) _Atomic bool has_backlog;
    pthread_mutex_t lock;
    pthread_cond_t needs_syncer, has_advanced;
    struct journal_round pending, under_way;
    bool is_writing;
    int database; /* Selected at the end of the stream, or -1. */
    struct chain holds;
    int64_t appended, written, synced;
    int64_t streamed, replicated; /* Offsets: of `written`, and of what the awaited replicas have. */
    int64_t wanted_synced;        /* Somebody waits for this position, whatever `appendfsync` says. */
    int64_t doubtful_until;       /* What a failed sync may have lost. */
    int retired_fd;               /* The file before this one, until the syncer has closed it. */
    _Atomic int64_t file_size;

    /* See log_space.h. */
    _Alignas(CACHE_LINE) pthread_mutex_t space_lock;
    int64_t promised_size, reserved_size;
    _Atomic int space_error;
};

struct journal *journal_create(struct node *node);

/* For whoever holds a shard: takes the finished units and the mail. Returns whether journal_write is owed. */
bool journal_append(struct journal *journal, struct effects *effects, struct outbox *outbox);

/* Writes what is pending, unless another thread is at it. Returns whether it is owed again. */
bool journal_write(struct journal *journal);

/* Must precede each switch, with no shard in hand: it waits for the disk. */
void journal_await_retired(struct journal *journal);

/* These two need every shard in hand. The first makes the stream go on in `fd`, which has `size` bytes, or in no
 * file; the file before is synced and closed in the background. It fails if that one cannot be completed. */
bool journal_switch(struct journal *journal, int fd, int64_t size, int64_t *position);
void journal_isolate(struct journal *journal);

/* While isolated, for whoever holds a shard: whether the file may lack a change to one of the request's keys. */
bool journal_lacks_keys(const struct journal *journal, const struct request *request);

/* These two need every shard in hand too, and first write what is pending; they return false if that fails. After the
 * first, changes go to the replicas' stream, which is at `offset`, and name their database anew. The second ends that,
 * gives the database that is selected, and closes the clients whose replies still wait for replicas. */
bool journal_tap(struct journal *journal, int64_t offset);
bool journal_untap(struct journal *journal, int *database);
/* Only closes those clients. */
void journal_disown_unreplicated(struct journal *journal);

/* As journal_tap, for a listener, which whoever writes calls with whole units. NULL ends that, whatever is returned. */
bool journal_listen(struct journal *journal, void (*listener)(void *context, struct bytes commands), void *context);

/* Takes an offset, a negative one to hold all writes, or NO_REPLICA_AWAITED. */
void journal_note_replicated(struct journal *journal, int64_t offset);

struct journal_progress {
    int64_t written, synced, streamed;
};

struct journal_progress journal_progress(struct journal *journal);

/* Has what is written synced soon, whatever `appendfsync` says. */
void journal_ask_sync(struct journal *journal);

/* Follows a change of `appendfsync`. */
void journal_review(struct journal *journal);

/* Returns once all that has been appended is synced, or false if there is a fault. */
bool journal_sync(struct journal *journal);

/* A new base holds all changes up to `position`, and is on disk. */
void journal_note_base(struct journal *journal, int64_t position);

/* The next two are for syncer.c, which holds the lock. */
void journal_commit(struct journal *journal);
void journal_retry(struct journal *journal);
