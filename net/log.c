#include "net/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "net/clock.h"

enum { MESSAGE_MAX = 1024 };

static _Atomic enum log_level least_level = LOG_NOTICE;

void log_set_level(enum log_level least) { least_level = least; }

static void write_line(FILE *file, enum log_level level, const char *format, va_list arguments)
{
    char message[MESSAGE_MAX], date[32];
    int64_t now_ms = clock_unix_ms();
    time_t seconds = now_ms / 1000;
    struct tm local;

    vsnprintf(message, sizeof message, format, arguments);
    strftime(date, sizeof date, "%d %b %Y %H:%M:%S", localtime_r(&seconds, &local));
    flockfile(file);
    fprintf(file, "%d:M %s.%03d %c ", getpid(), date, (int)(now_ms % 1000), ".-*#"[level]);
    for (const unsigned char *at = (const unsigned char *)message; *at; at++)
        fprintf(file, iscntrl(*at) ? "\\x%02x" : "%c", *at);
    fputc('\n', file);
    fflush(file);
    funlockfile(file);
}

void log_line(enum log_level level, const char *format, ...)
{
    if (level < least_level) return;
    va_list arguments;
    va_start(arguments, format);
    write_line(stdout, level, format, arguments);
    va_end(arguments);
}

void log_fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stderr, LOG_WARNING, format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void assertion_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "slotd has a bug: %s:%d expected %s\n", file, line, condition);
    abort();
}
