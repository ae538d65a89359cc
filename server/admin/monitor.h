/* monitor.h: the clients that are shown every command. A line travels as a message does, so nobody sees a write
 * before the log has it.
 *
 * Thread: a client joins and leaves on its own thread; whoever runs a call shows it. */
#pragma once

#include "server/commands/call.h"

struct monitors *monitors_create(void);

void monitor_join(struct client *client);
void monitor_leave(struct client *client);

/* Leaves out administrative commands, and the secrets in others. */
void monitor_show(const struct call *call);
