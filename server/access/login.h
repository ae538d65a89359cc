/* login.h: who a client is, and what one that has yet to say so may do.
 *
 * Thread: the client's own, unless a function says otherwise. */
#pragma once

#include "server/front/client.h"

/* The limits of a client that has to log in first. */
enum { STRANGER_ARGUMENTS_MAX = 10, STRANGER_BULK_MAX = 16 * 1024, STRANGER_INPUT_MAX = 1 << 20 };

/* Makes the client the default user, logged in only if that takes no password. */
void login_reset(struct client *client);

/* Returns false after sending an error; the client then stays who it was. */
bool login_as(struct call *call, struct bytes name, struct bytes password);

/* Adapts the client to the changes of a round; see users.h. Returns false if it has to be closed. */
bool login_review(struct client *client, uint64_t round);

/* Another thread needs the registry's lock. */
struct bytes login_name(const struct client *client);

/* Any thread may call the rest. */

bool login_takes_any_password(struct node *node);

/* The reply with which protected mode turns a peer away, or NULL. */
const char *login_protection(struct node *node, const struct endpoint *peer);

/* For the settings that open a risky feature to nobody, to everybody or to local clients. */
bool login_passes(const struct client *client, enum opening opening);
