#include "net/log.h"

#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "net/clock.h"

enum { MESSAGE_MAX = 4096 }; /* Room for the names of all the ignored directives of a redis.conf. */

static _Atomic enum log_level least_level = LOG_NOTICE;
static const char *file_path;

void log_set_level(enum log_level least) { least_level = least; }

bool log_set_file(const char *path)
{
    FILE *file = fopen(path, "ae");

    if (file) file_path = path;
    return file && !fclose(file);
}

static void write_line(FILE *file, enum log_level level, const char *message)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    char date[32];
    int64_t now_ms = clock_unix_ms();
    time_t seconds = now_ms / 1000;
    struct tm local;

    strftime(date, sizeof date, "%d %b %Y %H:%M:%S", localtime_r(&seconds, &local));
    pthread_mutex_lock(&lock);
    fprintf(file, "%d:M %s.%03d %c ", getpid(), date, (int)(now_ms % 1000), ".-*#"[level]);
    for (const unsigned char *at = (const unsigned char *)message; *at; at++)
        fprintf(file, iscntrl(*at) ? "\\x%02x" : "%c", *at);
    fputc('\n', file);
    fflush(file);
    pthread_mutex_unlock(&lock);
}

static bool write_to_file(enum log_level level, const char *message)
{
    FILE *file = file_path ? fopen(file_path, "ae") : NULL;

    if (!file) return false;
    write_line(file, level, message);
    bool has_failed = ferror(file);
    return !fclose(file) && !has_failed;
}

void log_line(enum log_level level, const char *format, ...)
{
    if (level < least_level) return;
    char message[MESSAGE_MAX];
    int error = errno;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (!write_to_file(level, message)) write_line(stdout, level, message);
    errno = error;
}

void log_fatal(const char *format, ...)
{
    char message[MESSAGE_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    write_to_file(LOG_WARNING, message);
    write_line(stderr, LOG_WARNING, message);
    _exit(EXIT_FAILURE);
}

void assertion_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "slotd has a bug: %s:%d expected %s\n", file, line, condition);
    abort();
}
