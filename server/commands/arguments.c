#include "server/commands/arguments.h"

#include <math.h>

#include "net/real.h"
#include "server/commands/reply.h"
#include "server/node.h"

bool arg_i64(struct call *call, int index, int64_t *value)
{
    return bytes_to_i64(call->argv[index], value) || reply_error(call, ERR_NOT_INTEGER);
}

bool arg_double(struct call *call, int index, double *value)
{
    return bytes_to_double(call->argv[index], value) || reply_error(call, ERR_NOT_FLOAT);
}

bool arg_i64_between(struct call *call, int index, int64_t least, int64_t most, const char *error, int64_t *value)
{
    if (!bytes_to_i64(call->argv[index], value)) return reply_error(call, error ? error : ERR_NOT_INTEGER);
    if (*value >= least && *value <= most) return true;
    if (error) return reply_error(call, error);
    return reply_errorf(call, "ERR value is out of range, value must between %ld and %ld", least, most);
}

bool arg_timeout(struct call *call, int index, int64_t *timeout_ms)
{
    long double seconds;

    if (!bytes_to_long_double(call->argv[index], &seconds))
        return reply_error(call, "ERR timeout is not a float or out of range");
    long double milliseconds = ceill(seconds * 1000);
    if (milliseconds < 0) return reply_error(call, "ERR timeout is negative");
    if (milliseconds > INT64_MAX - call->now_unix_ms) return reply_error(call, "ERR timeout is out of range");
    *timeout_ms = (int64_t)milliseconds;
    return true;
}

bool arg_timeout_ms(struct call *call, int index, int64_t *timeout_ms)
{
    if (!bytes_to_i64(call->argv[index], timeout_ms))
        return reply_error(call, "ERR timeout is not an integer or out of range");
    if (*timeout_ms < 0) return reply_error(call, "ERR timeout is negative");
    return *timeout_ms <= INT64_MAX - call->now_unix_ms || reply_error(call, "ERR timeout is out of range");
}

enum time_form time_form_named(struct bytes word)
{
    if (bytes_is(word, "ex")) return TIME_SECONDS;
    if (bytes_is(word, "px")) return TIME_MILLISECONDS;
    if (bytes_is(word, "exat")) return TIME_UNIX_SECONDS;
    return bytes_is(word, "pxat") ? TIME_UNIX_MILLISECONDS : 0;
}

bool deadline_from(const struct call *call, int64_t number, enum time_form form, int64_t *deadline_unix_ms)
{
    bool in_seconds = form == TIME_SECONDS || form == TIME_UNIX_SECONDS;
    int64_t origin = form == TIME_SECONDS || form == TIME_MILLISECONDS ? call->now_unix_ms : 0;

    if (__builtin_mul_overflow(number, in_seconds ? 1000 : 1, &number) ||
        __builtin_add_overflow(number, origin, &number))
        return false;
    /* The two ends of the range stand for "no deadline" and "keep it". */
    *deadline_unix_ms = MAX(MIN(number, NO_DEADLINE - 1), INT64_MIN + 1);
    return true;
}

bool arg_deadline(struct call *call, int index, enum time_form form, int64_t *deadline_unix_ms)
{
    int64_t number;

    if (!arg_i64(call, index, &number)) return false;
    if (number > 0 && deadline_from(call, number, form, deadline_unix_ms)) return true;
    return reply_errorf(call, "ERR invalid expire time in '%s' command", call->command->name);
}

bool arg_database(struct call *call, int index, int *database_index)
{
    int64_t number;

    if (!arg_i64_between(call, index, INT32_MIN, INT32_MAX, NULL, &number)) return false;
    *database_index = (int)number;
    return (number >= 0 && number < call->node->database_count) || reply_error(call, "ERR DB index is out of range");
}

void clamp_range(int64_t start, int64_t stop, size_t length, size_t *first, size_t *count)
{
    int64_t size = (int64_t)length;

    start = start < 0 ? MAX(start + size, 0) : start;
    stop = stop < 0 ? stop + size : MIN(stop, size - 1);
    *first = start <= stop ? (size_t)start : 0;
    *count = start <= stop ? (size_t)(stop - start + 1) : 0;
}
