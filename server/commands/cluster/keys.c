/* The keys of slots, and how a connection takes redirections. */
#include "server/commands/cluster/common.h"
#include "server/shard/execute.h"
#include "server/shard/shard.h"

static void cmd_cluster_keyslot(struct call *call)
{
    if (call->node->is_clustered || check_enabled(call)) reply_integer(call, key_slot(call->argv[2]));
}

static void route_to_named_slot(struct node *node, const struct bytes *argv, UNUSED int argc, struct route *route)
{
    int64_t slot;
    if (node->is_clustered && bytes_to_i64(argv[2], &slot) && slot >= 0 && slot < SLOT_COUNT) route->slot = (int)slot;
}

/* The table of the slot in argument 2, or NULL after an error. */
static const struct table *named_table(struct call *call, const char *range_error)
{
    int64_t slot;

    if (!check_enabled(call) || !arg_i64(call, 2, &slot) ||
        !arg_i64_between(call, 2, 0, SLOT_COUNT - 1, range_error, &slot))
        return NULL;
    call_move_to_slot(call, (int)slot);
    return keyspace_table(&call->database->keyspace, call->slot);
}

static void cmd_cluster_countkeysinslot(struct call *call)
{
    const struct table *table = named_table(call, "ERR Invalid slot");
    if (table) reply_integer(call, (int64_t)table_count(table));
}

static void cmd_cluster_getkeysinslot(struct call *call)
{
    const char *range_error = "ERR Invalid slot or number of keys";
    const struct table *table = named_table(call, range_error);
    struct table_iterator iterator = {0};
    int64_t wanted;

    if (!table || !arg_i64(call, 3, &wanted) || !arg_i64_between(call, 3, 0, INT64_MAX, range_error, &wanted)) return;
    size_t count = MIN((size_t)wanted, table_count(table));
    reply_array(call, count);
    while (count--) reply_bulk(call, entry_key(table_next(table, &iterator)));
}

static void set_call_flag(struct call *call, enum call_flag flag, bool is_set)
{
    if (!check_enabled(call)) return;
    call->client->call_flags = (call->client->call_flags & ~flag) | (is_set ? flag : 0);
    reply_ok(call);
}

static void cmd_asking(struct call *call) { set_call_flag(call, CALL_ASKING, true); }
static void cmd_readonly(struct call *call) { set_call_flag(call, CALL_READS_REPLICA, true); }
static void cmd_readwrite(struct call *call) { set_call_flag(call, CALL_READS_REPLICA, false); }

enum { MODE_FLAGS = CMD_FAST | CMD_EAGER };

// clang-format off
static struct command commands[] = {
    {
        .name = "cluster", .arity = -2,
        .docs = {.since = "3.0.0", .summary = "Describes and manages the cluster."},
    },
    HELP_ROW("cluster", "5.0.0", 0),
    {
        .name = "cluster|keyslot", .run = cmd_cluster_keyslot, .arity = 3, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS | CMD_EAGER,
        .docs = {.since = "3.0.0", .complexity = "O(N) in the key's length", .syntax = "key", .summary = "Returns a key's slot."},
    },
    {
        .name = "cluster|countkeysinslot", .run = cmd_cluster_countkeysinslot, .arity = 3, .scope = SCOPE_SHARD,
        .reroute = route_to_named_slot, .flags = CMD_STALE,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .syntax = "slot", .summary = "Counts the keys in a slot."},
    },
    {
        .name = "cluster|getkeysinslot", .run = cmd_cluster_getkeysinslot, .arity = 4, .scope = SCOPE_SHARD,
        .reroute = route_to_named_slot, .flags = CMD_STALE, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "3.0.0", .complexity = "O(N) in the count", .syntax = "slot count", .summary = "Returns keys of a slot."},
    },
    {
        .name = "asking", .run = cmd_asking, .arity = 1, .scope = SCOPE_CONNECTION, .flags = MODE_FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .summary = "Lets the next command or transaction use a slot that is being imported."},
    },
    {
        .name = "readonly", .run = cmd_readonly, .arity = 1, .scope = SCOPE_CONNECTION,
        .flags = READING_FLAGS | MODE_FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .summary = "Has a replica answer reads itself, instead of redirecting them."},
    },
    {
        .name = "readwrite", .run = cmd_readwrite, .arity = 1, .scope = SCOPE_CONNECTION,
        .flags = READING_FLAGS | MODE_FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .summary = "Undoes READONLY."},
    },
};
// clang-format on
COMMAND_FAMILY("cluster", commands);
