/* files.h: what the server asks of the file system. Paths are relative to its directory, and a failure
 * returns false or -1 with errno set.
 *
 * Thread: any. */
#pragma once

#include <limits.h>

#include "net/buffer.h"

struct path {
    char text[PATH_MAX];
};

PRINTF_LIKE(1) struct path path_of(const char *format, ...);

/* Where the next version of a file is written: beside it, as "temp-" and its name. */
struct path path_of_draft(const char *path);

/* Creates or empties a file that only its owner may read. */
int file_create(const char *path);

/* Creates such a file, or empties the one that is there, whose name is then never missing. */
int file_overwrite(const char *path);

/* A file to write and read back, which goes when it is closed. */
int file_create_unnamed(void);

/* Takes what has been written off the front of `bytes`, also when it fails. */
bool file_write(int fd, struct bytes *bytes);

/* Makes the names in a directory durable. */
bool directory_sync(const char *path);

/* Gives a file that has been synced its final name in the same directory, durably. */
bool file_rename(const char *from, const char *to);

/* Replaces a small file in one step, by way of its draft. */
bool file_replace(const char *path, struct bytes content);

/* Appends a file that cannot be mapped, since it may be a pipe, or be rewritten meanwhile. Stops soon after a zero
 * byte, which the caller must refuse: a snapshot or a device may have been named by mistake. */
bool file_read_text(const char *path, struct buffer *content);

bool file_map(const char *path, struct bytes *content);
bool file_map_open(int fd, struct bytes *content);
void file_unmap(struct bytes content);

/* Reserves a name for this process until it ends, whether or not such a file exists. EBUSY if another has it. */
bool file_claim(const char *path);
