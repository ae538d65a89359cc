/* state.h: what the files of the mover share.
 *
 * Thread:    each group of fields says.
 * Invariant: whoever has the control's lock may take the mover's, but not the other way round. */
#pragma once

#include <pthread.h>

#include "server/migration/mover.h"
#include "server/migration/transit.h"
#include "server/persist/replay.h"

#define REASON_CANCELLED "it was cancelled"

/* The source's data: a snapshot of the slots, and their changes since. */
struct slot_export {
    struct extract *extract; /* The snapshot's task on the saver's thread. */
    struct bytes snapshot;
    struct buffer changes; /* Those that are being sent. */
    uint64_t earlier_size; /* Of the changes before them. */
};

struct slot_import {
    int fd; /* Takes the snapshot. -1 before and after. */
    struct buffer changes;
    struct replay replay; /* Setting its `has_failed` stops both the loading and the replay. */
};

struct mover {
    struct node *node;

    /* Under the lock. */
    pthread_mutex_t lock;
    pthread_cond_t has_news;
    bool is_woken, has_thread;
    struct chain letters, history;
    struct migration *requested, *current; /* Only the mover's thread changes `current`. */
    struct buffer fresh_changes;

    /* Any thread. */
    const char *_Atomic fault; /* The first thing that has spoilt the current transfer. */
    _Atomic bool has_stored;

    /* Changed with every shard in hand; the last two only while the mover's thread waits for that. */
    struct transit stored, entered;
    bool is_pausing;

    /* The mover's thread's. */
    struct transfer transfer;
    struct node_id peer;
    bool is_stage_safe; /* It is stored, or need not be. */
    bool has_moved;
    int64_t entered_us, paused_us, resumed_us, told_us;
    struct buffer reason; /* For giving up, where that is no constant. */
    struct slot_export export;
    struct slot_import import;
};

static inline struct bytes slot_set_bytes(const struct slot_set *set)
{
    return (struct bytes){(const char *)set, sizeof *set};
}

static inline bool slot_set_parse(struct bytes bytes, struct slot_set *set)
{
    return bytes.size == sizeof *set && memcpy(set, bytes.data, sizeof *set);
}

/* desk.c. Any thread may call the first two. */
struct mover_letter {
    struct link link;
    struct node_id sender;
    struct transfer_message message;
};

void mover_wake(struct mover *mover);
void mover_spoil(struct mover *mover, const char *reason);
/* Returns the letters that have come. A negative timeout is none. */
struct chain desk_wait(struct mover *mover, int64_t timeout_us);
/* Makes a migration the current one: a copy of `migration`, or without one the requested, if there is any. */
bool desk_open(struct mover *mover, const struct migration *migration);
void desk_update(struct mover *mover);
void desk_close(struct mover *mover, struct bytes reason);

/* mover.c */
void *mover_run(void *argument);
void mover_tell(struct mover *mover, struct bytes body);
PRINTF_LIKE(2) void mover_fail(struct mover *mover, const char *format, ...);

/* stages.c. Each of these waits for a node-wide job. */

/* Does nothing if the node may not enter the stage just now. */
void stage_enter(struct mover *mover, enum transfer_stage stage);
/* Has the keys of the slots deleted, unless they are served here. Returns whether all are gone. */
bool stage_sweep(struct mover *mover);
void stage_claim(struct mover *mover);
/* Lets the writes that wait go on. If the slots are sealed, they are then refused. */
void stage_end_pause(struct mover *mover);
/* For a node that is no longer a primary: drops the transfer, and leaves what is stored to its successor. */
void stage_abandon(struct mover *mover);
/* Returns what is stored. */
struct transit stage_recall(struct mover *mover);

/* export.c. The first two need every shard in hand. */
void export_begin(struct mover *mover);
void export_end(struct mover *mover);
/* Sends what the target has room for. Returns whether that was all there is so far. */
bool export_send(struct mover *mover);
void export_free(struct mover *mover);

/* import.c. The first needs every shard in hand. */
void import_begin(struct mover *mover);
void import_free(struct mover *mover);
/* Takes data that ends at the transfer's position. */
void import_take(struct mover *mover, struct bytes data);
/* Applies what has been taken, and returns whether that is all of it. */
bool import_apply(struct mover *mover);
