#include "server/admin/report.h"

#include <ctype.h>

static void begin_field(struct report *report, const char *name)
{
    buffer_append(&report->text, bytes_of(name));
    buffer_append_char(&report->text, ':');
}

void report_number(struct report *report, const char *name, int64_t value)
{
    begin_field(report, name);
    buffer_append(&report->text, I64_BYTES(value));
    buffer_append(&report->text, BYTES("\r\n"));
}

void report_text(struct report *report, const char *name, const char *value)
{
    begin_field(report, name);

    char *to = buffer_reserve(&report->text, strlen(value) + 2);
    for (; *value; value++) *to++ = (char)(iscntrl((unsigned char)*value) ? '?' : *value);
    buffer_commit(&report->text, bytes_copy(to, BYTES("\r\n")));
}

void report_real(struct report *report, const char *name, double value, const char *unit)
{
    buffer_printf(&report->text, "%s:%.2f%s\r\n", name, value, unit);
}

void report_total(struct report *report, const char *name, enum stat_id id)
{
    report_number(report, name, stats_total(report->node, id));
}

void report_size(struct report *report, const char *name, int64_t bytes)
{
    int unit = bytes < 1024 ? 0 : (63 - __builtin_clzll((uint64_t)bytes)) / 10;

    report_number(report, name, bytes);
    buffer_printf(&report->text, "%s_human:%.*f%c\r\n", name, unit ? 2 : 0, (double)bytes / (double)(1LL << 10 * unit),
                  "BKMGTPE"[unit]);
}
