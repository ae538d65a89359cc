/* host.h: all that a running script can ask of the server. A host embeds this struct in state of its own.
 *
 * Thread: every function is called on the thread that runs the script, and none may raise a Lua error. */
#pragma once

#include "net/resp_writer.h"

/* The values of redis.REPL_AOF and redis.REPL_REPLICA. */
enum effect_target { EFFECTS_TO_LOG = 1, EFFECTS_TO_REPLICAS = 2, EFFECTS_TO_ALL = 3 };

enum command_check { COMMAND_ALLOWED, COMMAND_DENIED, COMMAND_UNKNOWN, COMMAND_WRONG_ARITY };

struct script_host {
    /* Runs a command. Returns its reply as well-formed RESP, which lasts until the next call. */
    const char *(*call)(struct script_host *host, struct bytes *argv, int argc);

    /* Whether the script's user could run a command. */
    enum command_check (*check)(struct script_host *host, struct bytes *argv, int argc);

    /* Called about every millisecond. Returns NULL to go on, or the error that ends the script. */
    const char *(*tick)(struct script_host *host);

    /* The script's choices, through redis.setresp and redis.set_repl. They hold for the commands that follow. */
    enum resp_version version;
    unsigned effect_targets;
};
