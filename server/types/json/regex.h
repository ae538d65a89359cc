/* regex.h: the regular expressions of filters, on PCRE2's matcher that does not backtrack, with every step metered.
 *
 * Thread: one at a time. */
#pragma once

#include "server/types/json/meter.h"

/* The patterns that one selection has compiled. Start with NULL. */
struct regex_cache;

/* Whether the pattern matches a part of the text or, if `whole`, all of it. An invalid pattern matches nothing. */
bool regex_matches(struct regex_cache **cache, struct bytes pattern, struct bytes text, bool whole,
                   struct meter *meter);

void regex_cache_free(struct regex_cache *cache);
