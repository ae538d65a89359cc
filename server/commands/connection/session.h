/* session.h: what HELLO, RESET and CLIENT share.
 *
 * Thread: the client's own. */
#pragma once

#include "server/commands/call.h"

/* Whether the text can stand as one word of a CLIENT LIST row. If not, sends an error about `what`. */
bool session_check_label(struct call *call, struct bytes label, const char *what);

/* Sets the client's name, library name or library version. An empty label removes it. */
void session_set_label(struct call *call, char **field, struct bytes label);
