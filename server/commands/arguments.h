/* arguments.h: reads the arguments that many commands share. Each function that returns false has sent the error. */
#pragma once

#include "server/commands/call.h"

/* Whether argument `index` exists and spells `word` in any letter case. */
static inline bool arg_is(const struct call *call, int index, const char *word)
{
    return index < call->argc && bytes_is(call->argv[index], word);
}

bool arg_i64(struct call *call, int index, int64_t *value);
bool arg_double(struct call *call, int index, double *value);

/* `error` replaces both of Redis's usual texts, for a bad number and for one out of range; it may be NULL. */
bool arg_i64_between(struct call *call, int index, int64_t least, int64_t most, const char *error, int64_t *value);

/* A blocking command's timeout in seconds, which may have a fraction. 0 means for ever. */
bool arg_timeout(struct call *call, int index, int64_t *timeout_ms);
/* The same in whole milliseconds. */
bool arg_timeout_ms(struct call *call, int index, int64_t *timeout_ms);

enum time_form { TIME_SECONDS = 1, TIME_MILLISECONDS = 2, TIME_UNIX_SECONDS = 3, TIME_UNIX_MILLISECONDS = 4 };

/* The form that the word EX, PX, EXAT or PXAT announces, or 0. */
enum time_form time_form_named(struct bytes word);

/* Turns a number of that form into a deadline; false if it overflows. Sends no error. */
bool deadline_from(const struct call *call, int64_t number, enum time_form form, int64_t *deadline_unix_ms);

/* The number after EX, PX, EXAT or PXAT, which must be positive. */
bool arg_deadline(struct call *call, int index, enum time_form form, int64_t *deadline_unix_ms);

/* A database number that exists. */
bool arg_database(struct call *call, int index, int *database_index);

/* Turns inclusive indexes, negative from the end, into `*count` items from `*first`, as LRANGE and ZRANGE do. */
void clamp_range(int64_t start, int64_t stop, size_t length, size_t *first, size_t *count);
