/* notes.h: a few named values that are no keys, but go with the data into the log, the snapshots and the replicas.
 *
 * In the stream a note is the argument of a PING, and in a snapshot an auxiliary field, so Redis and Valkey pass over
 * it.
 *
 * Thread: a change takes every shard and `lock`, so whoever has either may read. */
#pragma once

#include <pthread.h>

#include "net/chain.h"
#include "server/commands/call.h"
#include "server/types/table.h"

#define NOTE_TAG "slotd-note"

/* The name has no space. */
struct note {
    struct bytes name, value;
    struct link link;
};

struct notes {
    pthread_mutex_t lock;
    struct table table;
    struct chain in_order;
};

static inline struct note *note_at(struct link *link) { return CONTAINER_OF(link, struct note, link); }

struct notes *notes_create(void);

/* Empty if there is none. */
struct bytes notes_find(const struct notes *notes, struct bytes name);

/* Appends an auxiliary field for each note. */
void notes_dump(const struct notes *notes, struct buffer *fields);

static inline bool is_note_text(struct bytes text) { return bytes_start_with(text, BYTES(NOTE_TAG " ")); }

/* What a replay runs in place of a PING with such a text. */
const struct command *note_command(void);

/* The rest needs every shard. */

/* States the effect too. An empty value erases the note. */
void note_write(struct call *call, struct bytes name, struct bytes value);

/* These two are for data that is being loaded, and have no effects. A standalone server keeps no notes. */
void note_load(const struct call *call, struct bytes text);
void notes_clear(const struct call *call);
