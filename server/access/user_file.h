/* user_file.h: users as an operator writes them down: in the ACL file, or in `user` lines of the configuration.
 *
 * Thread: whoever holds the node; any worker may save or declare. */
#pragma once

#include "server/access/users.h"

/* For the start: ends the process if the users cannot be read. */
struct users *users_from_settings(const struct settings *settings);

/* Replaces all users by those of the ACL file. If that has a fault, changes nothing and appends it to `problem`. */
bool user_file_load(struct users *users, const struct settings *settings, struct buffer *problem);

/* Logs why it fails. */
bool user_file_save(struct users *users, const struct settings *settings);

/* For CONFIG REWRITE: appends the `user` lines that the configuration needs. Returns false if those it has will do. */
bool users_declare(struct users *users, const struct settings *settings, struct buffer *lines);
