/* traits.h: what follows from a command's row: its place among the others, and its ACL categories.
 *
 * Thread: any. */
#pragma once

#include "server/commands/command.h"

/* The subcommand of `parent` that follows `previous`, or its first if `previous` is `parent`. NULL after the last. */
const struct command *command_next_subcommand(const struct command *parent, const struct command *previous);

/* Categories are numbered in the order in which Redis lists them, and named without the @. */
size_t category_count(void);
const char *category_name(size_t category);
size_t category_named(struct bytes name); /* category_count() if there is none. */
bool command_in_category(const struct command *command, size_t category);
