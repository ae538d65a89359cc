/* glob.h: Redis's patterns: *, ?, [a-z], [^a-z] and backslash. Time is at most pattern size times text size. */
#pragma once

#include "net/bytes.h"

/* Whether the pattern has no special character. */
bool glob_is_literal(struct bytes pattern);

bool glob_matches(struct bytes pattern, struct bytes text);
bool glob_matches_any_case(struct bytes pattern, struct bytes text);
