/* report.h: the text of an INFO reply, which each part of the server adds its fields to.
 *
 * Thread: any, so a section reads only counters and atomic fields. */
#pragma once

#include "server/admin/stats.h"
#include "server/commands/call.h"

struct report {
    const struct call *call;
    const struct node *node;
    struct buffer text;
};

void report_number(struct report *report, const char *name, int64_t value);
void report_real(struct report *report, const char *name, double value, const char *unit);
/* Control characters become question marks, so that no value can forge a field. */
void report_text(struct report *report, const char *name, const char *value);
void report_total(struct report *report, const char *name, enum stat_id id);

/* Adds a second field, `name`_human. */
void report_size(struct report *report, const char *name, int64_t bytes);
