#include "server/admin/report.h"

#include <ctype.h>

void report_number(struct report *report, const char *name, int64_t value)
{
    buffer_printf(&report->text, "%s:%ld\r\n", name, value);
}

void report_text(struct report *report, const char *name, const char *value)
{
    buffer_printf(&report->text, "%s:", name);
    for (; *value; value++) buffer_append_char(&report->text, (char)(iscntrl((unsigned char)*value) ? '?' : *value));
    buffer_printf(&report->text, "\r\n");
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
