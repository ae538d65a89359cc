/* status.h: the Persistence section of INFO.
 *
 * Thread: any. */
#pragma once

#include "server/admin/report.h"

void report_persistence(struct report *report);
