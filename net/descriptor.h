/* descriptor.h: file descriptors: closing one without losing errno, and keeping some free. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <sys/resource.h>
#include <unistd.h>

/* The last descriptors go to no connection, so that the log, snapshots and nodes.conf can always be written. */
enum { DESCRIPTORS_FOR_FILES = 16 };

/* How many more descriptors connections may have after this new one; negative if it is one too many already. The
 * kernel gives out the lowest free number, so none below `fd` is free, and nothing has to be counted. */
static inline int64_t descriptors_left_after(int fd)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    return (int64_t)limit.rlim_cur - DESCRIPTORS_FOR_FILES - fd - 1;
}

/* Closes `fd` unless it is negative, leaves errno as it was, and returns `outcome`. */
static inline int close_with(int fd, int outcome)
{
    int error = errno;

    if (fd >= 0) close(fd);
    errno = error;
    return outcome;
}
