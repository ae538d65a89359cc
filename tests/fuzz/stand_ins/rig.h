/* rig.h: a whole node without threads or sockets. Its workers take their turns when the fuzzer lets them, and whenever
 * it would have to wait for one. Commands that reach beyond the node's memory are refused.
 *
 * Thread: the fuzzer's. */
#pragma once

#include "net/loop.h"
#include "server/commands/command.h"
#include "server/node.h"

/* A client. Zeroed, it is not connected. */
struct caller {
    struct wire *wire; /* The server's end. */
    struct buffer replies;
};

/* The choices that an input makes with one byte. */
enum rig_choice { RIG_CLUSTERED = 1, RIG_SMALL_FORMS = 2, RIG_VALKEY = 4, RIG_EVENTS = 8 };

void rig_set_up(void);

/* Returns an empty node, which is the current one until rig_end has emptied it again. */
struct node *rig_begin(uint8_t choices);
void rig_end(void);

/* Drops all keys, libraries and notes. */
void rig_empty(void);

/* Runs the workers until they would sleep. */
void rig_settle(void);

void caller_connect(struct caller *caller, unsigned worker_index);
/* The request runs with the next rig_settle. */
void caller_send(struct caller *caller, const struct bytes *argv, int argc);
void caller_hang_up(struct caller *caller);

/* Runs a request on the rig's own connection. The reply lasts until the next one. */
struct bytes rig_ask(const struct bytes *argv, int argc);
#define RIG_ASK(...) rig_ask((const struct bytes[]){__VA_ARGS__}, (int)COUNT_OF(((const struct bytes[]){__VA_ARGS__})))

/* The same for an inline command. */
struct bytes rig_ask_line(struct bytes line);

/* Whether the fuzzer may run the command. */
bool rig_allows(const struct command *command);

/* The settings that it may change. Ends with NULL. */
extern const char *const rig_free_settings[];
