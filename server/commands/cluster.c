/* CLUSTER, for a cluster of one node. */
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/front/client.h"
#include "server/messaging/pubsub.h"
#include "server/node.h"
#include "server/shard/execute.h"
#include "server/shard/shard.h"

enum { BUS_PORT_OFFSET = 10000 };

static bool check_enabled(struct call *call)
{
    return call->node->is_clustered || reply_error(call, "ERR This instance has cluster support disabled");
}

/* No peer has told a lone node its address, but the one that this client reached it at evidently works. */
static const char *own_address(const struct call *call)
{
    if (call->settings->cluster_announce_ip[0]) return call->settings->cluster_announce_ip;
    return call->client && call->client->local.host[0] ? call->client->local.host : "127.0.0.1";
}

static void cmd_cluster_keyslot(struct call *call)
{
    if (check_enabled(call)) reply_integer(call, key_slot(call->argv[2]));
}

static void cmd_cluster_myid(struct call *call)
{
    if (check_enabled(call)) reply_text(call, call->node->cluster.node_id);
}

static void cmd_cluster_myshardid(struct call *call)
{
    if (check_enabled(call)) reply_text(call, call->node->cluster.shard_id);
}

static void cmd_cluster_info(struct call *call)
{
    int owned = call->node->cluster.owned_count;
    struct buffer text = {0};

    if (!check_enabled(call)) return;
    buffer_printf(&text,
                  "cluster_state:%s\r\ncluster_slots_assigned:%d\r\ncluster_slots_ok:%d\r\ncluster_slots_pfail:0\r\n"
                  "cluster_slots_fail:0\r\ncluster_known_nodes:1\r\ncluster_size:%d\r\ncluster_current_epoch:0\r\n"
                  "cluster_my_epoch:0\r\n",
                  owned == SLOT_COUNT ? "ok" : "fail", owned, owned, owned > 0);
    reply_verbatim(call, buffer_bytes(&text));
    buffer_free(&text);
}

static void cmd_cluster_nodes(struct call *call)
{
    const struct cluster *cluster = &call->node->cluster;
    int64_t port = call->settings->port;
    struct buffer text = {0};

    if (!check_enabled(call)) return;
    buffer_printf(&text, "%s %s:%ld@%ld myself,master - 0 0 0 connected", cluster->node_id, own_address(call), port,
                  port + BUS_PORT_OFFSET);
    for (int first = 0, last; cluster_next_range(cluster, &first, &last); first = last + 1)
        buffer_printf(&text, first == last ? " %d" : " %d-%d", first, last);
    buffer_append_char(&text, '\n');
    reply_verbatim(call, buffer_bytes(&text));
    buffer_free(&text);
}

static void cmd_cluster_slots(struct call *call)
{
    const struct cluster *cluster = &call->node->cluster;

    if (!check_enabled(call)) return;
    size_t mark = reply_open(call), count = 0;
    for (int first = 0, last; cluster_next_range(cluster, &first, &last); first = last + 1, count++) {
        reply_array(call, 3);
        reply_integer(call, first);
        reply_integer(call, last);
        reply_array(call, 4);
        reply_text(call, own_address(call));
        reply_integer(call, call->settings->port);
        reply_text(call, cluster->node_id);
        reply_map(call, 0);
    }
    reply_close(call, mark, RESP_ARRAY, count);
}

static void reply_own_node(struct call *call)
{
    reply_map(call, 7);
    reply_text(call, "id");
    reply_text(call, call->node->cluster.node_id);
    reply_text(call, "port");
    reply_integer(call, call->settings->port);
    reply_text(call, "ip");
    reply_text(call, own_address(call));
    reply_text(call, "endpoint");
    reply_text(call, own_address(call));
    reply_text(call, "role");
    reply_text(call, "master");
    reply_text(call, "replication-offset");
    reply_integer(call, 0);
    reply_text(call, "health");
    reply_text(call, "online");
}

static void cmd_cluster_shards(struct call *call)
{
    if (!check_enabled(call)) return;
    reply_array(call, 1);
    reply_map(call, 2);
    reply_text(call, "slots");

    size_t mark = reply_open(call), count = 0;
    for (int first = 0, last; cluster_next_range(&call->node->cluster, &first, &last); first = last + 1, count += 2) {
        reply_integer(call, first);
        reply_integer(call, last);
    }
    reply_close(call, mark, RESP_ARRAY, count);
    reply_text(call, "nodes");
    reply_array(call, 1);
    reply_own_node(call);
}

static bool arg_slot(struct call *call, int index, int64_t *slot)
{
    return arg_i64_between(call, index, 0, SLOT_COUNT - 1, "ERR Invalid or out of range slot", slot);
}

static bool choose_range(struct call *call, int64_t first, int64_t last, bool adding, bool chosen[SLOT_COUNT])
{
    if (first > last)
        return reply_errorf(call, "ERR start slot number %ld is greater than end slot number %ld", first, last);
    for (int slot = (int)first; slot <= last; slot++) {
        if (cluster_owns(&call->node->cluster, slot) == adding)
            return reply_errorf(call, "ERR Slot %d is already %s", slot, adding ? "busy" : "unassigned");
        if (chosen[slot]) return reply_errorf(call, "ERR Slot %d specified multiple times", slot);
        chosen[slot] = true;
    }
    return true;
}

