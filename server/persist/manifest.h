/* manifest.h: the list of files that make up the log, in Redis's format: at most one base, then the increments.
 *
 * Thread: whoever owns the manifest. Zeroed, it is empty. */
#pragma once

#include <limits.h>

#include "net/buffer.h"

struct log_part {
    char name[NAME_MAX + 1];
    int64_t sequence;
    bool is_base;
};

struct manifest {
    struct log_part *parts;
    size_t count;
};

/* Returns what is wrong with the line `*line_number`, or NULL. */
const char *manifest_parse(struct manifest *manifest, struct bytes text, int *line_number);
void manifest_format(const struct manifest *manifest, struct buffer *text);

/* A base goes first, wherever it is added. */
void manifest_add(struct manifest *manifest, const struct log_part *part);

/* A part named after `stem` that follows the manifest's last one of its kind. */
struct log_part manifest_next(const struct manifest *manifest, const char *stem, bool is_base);

bool manifest_lists(const struct manifest *manifest, const char *name);

/* Whether Redis or slotd would give this name to a part of the log named after `stem`. */
bool is_part_name(const char *name, const char *stem);

void manifest_free(struct manifest *manifest);
