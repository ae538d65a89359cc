/* library.h: runs a function library's source, which registers its functions.
 *
 * While it loads, a library sees only a small `redis` table. It can learn nothing of the time or the keys, so it
 * registers the same functions in every engine.
 *
 * Thread: that of the engine. */
#pragma once

#include "scripting/engine.h"

#define ERR_LIBRARY_VARIES "ERR The library does not register the same functions each time"

enum { FUNCTION_NAME_MAX = 1024 };

struct registration {
    struct bytes name, description; /* The description has no data if none was given. */
    unsigned flags;
    int routine;
};

/* Takes over the routine, or returns false to fail the load with ERR_LIBRARY_VARIES. The texts last for the call. */
typedef bool registration_fn(const struct registration *registration, void *context);

/* Reports each function in turn. On failure, which may follow some, appends an error reply's text.
 * To compile a source only once for many engines, pass the same `code` each time, empty at first; or else NULL. */
bool library_load(struct engine *engine, struct bytes source, struct buffer *code, registration_fn *on_function,
                  void *context, struct buffer *error);
