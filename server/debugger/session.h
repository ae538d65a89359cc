/* session.h: a client's debugging session, from its EVAL or FCALL to the closing of its connection.
 *
 * By default the script runs in a thread of its own, on a scratch node. In sync mode it runs as a node-wide job on the
 * real keys. Either way the connection hands over one request at a time, and waits for its answer.
 *
 * Thread: the client's. */
#pragma once

#include "server/commands/call.h"

struct debug_session;

/* Takes the place of call_run for a command that runs a script, once the client has asked for debugging. */
void debug_session_start(struct call *call);

/* Takes the place of dispatch for every later request. */
void debug_session_command(struct debug_session *session, const struct request *request);
