/* pattern.h: matches the patterns of Lua 5.1.
 *
 * Lua's own matcher cannot be interrupted, and a short pattern can backtrack for years. This one keeps pace. */
#pragma once

#include "net/bytes.h"
#include "scripting/dialect/pace.h"

enum { CAPTURES_MAX = 32 };

struct capture {
    const char *start, *end; /* The end is NULL while the capture is open. */
    bool is_position;
};

struct matcher {
    struct pace pace;
    const char *start, *end; /* The subject. */
    int depth, capture_count;
    struct capture captures[CAPTURES_MAX];
};

void matcher_init(struct matcher *matcher, lua_State *lua, struct bytes subject);

/* Returns the end of a match that starts exactly at `at`, or NULL. The pattern ends at its first zero byte, and a
 * leading ^ is the caller's to handle. Raises an error on reaching a malformed part. */
const char *matcher_try(struct matcher *matcher, const char *at, const char *pattern);
