/* log.h: the server's messages to its operator, one line each, on standard output or in a file.
 *
 * Thread: any. */
#pragma once

#include "net/base.h"

enum log_level { LOG_DEBUG, LOG_VERBOSE, LOG_NOTICE, LOG_WARNING, LOG_NOTHING };

void log_set_level(enum log_level least);

/* The file is opened anew for each line, so renaming it is all that rotation takes. Call this before any thread
 * starts; it keeps `path`. Returns false with errno set if the file cannot be written. */
bool log_set_file(const char *path);

/* Control characters are escaped, so that a client's text cannot forge a line. */
PRINTF_LIKE(2) void log_line(enum log_level level, const char *format, ...);

/* Logs a fault that the process cannot outlive, and exits with status 1. */
PRINTF_LIKE(1) _Noreturn void log_fatal(const char *format, ...);
