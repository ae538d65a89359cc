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

/* Returns the first match at or after the offset `from`, or only at it if `anchored`; its data is NULL if there is
 * none. The pattern ends at its first zero byte, and a leading ^ is the caller's to handle. Raises an error on
 * reaching a malformed part. */
struct bytes matcher_search(struct matcher *matcher, size_t from, const char *pattern, bool anchored);
