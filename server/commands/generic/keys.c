/* The commands that take keys of any type by name. */
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/node.h"
#include "server/shard/execute.h"
#include "server/shard/gate.h"
#include "server/types/value.h"

#define ERR_SAME_OBJECT "ERR source and destination objects are the same"

static void cmd_del(struct call *call)
{
    int64_t count = 0;

    for (int i = 1; i < call->argc; i++) {
        struct entry *entry = key_edit(call, call->argv[i]);
        if (!entry) continue;
        key_delete(call, entry);
        call_changed(call, call->argv[i], NOTIFY_GENERIC, "del");
        count++;
    }
    reply_integer(call, count);
}

static void count_found(struct call *call, const struct entry *(*find)(struct call *call, struct bytes key))
{
    int64_t count = 0;

    for (int i = 1; i < call->argc; i++) count += find(call, call->argv[i]) != NULL;
    reply_integer(call, count);
}

static void cmd_exists(struct call *call) { count_found(call, key_peek); }

static void cmd_touch(struct call *call)
{
    call->flags &= ~CALL_NO_TOUCH;
    count_found(call, key_read);
}

static void cmd_type(struct call *call)
{
    const struct entry *entry = key_peek(call, call->argv[1]);
    reply_status(call, entry ? value_class_of(entry->type)->name : "none");
}

/* Returns false after an error. */
static bool rename_key(struct call *call, bool replaces, bool *was_renamed)
{
    struct bytes from = call->argv[1], to = call->argv[2];
    struct entry *entry = key_edit(call, from);

    if (!entry) return reply_error(call, ERR_NO_SUCH_KEY);
    struct entry *old = key_edit(call, to);
    *was_renamed = old != entry && (!old || replaces);
    if (!*was_renamed) return true;
    key_move(call, entry, call, to, old);
    call_changed(call, from, NOTIFY_GENERIC, "rename_from");
    call_changed(call, to, NOTIFY_GENERIC, "rename_to");
    return true;
}

static void cmd_rename(struct call *call)
{
    if (rename_key(call, true, &(bool){false})) reply_ok(call);
}

static void cmd_renamenx(struct call *call)
{
    bool was_renamed = false;
    if (rename_key(call, false, &was_renamed)) reply_integer(call, was_renamed);
}

static struct call in_database(const struct call *call, int index)
{
    struct call other = *call;
    call_select(&other, index);
    return other;
}

static bool parse_move(struct call *call, int *index)
{
    if (call->node->is_clustered) return reply_error(call, "ERR MOVE is not allowed in cluster mode");
    return arg_database(call, 2, index) && (*index != call->database_index || reply_error(call, ERR_SAME_OBJECT));
}

static void cmd_move(struct call *call)
{
    struct bytes key = call->argv[1];
    int index = 0;

    if (!parse_move(call, &index)) return;
    struct call target = in_database(call, index);
    struct entry *entry = key_edit(call, key);
    bool moves = entry && !key_edit(&target, key);

    if (moves) {
        key_move(call, entry, &target, key, NULL);
        call_changed(call, key, NOTIFY_GENERIC, "move_from");
        call_changed(&target, key, NOTIFY_GENERIC, "move_to");
    }
    reply_integer(call, moves);
}

static bool parse_copy(struct call *call, int *index, bool *replaces)
{
    for (int i = 3; i < call->argc; i++) {
        if (arg_is(call, i, "replace"))
            *replaces = true;
        else if (!arg_is(call, i, "db") || i + 1 == call->argc)
            return reply_error(call, ERR_SYNTAX);
        else if (!arg_database(call, ++i, index))
            return false;
    }
    return *index != call->database_index || !bytes_equal(call->argv[1], call->argv[2]) ||
           reply_error(call, ERR_SAME_OBJECT);
}

static void cmd_copy(struct call *call)
{
    struct bytes to = call->argv[2];
    int index = call->database_index;
    bool replaces = false;

    if (!parse_copy(call, &index, &replaces)) return;
    struct call target = in_database(call, index);
    const struct entry *entry = key_read(call, call->argv[1]);
    struct entry *old = entry ? key_edit(&target, to) : NULL;

    if (entry && (!old || replaces)) {
        key_copy(entry, &target, to, old);
        call_changed(&target, to, NOTIFY_GENERIC, "copy_to");
    }
    call->changed = target.changed;
    reply_integer(call, call->changed);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "del", .run = cmd_del, .arity = -2, .keys = KEYS_FROM(1, KEY_RM | KEY_DELETE), .flags = CMD_WRITE, .acl = ACL_KEYSPACE,
        .tips = TIP_ASK_BY_KEYS | TIP_JOIN_BY_SUM,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the number of keys", .syntax = "key [key ...]",
                 .summary = "Deletes keys. Large values are freed in the background."},
    },
    {
        .name = "unlink", .run = cmd_del, .arity = -2, .keys = KEYS_FROM(1, KEY_RM | KEY_DELETE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_KEYSPACE, .tips = TIP_ASK_BY_KEYS | TIP_JOIN_BY_SUM,
        .docs = {.since = "4.0.0", .complexity = "O(N) in the number of keys", .syntax = "key [key ...]", .summary = "The same as DEL."},
    },
    {
        .name = "exists", .run = cmd_exists, .arity = -2, .keys = KEYS_FROM(1, KEY_RO),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_KEYSPACE, .tips = TIP_ASK_BY_KEYS | TIP_JOIN_BY_SUM,
        .docs = {.since = "1.0.0", .complexity = "O(N) in the number of keys", .syntax = "key [key ...]",
                 .summary = "Counts how many of the keys exist."},
    },
    {
        .name = "touch", .run = cmd_touch, .arity = -2, .keys = KEYS_FROM(1, KEY_RO),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_KEYSPACE, .tips = TIP_ASK_BY_KEYS | TIP_JOIN_BY_SUM,
        .docs = {.since = "3.2.1", .complexity = "O(N) in the number of keys", .syntax = "key [key ...]",
                 .summary = "Marks keys as just used, and counts those that exist."},
    },
    {
        .name = "type", .run = cmd_type, .arity = 2, .keys = KEY_AT(1, KEY_RO), .flags = CMD_READONLY | CMD_FAST, .acl = ACL_KEYSPACE,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key", .summary = "Returns the type of a key's value."},
    },
    {
        .name = "rename", .run = cmd_rename, .arity = 3, .flags = CMD_WRITE, .acl = ACL_KEYSPACE,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE), .more_keys = KEY_AT(2, KEY_OW | KEY_UPDATE),
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key newkey",
                 .summary = "Gives a key another name, replacing any key of that name."},
    },
    {
        .name = "renamenx", .run = cmd_renamenx, .arity = 3, .flags = CMD_WRITE | CMD_FAST, .acl = ACL_KEYSPACE,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE), .more_keys = KEY_AT(2, KEY_OW | KEY_INSERT),
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key newkey", .summary = "Gives a key another name if that is free."},
    },
    {
        .name = "move", .run = cmd_move, .arity = 3, .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_KEYSPACE,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key db", .summary = "Moves a key to another database."},
    },
    {
        .name = "copy", .run = cmd_copy, .arity = -3, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_KEYSPACE,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS), .more_keys = KEY_AT(2, KEY_OW | KEY_UPDATE),
        .docs = {.since = "6.2.0", .complexity = "O(N) in a collection's size; O(1) for a string",
                 .syntax = "source destination [DB destination-db] [REPLACE]", .summary = "Copies a key's value and deadline."},
    },
};
// clang-format on
COMMAND_FAMILY("generic", commands);
