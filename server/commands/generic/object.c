/* OBJECT: what the server keeps about a key besides its value. None of it counts as use of the key. */
#include "server/commands/reply.h"
#include "server/shard/gate.h"
#include "server/shard/usage.h"
#include "server/types/value.h"

#define POLICY_NOTE \
    " Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."

/* Replies null for a key that is absent. */
static const struct entry *subject(struct call *call)
{
    const struct entry *entry = key_peek(call, call->argv[2]);

    if (!entry) reply_null(call);
    return entry;
}

static void cmd_object_encoding(struct call *call)
{
    const struct entry *entry = subject(call);
    if (entry) reply_text(call, value_encoding(entry));
}

static void cmd_object_refcount(struct call *call)
{
    if (subject(call)) reply_integer(call, 1);
}

static void cmd_object_idletime(struct call *call)
{
    const struct entry *entry = subject(call);

    if (!entry) return;
    if (usage_counts_frequency(call->settings))
        reply_error(call, "ERR An LFU maxmemory policy is selected, idle time not tracked." POLICY_NOTE);
    else
        reply_integer(call, usage_idle_seconds(call, entry));
}

static void cmd_object_freq(struct call *call)
{
    const struct entry *entry = subject(call);

    if (!entry) return;
    if (usage_counts_frequency(call->settings))
        reply_integer(call, usage_frequency(call, entry));
    else
        reply_error(call, "ERR An LFU maxmemory policy is not selected, access frequency not tracked." POLICY_NOTE);
}

#define ABOUT_A_KEY .arity = 3, .keys = KEY_AT(2, KEY_RO), .flags = CMD_READONLY, .acl = ACL_KEYSPACE

// clang-format off
static struct command commands[] = {
    {
        .name = "object", .arity = -2,
        .docs = {.since = "2.2.3", .summary = "Tells how a key is stored and used."},
    },
    {
        .name = "object|encoding", .run = cmd_object_encoding, ABOUT_A_KEY, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "2.2.3", .complexity = "O(1)", .syntax = "key",
                 .summary = "Names the form of a value, in Redis's terms."},
    },
    {
        .name = "object|freq", .run = cmd_object_freq, ABOUT_A_KEY, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "4.0.0", .complexity = "O(1)", .syntax = "key",
                 .summary = "Returns a key's logarithmic count of uses, under an LFU policy."},
    },
    {
        .name = "object|idletime", .run = cmd_object_idletime, ABOUT_A_KEY, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "2.2.3", .complexity = "O(1)", .syntax = "key",
                 .summary = "Returns the seconds since a key was last used, unless under an LFU policy."},
    },
    {
        .name = "object|refcount", .run = cmd_object_refcount, ABOUT_A_KEY, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "2.2.3", .complexity = "O(1)", .syntax = "key",
                 .summary = "Returns 1 for a key that exists."},
    },
    HELP_ROW("object", "6.2.0", ACL_KEYSPACE),
};
// clang-format on
COMMAND_FAMILY("generic", commands);
