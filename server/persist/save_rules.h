/* save_rules.h: the setting `save`: pairs of seconds and changes, after which a snapshot is due.
 *
 * Thread: any. */
#pragma once

#include "server/admin/settings.h"

/* As a setting's `parse`. */
const char *save_rules_check(struct bytes text, int64_t *unused);

bool save_rules_ask(const struct settings *settings, int64_t seconds, int64_t changes);

static inline bool save_rules_exist(const struct settings *settings)
{
    return save_rules_ask(settings, INT64_MAX, INT64_MAX);
}
