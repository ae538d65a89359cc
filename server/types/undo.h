/* undo.h: how a container takes part in a rollback (shard/savepoint.h).
 *
 * A value that is too large to copy is followed instead. Each function that changes a container asks undo_handle
 * whether this one is, and if so first records a step that reverses the change. A rollback runs the steps newest first,
 * so each finds the value as its change left it. What a step will need is not freed until the commit.
 *
 * Values that a command builds on the side are not followed, and neither are those that the unit itself has created.
 *
 * Thread: each has at most one undo under way. Steps run with none, so they may call what would record more. */
#pragma once

#include "net/arena.h"
#include "server/types/table.h"

struct undo {
    struct arena arena;
    struct undo_step *rollback_steps;                   /* Newest first. */
    struct undo_step *commit_steps, **commit_steps_end; /* Oldest first. */
    struct table followed;                              /* By the address of the handle. */
    const struct settings *settings;
    size_t size; /* About how much memory it keeps: notes, copies, and parts that were removed. */
    _Alignas(8) char first_block[1024]; /* A short transaction allocates nothing. */
};

extern _Thread_local struct undo *undo_under_way;

void undo_begin(struct undo *undo, const struct settings *settings);
/* Each runs its steps, and ends the undo. No value may be followed any more at a rollback. */
void undo_commit(struct undo *undo);
void undo_roll_back(struct undo *undo);

/* An entry's handle moves with the entry, so steps get a handle that stays: undo_follow returns it, and undo_let_go
 * fills it, when the value leaves the keyspace. That returns false, as undo_relocate does nothing, for a value that is
 * not followed. */
void *undo_follow(const void *object);
void undo_relocate(const void *object, const void *new_object);
bool undo_let_go(const void *object);

void *undo_find_handle(const void *object);

/* The handle for the steps of a value that is followed, or NULL. */
static inline void *undo_handle(const void *object)
{
    return UNLIKELY(undo_under_way) ? undo_find_handle(object) : NULL;
}

/* The rest needs an undo under way. */

typedef void undo_fn(void *target, const void *note);

/* These keep a copy of the note for the step. */
void undo_on_rollback(undo_fn *step, void *target, const void *note, size_t note_size);
void undo_on_commit(undo_fn *step, void *target, const void *note, size_t note_size);

#define ON_ROLLBACK(step, target, ...) undo_on_rollback(step, target, &(__VA_ARGS__), sizeof(__VA_ARGS__))

/* A rollback puts these bytes back as they are now. */
void undo_save(void *address, size_t size);

/* A step that frees its target. */
void undo_free(void *target, const void *note);

/* For a part that has left its value, and that a rollback puts back. */
void undo_free_on_commit(void *part);

static inline void undo_count(size_t size) { undo_under_way->size += size; }

/* Room and a copy, which last until the steps have run. */
void *undo_alloc(size_t size);
struct bytes undo_keep(struct bytes bytes);
