/* Preloaded into a server, makes file operations fail on request. A call fails for as long as the server's directory
 * has a file named "fail-CALL-KIND", where KIND is log, snapshot or manifest. A write that fails has written half.
 * The CALLs "pace" and "stall" fail nothing, but hold up writes and the log's syncs. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static bool is_asked_for(const char *call, const char *path)
{
    const char *suffix = strrchr(path, '.') ? strrchr(path, '.') : "";
    char request[64];

    snprintf(request, sizeof request, "fail-%s-%s", call,
             !strcmp(suffix, ".aof")        ? "log"
             : !strcmp(suffix, ".rdb")      ? "snapshot"
             : !strcmp(suffix, ".manifest") ? "manifest"
                                            : "other");
    return !access(request, F_OK);
}

static bool is_asked_for_fd(const char *call, int fd)
{
    char link[32], path[PATH_MAX] = "";

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && path[0] == '/' && is_asked_for(call, path);
}

static int fail(int error)
{
    errno = error;
    return -1;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t write(int fd, const void *data, size_t size)
{
    static _Thread_local bool has_written_half;

    while (is_asked_for_fd("pace", fd)) usleep(1000);
    if (!is_asked_for_fd("write", fd)) return REAL(write)(fd, data, size);
    if (has_written_half || size < 2) return fail(EIO);
    has_written_half = true;
    return REAL(write)(fd, data, size / 2);
}

int fsync(int fd) { return is_asked_for_fd("sync", fd) ? fail(EIO) : REAL(fsync)(fd); }

int fdatasync(int fd)
{
    while (is_asked_for_fd("stall", fd)) usleep(1000);
    return is_asked_for_fd("sync", fd) ? fail(EIO) : REAL(fdatasync)(fd);
}

int fallocate(int fd, int mode, off_t offset, off_t size)
{
    return is_asked_for_fd("reserve", fd) ? fail(ENOSPC) : REAL(fallocate)(fd, mode, offset, size);
}

int rename(const char *from, const char *to) { return is_asked_for("rename", to) ? fail(EIO) : REAL(rename)(from, to); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
