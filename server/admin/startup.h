/* startup.h: reads the command line and the configuration file that it names.
 *
 * Thread: the main one, before any other starts. */
#pragma once

#include <limits.h>

#include "server/admin/settings.h"

/* Ends the process after --help or --version, and on a bad setting, saying where it stands and what is wrong. */
void startup_read_settings(struct settings *settings, int argc, char **argv);

/* Names, in one line, the directives of Redis or Valkey that were passed over. */
void startup_log_ignored(void);

/* Absolute paths, which startup_read_settings sets. */
extern struct startup_places {
    char directory[PATH_MAX], executable[PATH_MAX];
    char config_file[PATH_MAX]; /* Empty if there is none. */
} startup_places;

/* Replaces the values that leave the choice to the server. */
void startup_settle_defaults(struct settings *settings);
