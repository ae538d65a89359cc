/* The commands that read a string, or change it in place as text or as a number. */
#include <math.h>

#include "net/real.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/shard/effects.h"
#include "server/shard/gate.h"

static struct bytes string_or_empty(const struct entry *entry) { return entry ? entry_string(entry) : BYTES(""); }

static void cmd_get(struct call *call)
{
    const struct entry *entry;
    if (key_read_as(call, call->argv[1], TYPE_STRING, &entry)) reply_string_value(call, entry);
}

static void cmd_mget(struct call *call)
{
    reply_array(call, (size_t)call->argc - 1);
    for (int i = 1; i < call->argc; i++) {
        const struct entry *entry = key_read(call, call->argv[i]);
        reply_string_value(call, entry && entry->type == TYPE_STRING ? entry : NULL);
    }
}

static void cmd_strlen(struct call *call)
{
    const struct entry *entry;
    if (key_read_as(call, call->argv[1], TYPE_STRING, &entry))
        reply_integer(call, (int64_t)string_or_empty(entry).size);
}

static void cmd_getrange(struct call *call)
{
    const struct entry *entry;
    int64_t start, end;
    size_t first, count;

    if (!arg_i64(call, 2, &start) || !arg_i64(call, 3, &end) || !key_read_as(call, call->argv[1], TYPE_STRING, &entry))
        return;

    struct bytes value = string_or_empty(entry);
    /* Unlike a list's, an end before the string's start means its first byte. */
    if (end < -(int64_t)value.size && !(start < 0 && start > end)) end = 0;
    clamp_range(start, end, value.size, &first, &count);
    reply_bulk(call, bytes_slice(value, first, first + count));
}

static void write_at(struct call *call, struct entry *entry, size_t offset, struct bytes text, const char *event)
{
    if (offset + text.size > (size_t)call->settings->proto_max_bulk_len) {
        reply_error(call, "ERR string exceeds maximum allowed size (proto-max-bulk-len)");
        return;
    }
    bytes_copy(key_patch_string(call, call->argv[1], &entry, offset, text.size), text);
    reply_integer(call, (int64_t)entry_string(entry).size);
    call_changed(call, call->argv[1], NOTIFY_STRING, event);
}

static void cmd_append(struct call *call)
{
    struct entry *entry;
    if (key_edit_as(call, call->argv[1], TYPE_STRING, &entry))
        write_at(call, entry, string_or_empty(entry).size, call->argv[2], "append");
}

static void cmd_setrange(struct call *call)
{
    struct entry *entry;
    int64_t offset;

    if (!arg_i64(call, 2, &offset)) return;
    if (offset < 0) {
        reply_error(call, "ERR offset is out of range");
        return;
    }
    if (!key_edit_as(call, call->argv[1], TYPE_STRING, &entry)) return;
    if (call->argv[3].size)
        write_at(call, entry, (size_t)offset, call->argv[3], "setrange");
    else
        reply_integer(call, (int64_t)string_or_empty(entry).size);
}

static void add_to_integer(struct call *call, int64_t delta)
{
    struct bytes key = call->argv[1];
    struct entry *entry;
    int64_t value = 0;

    if (!key_edit_as(call, key, TYPE_STRING, &entry)) return;
    if (entry && !bytes_to_i64(entry_string(entry), &value)) {
        reply_error(call, ERR_NOT_INTEGER);
    } else if (__builtin_add_overflow(value, delta, &value)) {
        reply_error(call, ERR_OVERFLOW);
    } else {
        key_put_string(call, key, entry, I64_BYTES(value), KEEP_DEADLINE);
        call_changed(call, key, NOTIFY_STRING, "incrby");
        reply_integer(call, value);
    }
}

static void cmd_incr(struct call *call) { add_to_integer(call, 1); }
static void cmd_decr(struct call *call) { add_to_integer(call, -1); }

static void cmd_incrby(struct call *call)
{
    int64_t delta;
    if (arg_i64(call, 2, &delta)) add_to_integer(call, delta);
}

static void cmd_decrby(struct call *call)
{
    int64_t delta;

    if (!arg_i64(call, 2, &delta)) return;
    if (delta == INT64_MIN)
        reply_error(call, "ERR decrement would overflow");
    else
        add_to_integer(call, -delta);
}

