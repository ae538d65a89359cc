/* references.h: removing entries with regard to the groups that have yet to read or acknowledge them. */
#pragma once

#include "server/commands/stream/common.h"

enum reference_rule {
    RULE_UNSTATED,
    RULE_KEEPREF, /* The entry goes, and stays on the pending lists. */
    RULE_DELREF,  /* It leaves those too. */
    RULE_ACKED,   /* It stays until every group has read and acknowledged it. */
};

/* Returns whether the argument names a rule, and is the first to. */
bool arg_is_rule(const struct call *call, int index, enum reference_rule *rule);

/* For DELREF and ACKED. Trims the stream at argument 1, states the effects, and returns how many entries went. */
size_t trim_by_rule(struct call *call, struct stream *stream, const struct stream_trim *trim, enum reference_rule rule);
