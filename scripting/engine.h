/* engine.h: a sandboxed Lua state that compiles and runs scripts, or holds function libraries (library.h).
 *
 * Thread: any, one at a time. */
#pragma once

#include "scripting/host.h"

enum engine_kind { ENGINE_FOR_EVAL, ENGINE_FOR_FUNCTIONS };

/* A routine is compiled code inside one engine: a script, or a library's function. */
enum { NO_ROUTINE = 0 };

struct invocation {
    int routine;
    struct bytes name; /* For error texts: a script's digest, or a function's name. */
    const struct bytes *keys, *arguments;
    int key_count, argument_count;
    struct resp_writer *reply;
};

/* How a script ended, if with an error. */
struct script_failure {
    struct bytes error; /* Without data if there was none. It lasts until the engine is used again. */
    bool from_command;  /* It is a command's error, passed on. */
};

struct engine;

struct engine *engine_create(enum engine_kind kind);
void engine_destroy(struct engine *engine);

/* Bounds the engine's memory, and also the size of each reply. */
void engine_limit_memory(struct engine *engine, size_t bytes);
size_t engine_memory(const struct engine *engine);

/* Takes source without its shebang. On failure, appends an error reply's text and returns NO_ROUTINE. */
int engine_compile(struct engine *engine, struct bytes body, struct buffer *error);
void engine_forget(struct engine *engine, int routine);

/* Writes one reply, unless that would be an error. */
struct script_failure engine_run(struct engine *engine, const struct invocation *invocation, struct script_host *host);
