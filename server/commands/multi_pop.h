/* multi_pop.h: the arguments that LMPOP, BLMPOP, ZMPOP and BZMPOP share.
 *
 *     [timeout] numkeys key [key ...] <first end | last end> [COUNT count] */
#pragma once

#include "server/commands/call.h"

struct multi_pop {
    struct key_range keys; /* Positions in call->argv. */
    bool from_last_end;
    size_t count;
    int64_t timeout_ms; /* Only for a command that has CMD_BLOCKING. */
};

/* The ends are named "left" and "right", or "min" and "max". A false result has sent the error. */
bool multi_pop_parse(struct call *call, const char *first_end, const char *last_end, struct multi_pop *pop);
