/* output_limit.h: client-output-buffer-limit, which closes a connection that leaves too much unread.
 *
 * Thread: the connection's; the setting's functions as settings.h says. */
#pragma once

#include "server/admin/settings.h"

struct connection;

/* Up to this much unsent output passes no limit, as with Redis's fixed reply buffer. It is all that a client gets
 * before it has logged in. */
enum { OUTPUT_ALWAYS_ALLOWED = 16 * 1024 };

/* Whether the connection has to be closed for having this much unsent. If so, logs and counts that. */
bool output_limit_is_passed(struct connection *connection, size_t unsent);

/* Ends the stay above the soft limit, if this is below it. */
void output_limit_note_progress(struct connection *connection, size_t unsent);

const char *output_limits_check(struct bytes text, int64_t *unused);
/* Changes only the classes that the text names. */
void output_limits_store(struct settings *settings, struct bytes text);
void output_limits_show(const struct settings *settings, struct buffer *text);
