/* conditions.h: the arguments of EXEC, [IFEQ key value | IFNE key value | NX key | XX key]...
 *
 * Thread: any may parse; whoever holds the shard checks. */
#pragma once

#include "server/commands/call.h"

bool conditions_are_well_formed(const struct bytes *argv, int argc);

/* A key_spec's `next`. */
int conditions_next_key(const struct bytes *argv, int argc, int previous);

/* Checks the well-formed conditions in the call's arguments. If one fails, replies for EXEC and records why. */
bool conditions_hold(struct call *exec);
