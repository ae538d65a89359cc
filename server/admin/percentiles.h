/* percentiles.h: the setting latency-tracking-info-percentiles, a list of numbers from 0 to 100.
 *
 * Thread: any. */
#pragma once

#include "server/admin/settings.h"

enum { PERCENTILES_MAX = 64 };

struct percentiles {
    size_t count;
    double values[PERCENTILES_MAX];
};

struct percentiles percentiles_of(const struct settings *settings);

const char *percentiles_check(struct bytes text, int64_t *unused);
void percentiles_show(const struct settings *settings, struct buffer *text);
