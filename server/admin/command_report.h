/* command_report.h: the sections of INFO that have a line for each command, or for each error code.
 *
 * Thread: any. */
#pragma once

#include "server/admin/report.h"

void report_commands(struct report *report);
void report_errors(struct report *report);
void report_latencies(struct report *report);
