#include "server/commands/multi_pop.h"

#include "server/commands/arguments.h"
#include "server/commands/reply.h"

bool multi_pop_parse(struct call *call, const char *first_end, const char *last_end, struct multi_pop *pop)
{
    bool has_timeout = call->command->flags & CMD_BLOCKING;
    int first_key = has_timeout ? 3 : 2;
    int64_t key_count, count = 1;

    if (!arg_i64_between(call, first_key - 1, 1, INT64_MAX, "ERR numkeys should be greater than 0", &key_count))
        return false;
    if (key_count >= call->argc - first_key) return reply_error(call, ERR_SYNTAX);

    int end_at = first_key + (int)key_count, next = end_at + 1;
    bool from_last_end = arg_is(call, end_at, last_end);
    if (!from_last_end && !arg_is(call, end_at, first_end)) return reply_error(call, ERR_SYNTAX);

    if (next + 1 < call->argc && arg_is(call, next, "count")) {
        if (!arg_i64_between(call, next + 1, 1, INT64_MAX, "ERR count should be greater than 0", &count)) return false;
        next += 2;
    }
    if (next < call->argc) return reply_error(call, ERR_SYNTAX);

    *pop = (struct multi_pop){.keys = {first_key, end_at - 1, 1}, .from_last_end = from_last_end, .count = count};
    return !has_timeout || arg_timeout(call, 1, &pop->timeout_ms);
}
