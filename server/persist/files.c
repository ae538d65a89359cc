#include "server/persist/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/descriptor.h"
#include "server/rdb/codec.h"

struct path path_of(const char *format, ...)
{
    struct path path;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

int file_create(const char *path)
{
    /* A file that is there already would keep its permissions. */
    if (unlink(path) && errno != ENOENT) return -1;
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

int file_overwrite(const char *path) { return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600); }

int file_create_unnamed(void)
{
    char name[] = "temp-XXXXXX";
    int fd = mkostemp(name, O_CLOEXEC);

    if (fd >= 0) unlink(name);
    return fd;
}

bool file_write(int fd, struct bytes *bytes)
{
    while (bytes->size) {
        ssize_t written = write(fd, bytes->data, bytes->size);
        if (written < 0) return false;
        *bytes = bytes_slice(*bytes, (size_t)written, bytes->size);
    }
    return true;
}

bool file_read_text(const char *path, struct buffer *content)
{
    enum { STEP = 64 * 1024 };
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0) return false;
    for (;;) {
        char *part = buffer_reserve(content, STEP);
        ssize_t size = read(fd, part, STEP);

        if (size > 0) content->size += (size_t)size;
        if (size <= 0 || memchr(part, '\0', (size_t)size)) return close_with(fd, size >= 0);
    }
}

bool directory_sync(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return close_with(fd, fd >= 0 && !fsync(fd));
}

static int directory_size(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

struct path path_of_draft(const char *path)
{
    return path_of("%.*stemp-%s", directory_size(path), path, path + directory_size(path));
}

bool file_rename(const char *from, const char *to)
{
    return !rename(from, to) && directory_sync(path_of("%.*s.", directory_size(to), to).text);
}

bool file_replace(const char *path, struct bytes content)
{
    struct path draft = path_of_draft(path);
    int fd = file_overwrite(draft.text);

    return close_with(fd, fd >= 0 && file_write(fd, &content) && !fsync(fd)) && file_rename(draft.text, path);
}

bool file_map_open(int fd, struct bytes *content)
{
    struct stat status;

    if (fstat(fd, &status)) return false;
    *content = (struct bytes){"", (size_t)status.st_size};
    if (!content->size) return true;
    content->data = mmap(NULL, content->size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (content->data != MAP_FAILED) madvise((void *)content->data, content->size, MADV_SEQUENTIAL);
    return content->data != MAP_FAILED;
}

bool file_map(const char *path, struct bytes *content)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return close_with(fd, fd >= 0 && file_map_open(fd, content));
}

void file_unmap(struct bytes content)
{
    if (content.size) munmap((void *)content.data, content.size);
}

/* Each name stands for one byte of the directory itself, so that locking leaves no file behind and outlasts renames.
 * A directory takes only shared locks: a name is ours if nobody else's lock lies on its byte once ours does. */
bool file_claim(const char *path)
{
    static _Atomic int directory = -1;
    struct flock lock = {.l_type = F_RDLCK, .l_start = (off_t)(rdb_checksum(0, bytes_of(path)) >> 2), .l_len = 1};
    struct flock other = lock;

    if (directory < 0) directory = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    other.l_type = F_WRLCK;
    if (fcntl(directory, F_OFD_SETLK, &lock) || fcntl(directory, F_OFD_GETLK, &other)) return false;
    if (other.l_type == F_UNLCK) return true;
    lock.l_type = F_UNLCK;
    fcntl(directory, F_OFD_SETLK, &lock);
    errno = EBUSY;
    return false;
}
