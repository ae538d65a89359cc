/* denials.h: the latest refusals and failed logins, for ACL LOG, and their counts, for INFO.
 *
 * Thread: any. */
#pragma once

#include "server/access/selector.h"
#include "server/commands/call.h"

struct denial {
    enum denial_reason reason;
    const char *context;
    struct bytes object, user;
    const struct command *sent; /* What the client is shown to be running. */
};

struct denials *denials_create(void);

/* For the call's client. One like a recent entry only raises the count of that. */
void denials_add(const struct call *call, struct denial denial);

/* Newest first. */
void denials_reply(struct call *call, int64_t count_max);
void denials_clear(struct denials *denials);

/* Since the start. */
int64_t denials_total(struct denials *denials, enum denial_reason reason);
