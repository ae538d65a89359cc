/* rewrite.h: CONFIG REWRITE, which makes the configuration file give the settings that the server has now.
 *
 * Only the lines of settings that differ change. The file is replaced in one step, and keeps its permissions.
 *
 * Thread: any. */
#pragma once

#include "server/admin/settings.h"

struct users;

/* Returns false with errno set, and then the file is as it was. */
bool settings_rewrite(const struct settings *settings, struct users *users);
