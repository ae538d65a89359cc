/* slowlog.h: the latest calls that took longer than slowlog-log-slower-than.
 *
 * Thread: any that runs a call. */
#pragma once

#include "server/admin/history.h"

/* Records the call if it was slow. */
void slowlog_note(const struct call *call, int64_t duration_us);

void slowlog_reply_entry(struct call *call, const struct history_entry *entry);