/* `width` is the number of arguments that name a range: one slot, or its two ends. */
static void change_slots(struct call *call, bool adding, int width)
{
    bool chosen[SLOT_COUNT] = {0};
    int64_t first, last;

    if (!check_enabled(call)) return;
    if (call->argc % width) {
        reply_arity_error(call);
        return;
    }
    for (int i = 2; i < call->argc; i += width)
        if (!arg_slot(call, i, &first) || !arg_slot(call, i + width - 1, &last) ||
            !choose_range(call, first, last, adding, chosen))
            return;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (!chosen[slot]) continue;
        cluster_set_owned(&call->node->cluster, slot, adding);
        if (!adding) pubsub_drop_slot(call->node, slot);
    }
    reply_ok(call);
}

static void cmd_cluster_addslots(struct call *call) { change_slots(call, true, 1); }
static void cmd_cluster_addslotsrange(struct call *call) { change_slots(call, true, 2); }
static void cmd_cluster_delslots(struct call *call) { change_slots(call, false, 1); }
static void cmd_cluster_delslotsrange(struct call *call) { change_slots(call, false, 2); }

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

/* ASKING, READONLY and READWRITE only matter while slots move, or on a replica. */
static void cmd_redirection_mode(struct call *call)
{
    if (check_enabled(call)) reply_ok(call);
}

enum { READING_FLAGS = CMD_LOADING | CMD_STALE, CHANGING_FLAGS = CMD_ADMIN | CMD_STALE };

// clang-format off
static struct command commands[] = {
    {
        .name = "cluster", .arity = -2,
        .docs = {.since = "3.0.0", .summary = "Describes the cluster and assigns its slots."},
    },
    {
        .name = "cluster|keyslot", .run = cmd_cluster_keyslot, .arity = 3, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS | CMD_EAGER,
        .docs = {.since = "3.0.0", .complexity = "O(N) in the key's length", .syntax = "key", .summary = "Returns a key's slot."},
    },
    {
        .name = "cluster|myid", .run = cmd_cluster_myid, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .summary = "Returns the node's id."},
    },
    {
        .name = "cluster|myshardid", .run = cmd_cluster_myshardid, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS,
        .docs = {.since = "7.2.0", .complexity = "O(1)", .summary = "Returns the id that a primary shares with its replicas."},
    },
    {
        .name = "cluster|info", .run = cmd_cluster_info, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .summary = "Returns the cluster's state."},
    },
    {
        .name = "cluster|nodes", .run = cmd_cluster_nodes, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = "O(N) in the number of slots", .summary = "Describes each node in one line."},
    },
    {
        .name = "cluster|slots", .run = cmd_cluster_slots, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = "O(N) in the number of slots", .summary = "Returns the node for each range of slots."},
    },
    {
        .name = "cluster|shards", .run = cmd_cluster_shards, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS,
        .docs = {.since = "7.0.0", .complexity = "O(N) in the number of slots", .summary = "Returns each primary with its slots."},
    },
    {
        .name = "cluster|addslots", .run = cmd_cluster_addslots, .arity = -3, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = "O(N) in the number of slots", .syntax = "slot [slot ...]",
                 .summary = "Makes the node serve slots."},
    },
    {
        .name = "cluster|addslotsrange", .run = cmd_cluster_addslotsrange, .arity = -4, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "7.0.0", .complexity = "O(N) in the number of slots",
                 .syntax = "start-slot end-slot [start-slot end-slot ...]", .summary = "Makes the node serve ranges of slots."},
    },
    {
        .name = "cluster|delslots", .run = cmd_cluster_delslots, .arity = -3, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = "O(N) in the number of slots", .syntax = "slot [slot ...]",
                 .summary = "Makes the node stop serving slots. Their keys stay."},
    },
    {
        .name = "cluster|delslotsrange", .run = cmd_cluster_delslotsrange, .arity = -4, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "7.0.0", .complexity = "O(N) in the number of slots", .syntax = "start-slot end-slot [start-slot end-slot ...]",
                 .summary = "Makes the node stop serving ranges of slots. Their keys stay."},
    },
    {
        .name = "cluster|countkeysinslot", .run = cmd_cluster_countkeysinslot, .arity = 3, .scope = SCOPE_SHARD,
        .reroute = route_to_named_slot, .flags = CMD_STALE,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .syntax = "slot", .summary = "Counts the keys in a slot."},
    },
    {
        .name = "cluster|getkeysinslot", .run = cmd_cluster_getkeysinslot, .arity = 4, .scope = SCOPE_SHARD,
        .reroute = route_to_named_slot, .flags = CMD_STALE,
        .docs = {.since = "3.0.0", .complexity = "O(N) in the count", .syntax = "slot count", .summary = "Returns keys of a slot."},
    },
    HELP_ROW("cluster", "5.0.0", 0),
    {
        .name = "asking", .run = cmd_redirection_mode, .arity = 1, .scope = SCOPE_ANYWHERE,
        .flags = CMD_FAST | CMD_EAGER, .acl = ACL_CONNECTION,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .summary = "Follows an ASK redirection. A lone node sends none."},
    },
    {
        .name = "readonly", .run = cmd_redirection_mode, .arity = 1, .scope = SCOPE_ANYWHERE,
        .flags = READING_FLAGS | CMD_FAST | CMD_EAGER, .acl = ACL_CONNECTION,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .summary = "Allows reads from a replica. On a primary it changes nothing."},
    },
    {
        .name = "readwrite", .run = cmd_redirection_mode, .arity = 1, .scope = SCOPE_ANYWHERE,
        .flags = READING_FLAGS | CMD_FAST | CMD_EAGER, .acl = ACL_CONNECTION,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .summary = "Undoes READONLY."},
    },
};
// clang-format on
COMMAND_FAMILY("cluster", commands);