static void cmd_incrbyfloat(struct call *call)
{
    struct bytes key = call->argv[1];
    struct entry *entry;
    long double value = 0, delta;
    char digits[LONG_DOUBLE_TEXT_MAX];

    if (!key_edit_as(call, key, TYPE_STRING, &entry)) return;
    if ((entry && !bytes_to_long_double(entry_string(entry), &value)) || !bytes_to_long_double(call->argv[2], &delta)) {
        reply_error(call, ERR_NOT_FLOAT);
    } else if (!isfinite(value + delta)) {
        reply_error(call, "ERR increment would produce NaN or Infinity");
    } else {
        struct bytes text = {digits, (size_t)(write_long_double(digits, value + delta) - digits)};
        key_put_string(call, key, entry, text, KEEP_DEADLINE);
        call_changed(call, key, NOTIFY_STRING, "incrbyfloat");
        EFFECT(call, BYTES("SET"), key, text, BYTES("KEEPTTL"));
        reply_bulk(call, text);
    }
}

enum {
    READS = KEY_RO | KEY_ACCESS,
    COUNTS = KEY_RW | KEY_ACCESS | KEY_UPDATE,
    QUICK_WRITE = CMD_WRITE | CMD_DENYOOM | CMD_FAST
};

// clang-format off
static struct command commands[] = {
    {
        .name = "get", .run = cmd_get, .arity = 2, .keys = KEY_AT(1, READS), .flags = CMD_READONLY | CMD_FAST, .acl = ACL_STRING,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key", .summary = "Returns a key's string."},
    },
    {
        .name = "mget", .run = cmd_mget, .arity = -2, .keys = KEYS_FROM(1, READS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_STRING, .tips = TIP_ASK_BY_KEYS,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the number of keys", .syntax = "key [key ...]",
                 .summary = "Returns the strings of several keys, with null for any that holds none."},
    },
    {
        .name = "strlen", .run = cmd_strlen, .arity = 2, .keys = KEY_AT(1, KEY_RO),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_STRING,
        .docs = {.since = "2.2.0", .complexity = "O(1)", .syntax = "key", .summary = "Returns a string's length in bytes."},
    },
    {
        .name = "getrange", .run = cmd_getrange, .arity = 4, .keys = KEY_AT(1, READS), .flags = CMD_READONLY, .acl = ACL_STRING,
        .docs = {.since = "2.4.0", .complexity = "O(N) in the length returned", .syntax = "key start end",
                 .summary = "Returns the bytes of a string between two positions, both included."},
    },
    {
        .name = "substr", .run = cmd_getrange, .arity = 4, .keys = KEY_AT(1, READS), .flags = CMD_READONLY, .acl = ACL_STRING,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the length returned", .syntax = "key start end",
                 .summary = "An older name of GETRANGE."},
    },
    {
        .name = "append", .run = cmd_append, .arity = 3, .keys = KEY_AT(1, KEY_RW | KEY_INSERT), .flags = QUICK_WRITE, .acl = ACL_STRING,
        .docs = {.since = "2.0.0", .complexity = "O(1) on average", .syntax = "key value",
                 .summary = "Adds to the end of a string, creating it if it is absent."},
    },
    {
        .name = "setrange", .run = cmd_setrange, .arity = 4, .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING,
        .docs = {.since = "2.2.0", .complexity = "O(N) in the bytes written or added", .syntax = "key offset value",
                 .summary = "Overwrites part of a string, padding it with zeros if it is too short."},
    },
    {
        .name = "incr", .run = cmd_incr, .arity = 2, .keys = KEY_AT(1, COUNTS), .flags = QUICK_WRITE, .acl = ACL_STRING,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key", .summary = "Adds one to the integer at a key."},
    },
    {
        .name = "decr", .run = cmd_decr, .arity = 2, .keys = KEY_AT(1, COUNTS), .flags = QUICK_WRITE, .acl = ACL_STRING,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key", .summary = "Takes one from the integer at a key."},
    },
    {
        .name = "incrby", .run = cmd_incrby, .arity = 3, .keys = KEY_AT(1, COUNTS), .flags = QUICK_WRITE, .acl = ACL_STRING,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key increment",
                 .summary = "Adds to the integer at a key, counting from zero if it is absent."},
    },
    {
        .name = "decrby", .run = cmd_decrby, .arity = 3, .keys = KEY_AT(1, COUNTS), .flags = QUICK_WRITE, .acl = ACL_STRING,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key decrement",
                 .summary = "Takes from the integer at a key, counting from zero if it is absent."},
    },
    {
        .name = "incrbyfloat", .run = cmd_incrbyfloat, .arity = 3, .keys = KEY_AT(1, COUNTS), .flags = QUICK_WRITE, .acl = ACL_STRING,
        .docs = {.since = "2.6.0", .complexity = "O(1)", .syntax = "key increment",
                 .summary = "Adds to the decimal number at a key, counting from zero if it is absent."},
    },
};
// clang-format on
COMMAND_FAMILY("string", commands);
