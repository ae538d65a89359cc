/* effects.h: a shard's changes as deterministic commands, for the log and for replicas.
 *
 * A command that called call_changed is recorded as it was sent. One whose result depends on the clock, on chance or
 * on blocking states its effects instead, in forms that Redis 7.0 knows wherever they exist. The effects of one
 * command, transaction or script are one unit: if there are several, MULTI and EXEC enclose them.
 *
 * Thread: whoever holds call->shard. */
#pragma once

#include "net/arena.h"
#include "server/commands/call.h"

/* What a worker's calls have changed since it last published. */
struct effects {
    struct buffer commands;                      /* A spool. */
    size_t unit_start, unit_length;              /* The unit under way: its offset, and its number of effects. */
    int first_database, unit_database, database; /* Selected at the start, at unit_start, and at the end. */
    bool has_news;                               /* The batch under way has had effects, or has tried to write. */
    int64_t room;                                /* Bytes of `commands` that the log has space for; see log_space.h. */
};

void effects_end_unit(struct effects *effects);

/* Takes the first command off effects that were recorded here. Its arguments go into the arena. */
struct request effects_take(struct bytes *commands, struct arena *arena);

void effects_select(struct buffer *commands, int database_index);

/* Starts an effect of `argc` words, the name among them, which must all follow through effect_word. */
void effect_begin(struct call *call, size_t argc);
void effect_word(struct call *call, struct bytes word);

void effect_state(struct call *call, const struct bytes *argv, size_t argc);

#define EFFECT(call, ...)                                   \
    effect_state(call, (const struct bytes[]){__VA_ARGS__}, \
                 sizeof((const struct bytes[]){__VA_ARGS__}) / sizeof(struct bytes))

/* Whether the unit under way has passed client-query-buffer-limit. Its effects stay in memory until it ends, so
 * whatever can make any amount of them from a short request stops then. */
bool effects_unit_is_full(const struct call *call);

/* Whether anything reads the effects. Stating them is always safe; this lets a handler skip preparing them. */
bool effects_wanted(const struct call *call);
