/* traits.h: what follows from a command's row: its place among the others, its ACL categories and its tips. */
#pragma once

#include "server/commands/command.h"

/* The subcommand of `parent` that follows `previous`, or its first if `previous` is `parent`. NULL after the last. */
const struct command *command_next_subcommand(const struct command *parent, const struct command *previous);

/* Categories are numbered in the order in which Redis lists them, and named without the @. */
size_t category_count(void);
const char *category_name(size_t category);
size_t category_named(struct bytes name); /* category_count() if there is none. */
bool command_in_category(const struct command *command, size_t category);

enum { COMMAND_TIPS_MAX = 4 };

/* Hints for cluster clients and proxies, such as "request_policy:all_shards". Returns how many there are. */
size_t command_tips(const struct command *command, const char *tips[COMMAND_TIPS_MAX]);

/* How these arguments use the spec's keys. A row with KEY_VARIABLE_FLAGS states only the most that they can do. */
unsigned key_use_for(const struct request *request, const struct key_spec *spec);
