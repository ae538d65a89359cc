/* selector.h: one set of permissions: commands, keys and channels. A request must fit a single selector whole.
 *
 * Thread: whoever builds it; after that it is constant. */
#pragma once

#include "net/buffer.h"
#include "server/access/terms.h"
#include "server/commands/command.h"

#define RULE_IS_MALFORMED "Syntax error"

/* Zeroed, it allows nothing. */
struct selector {
    uint64_t commands[howmany(COMMANDS_MAX, 64)]; /* A bit for each id. */
    struct terms first_arguments;                 /* Such as "select|0", tagged with the command's id. */
    struct terms keys;                            /* Tagged with what they allow. */
    struct terms channels;
    bool has_all_keys, has_all_channels;

    /* How `commands` came about, so that it can be told in the user's own words. Tagged with their + or -. */
    bool began_with_all_commands;
    struct terms command_rules;
};

/* In rising order of how far a request got. */
enum denial_reason { NOT_DENIED, DENIED_COMMAND, DENIED_KEY, DENIED_CHANNEL, DENIED_LOGIN, DENIAL_REASONS };

struct verdict {
    enum denial_reason reason;
    int index; /* Of the key or channel among the arguments. */
};

/* Whether the text can be written to an ACL file and read back as one word. */
bool is_one_word(struct bytes text);

/* Applies a rule, which is not empty. Returns what is wrong with it, or NULL. */
const char *selector_apply(struct selector *selector, struct bytes rule);

struct selector selector_copy(const struct selector *selector);
void selector_clear(struct selector *selector);

/* The request must have the right arity. */
struct verdict selector_judge(const struct selector *selector, const struct request *request);
/* A pattern that is subscribed to must be one of the selector's, letter for letter. */
bool selector_allows_channel(const struct selector *selector, struct bytes name, bool is_pattern);
bool selector_reads_all_keys(const struct selector *selector);
bool selector_allows_everything(const struct selector *selector);

/* These append rules, each with a space before it. */
void selector_describe_commands(const struct selector *selector, struct buffer *text);
void selector_describe_keys(const struct selector *selector, struct buffer *text);
void selector_describe_channels(const struct selector *selector, struct buffer *text);
void selector_describe(const struct selector *selector, struct buffer *text);
