/* shutdown.h: how the server ends. The saver takes the last snapshot and then lets the main thread stop the node.
 *
 * Thread: any. */
#pragma once

#include "net/base.h"

struct client;
struct node;

enum last_save { SAVE_BY_RULES, SAVE_ALWAYS, SAVE_NEVER };

/* Unless `is_forced`, the server goes on if stopping would lose data. `client`, if not NULL, is suspended and is
 * then resumed with an error. */
void shutdown_begin(struct node *node, enum last_save last_save, bool is_forced, struct client *client);

/* For the main thread, after a signal. Returns whether to stop now; if not, another signal will follow. */
bool shutdown_on_signal(struct node *node, int signal_number);
