/* describe.h: a command's row as COMMAND INFO and COMMAND DOCS report it, with its subcommands. */
#pragma once

#include "server/commands/call.h"

void reply_command_info(struct call *call, const struct command *command);

/* Two replies: the name, and the map that documents it. */
void reply_command_docs(struct call *call, const struct command *command);

/* The names of the key_use bits. */
void reply_key_use(struct call *call, unsigned use);
