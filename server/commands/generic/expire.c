/* The commands that set and read a key's deadline. */
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/shard/gate.h"

enum condition { IF_NONE = 1, IF_ANY = 2, IF_LATER = 4, IF_EARLIER = 8 };

static bool parse_conditions(struct call *call, unsigned *conditions)
{
    for (int i = 3; i < call->argc; i++) {
        unsigned condition = arg_is(call, i, "nx")   ? IF_NONE
                             : arg_is(call, i, "xx") ? IF_ANY
                             : arg_is(call, i, "gt") ? IF_LATER
                             : arg_is(call, i, "lt") ? IF_EARLIER
                                                     : 0;
        if (!condition) return reply_errorf(call, "ERR Unsupported option %.*s", BYTES_IN_FULL(call->argv[i]));
        *conditions |= condition;
    }
    if (*conditions & IF_NONE && *conditions != IF_NONE)
        return reply_error(call, "ERR NX and XX, GT or LT options at the same time are not compatible");
    if (*conditions & IF_LATER && *conditions & IF_EARLIER)
        return reply_error(call, "ERR GT and LT options at the same time are not compatible");
    return true;
}

static unsigned conditions_met(int64_t current, int64_t wanted)
{
    return (current == NO_DEADLINE ? IF_NONE : IF_ANY) | (wanted > current ? IF_LATER : 0) |
           (wanted < current ? IF_EARLIER : 0);
}

static void expire(struct call *call, enum time_form form)
{
    unsigned conditions = 0;
    int64_t number, deadline_unix_ms;

    if (!parse_conditions(call, &conditions) || !arg_i64(call, 2, &number)) return;
    if (!deadline_from(call, number, form, &deadline_unix_ms)) {
        reply_errorf(call, "ERR invalid expire time in '%s' command", call->command->name);
        return;
    }
    struct entry *entry = key_edit(call, call->argv[1]);
    bool applies = entry && !(conditions & ~conditions_met(entry_deadline(entry), deadline_unix_ms));
    reply_integer(call, applies && key_change_deadline(call, call->argv[1], entry, deadline_unix_ms));
}

static void cmd_expire(struct call *call) { expire(call, TIME_SECONDS); }
static void cmd_pexpire(struct call *call) { expire(call, TIME_MILLISECONDS); }
static void cmd_expireat(struct call *call) { expire(call, TIME_UNIX_SECONDS); }
static void cmd_pexpireat(struct call *call) { expire(call, TIME_UNIX_MILLISECONDS); }

static void cmd_persist(struct call *call)
{
    struct entry *entry = key_edit(call, call->argv[1]);
    reply_integer(call, entry && key_change_deadline(call, call->argv[1], entry, NO_DEADLINE));
}

static void reply_deadline(struct call *call, int64_t origin_unix_ms, uint64_t unit_ms)
{
    const struct entry *entry = key_peek(call, call->argv[1]);

    if (!entry || entry_deadline(entry) == NO_DEADLINE) {
        reply_integer(call, entry ? -1 : -2);
        return;
    }
    /* The largest number means "no deadline", so a client's is kept as one less. */
    int64_t deadline_unix_ms = entry_deadline(entry) == NO_DEADLINE - 1 ? INT64_MAX : entry_deadline(entry);
    uint64_t span_ms = (uint64_t)MAX(deadline_unix_ms - origin_unix_ms, 0);
    reply_integer(call, (int64_t)((span_ms + unit_ms / 2) / unit_ms));
}

static void cmd_ttl(struct call *call) { reply_deadline(call, call->now_unix_ms, 1000); }
static void cmd_pttl(struct call *call) { reply_deadline(call, call->now_unix_ms, 1); }
static void cmd_expiretime(struct call *call) { reply_deadline(call, 0, 1000); }
static void cmd_pexpiretime(struct call *call) { reply_deadline(call, 0, 1); }

#define SETS_DEADLINE .keys = KEY_AT(1, KEY_RW | KEY_UPDATE), .flags = CMD_WRITE | CMD_FAST, .acl = ACL_KEYSPACE
#define READS_DEADLINE .keys = KEY_AT(1, KEY_RO | KEY_ACCESS), .flags = CMD_READONLY | CMD_FAST, .acl = ACL_KEYSPACE
#define HEAP_COST "O(log N) in the keys with deadlines; O(1) to put one off"

// clang-format off
static struct command commands[] = {
    {
        .name = "expire", .run = cmd_expire, .arity = -3, SETS_DEADLINE,
        .docs = {.since = "1.0.0", .complexity = HEAP_COST, .syntax = "key seconds [NX | XX | GT | LT]",
                 .summary = "Makes a key expire after some seconds."},
    },
    {
        .name = "pexpire", .run = cmd_pexpire, .arity = -3, SETS_DEADLINE,
        .docs = {.since = "2.6.0", .complexity = HEAP_COST, .syntax = "key milliseconds [NX | XX | GT | LT]",
                 .summary = "Makes a key expire after some milliseconds."},
    },
    {
        .name = "expireat", .run = cmd_expireat, .arity = -3, SETS_DEADLINE,
        .docs = {.since = "1.2.0", .complexity = HEAP_COST, .syntax = "key unix-time-seconds [NX | XX | GT | LT]",
                 .summary = "Makes a key expire at a Unix time in seconds."},
    },
    {
        .name = "pexpireat", .run = cmd_pexpireat, .arity = -3, SETS_DEADLINE,
        .docs = {.since = "2.6.0", .complexity = HEAP_COST, .syntax = "key unix-time-milliseconds [NX | XX | GT | LT]",
                 .summary = "Makes a key expire at a Unix time in milliseconds."},
    },
    {
        .name = "persist", .run = cmd_persist, .arity = 2, SETS_DEADLINE,
        .docs = {.since = "2.2.0", .complexity = "O(log N) in the keys with deadlines", .syntax = "key",
                 .summary = "Removes a key's deadline."},
    },
    {
        .name = "ttl", .run = cmd_ttl, .arity = 2, READS_DEADLINE, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key",
                 .summary = "Returns the seconds that a key has left; -1 if it has no deadline, -2 if it is absent."},
    },
    {
        .name = "pttl", .run = cmd_pttl, .arity = 2, READS_DEADLINE, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "2.6.0", .complexity = "O(1)", .syntax = "key", .summary = "Like TTL, in milliseconds."},
    },
    {
        .name = "expiretime", .run = cmd_expiretime, .arity = 2, READS_DEADLINE,
        .docs = {.since = "7.0.0", .complexity = "O(1)", .syntax = "key",
                 .summary = "Returns a key's deadline in Unix seconds; -1 if it has none, -2 if it is absent."},
    },
    {
        .name = "pexpiretime", .run = cmd_pexpiretime, .arity = 2, READS_DEADLINE,
        .docs = {.since = "7.0.0", .complexity = "O(1)", .syntax = "key", .summary = "Like EXPIRETIME, in milliseconds."},
    },
};
// clang-format on
COMMAND_FAMILY("generic", commands);
