/* savepoint.h: makes a transaction or script all or nothing.
 *
 * While a savepoint is set, the gate notes what each key held before its first change: nothing, a copy of a small
 * value, or a large value that is followed from then on (types/undo.h). What others would hear of the changes is put
 * off. Releasing the savepoint tells them; rolling back to it restores the keys, and drops the effects and the news.
 * A snapshot needs no care: the gate has saved a key for it before the key is noted here.
 *
 * Savepoints do not nest. A script that fails inside an atomic transaction fails that too, so it needs none.
 *
 * Thread: whoever holds the shards that the unit touches. */
#pragma once

#include "server/commands/call.h"
#include "server/types/entry.h"
#include "server/types/undo.h"

#define ERR_IRREVERSIBLE \
    "ERR This command cannot be rolled back, so it is not allowed in an atomic transaction or script"

enum { SAVEPOINT_COUNTS = 3 };

struct savepoint {
    struct undo undo;
    struct former_key *keys;
    struct call *call;
    size_t reply_size, effects_size, effects_length;
    int effects_database;
    int64_t counts[SAVEPOINT_COUNTS];
};

static inline bool savepoint_is_set(void) { return UNLIKELY(undo_under_way); }

/* Whether all that a command does can be undone. */
bool savepoint_admits(const struct command *command);

void savepoint_set(struct savepoint *savepoint, struct call *call);
void savepoint_release(struct savepoint *savepoint);
/* Also drops what the call has replied meanwhile. */
void savepoint_roll_back(struct savepoint *savepoint);

typedef void key_news_fn(const struct call *call, struct bytes key);

/* Runs `tell` now or, if a savepoint is set, at its release. */
void savepoint_tell(const struct call *call, struct bytes key, key_news_fn *tell);

/* Work for others that the thread does in the midst of a long script is no part of it. */
static inline struct undo *savepoint_suspend(void)
{
    struct undo *suspended = undo_under_way;

    undo_under_way = NULL;
    return suspended;
}

static inline void savepoint_resume(struct undo *suspended) { undo_under_way = suspended; }

/* The rest needs a savepoint to be set. */

/* Why a script may not run this call, or NULL. Unlike a transaction, it can make any number of them, and each leaves
 * notes even where the data does not grow. */
const char *savepoint_refusal(const struct call *call);

/* For the gate: before an entry changes, and before a new one enters the keyspace. */
void savepoint_note_key(const struct call *call, struct entry *entry);
void savepoint_note_new_key(const struct call *call, struct entry *entry);
/* Before the bytes at `offset` of a long string change, or it grows. */
void savepoint_note_patch(const struct entry *entry, size_t offset, size_t size);
/* In place of entry_discard, for an entry that has been noted. */
void savepoint_discard(struct entry *entry);

/* Has `act` run at the release, on a copy of the call that has these words for arguments. */
void savepoint_put_off(const struct call *call, const struct bytes *words, int count, void act(const struct call *));
