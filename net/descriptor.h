/* descriptor.h: closing a file or socket on the way out of a function that reports by errno. */
#pragma once

#include <errno.h>
#include <unistd.h>

/* Closes `fd` unless it is negative, leaves errno as it was, and returns `outcome`. */
static inline int close_with(int fd, int outcome)
{
    int error = errno;

    if (fd >= 0) close(fd);
    errno = error;
    return outcome;
}
