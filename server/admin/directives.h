/* directives.h: applies the lines of a configuration file, and the flags that stand for such lines, to the settings.
 *
 * Thread:   the main one, before any other starts.
 * Lifetime: the settings' user lines last as long as the directives. */
#pragma once

#include "net/arena.h"
#include "server/admin/settings.h"

enum { INCLUDE_DEPTH_MAX = 16 };

/* Set the first field and zero the rest. */
struct directives {
    struct settings *settings;
    struct buffer problem;       /* After a failure: where it stands, and what is wrong. */
    struct buffer ignored_names; /* Of Redis's or Valkey's directives, each with a space before it and after it. */

    bool was_given[SETTINGS_MAX];
    struct arena user_lines;
    struct user_line *last_user_line;
};

bool directives_read_file(struct directives *directives, const char *path);

/* `words` are a flag's name and its value. */
bool directives_apply_flag(struct directives *directives, const struct bytes *words, int count);

void directives_free(struct directives *directives);
