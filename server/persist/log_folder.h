/* log_folder.h: the files of the log: starting one, rewriting it from memory, and leaving it.
 *
 * Thread:    the saver's. Any may read the sizes.
 * Invariant: whenever the process ends, the manifest on disk lists files that hold every acknowledged write. */
#pragma once

#include "server/persist/files.h"
#include "server/persist/manifest.h"

struct node;

struct log_folder {
    struct node *node;
    const _Atomic bool *is_cancelled;
    struct manifest manifest; /* As on disk; empty if there is none. */
    bool is_on;
    bool has_spare; /* The last part is an empty increment that the journal has not got to. */

    _Atomic int64_t closed_size; /* Of the files before the one that is being appended to. */
    _Atomic int64_t base_size;
};

struct path log_folder_path(const struct log_folder *folder, const char *name);
struct path log_folder_manifest_path(const struct log_folder *folder);

/* Reads the manifest, if there is one. Ends the process if it is damaged, or missing beside the files of a log. */
void log_folder_open(struct log_folder *folder);

int64_t log_folder_size(const struct log_folder *folder);

/* The rest return an errno, or 0. */

/* Goes on with a log that has just been loaded whole. */
int log_folder_resume(struct log_folder *folder);

/* Replaces the log by a snapshot and an empty increment, and turns it on if it was off. */
int log_folder_rewrite(struct log_folder *folder);

void log_folder_turn_off(struct log_folder *folder);

/* Moves a log that is off, and older than the snapshot file, out of the way. */
int log_folder_set_aside(struct log_folder *folder);
