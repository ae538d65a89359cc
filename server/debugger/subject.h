/* subject.h: the script or function that is being debugged. It gets a Lua state of its own, so that the session leaves
 * no trace in the script cache or in a library's locals. */
#pragma once

#include "scripting/debugger/debugger.h"
#include "server/commands/call.h"

struct subject {
    enum engine_kind kind;
    struct buffer source;
    struct buffer name; /* A script's digest, or a function's name. */
    int key_count;
    bool is_named_by_argument;
};

/* Copies what an EVAL or FCALL would run. Returns false after sending an error. Any thread. */
bool subject_find(struct subject *subject, struct call *call);

/* Runs it for a call that holds a node and has the same arguments. Writes the debugger's last lines, then the reply. */
void subject_debug(const struct subject *subject, struct call *call, struct console *console);

void subject_free(struct subject *subject);
