/* The subcommands that describe the cluster. */
#include "server/cluster/routes.h"
#include "server/commands/cluster/common.h"
#include "slots/nodes_text.h"

/* No peer tells a lone node its address, but the one that this client reached it at evidently works. */
static const char *ip_of(const struct call *call, const struct agent *agent, const struct member *member)
{
    bool is_known = member->address.ip[0] && (agent->topology.count > 1 || agent->options.address.ip[0]);

    if (is_known || member != agent->topology.myself) return member->address.ip;
    return call->client && call->client->local.host[0] ? call->client->local.host : "127.0.0.1";
}

static bool uses_tls(const struct call *call) { return call->client && call->client->tls; }

VIEW(myid) { reply_text(call, agent->topology.myself->id.text); }
VIEW(myshardid) { reply_text(call, member_leader(agent->topology.myself)->shard_id.text); }

static void describe_traffic(const uint64_t *counts, const char *direction, struct buffer *text)
{
    static const char *const names[PACKET_TYPES] = {"ping",    "pong",     "meet",        "fail",
                                                    "publish", "auth-req", "auth-ack",    "update",
                                                    "mfstart", "module",   "publishshard"};
    uint64_t total = 0;

    for (int type = 0; type < PACKET_TYPES; total += counts[type++])
        if (counts[type])
            buffer_printf(text, "cluster_stats_messages_%s_%s:%lu\r\n", names[type], direction, counts[type]);
    buffer_printf(text, "cluster_stats_messages_%s:%lu\r\n", direction, total);
}

VIEW(info)
{
    const struct topology *topology = &agent->topology;
    const struct control *control = call->node->cluster.control;
    int assigned = 0, suspected = 0, failed = 0;
    size_t in_sync = member_leader(topology->myself)->roll.count;
    struct buffer text = {0};

    FOR_EACH_MEMBER(member, topology) {
        assigned += member->slot_count;
        suspected += member->flags & NODE_SUSPECTED ? member->slot_count : 0;
        failed += member->flags & NODE_FAILED ? member->slot_count : 0;
    }
    /* The state is that of the routes, so that whoever sees "ok" is served. */
    buffer_printf(
        &text,
        "cluster_state:%s\r\ncluster_slots_assigned:%d\r\ncluster_slots_ok:%d\r\ncluster_slots_pfail:%d\r\n"
        "cluster_slots_fail:%d\r\ncluster_known_nodes:%zu\r\ncluster_size:%zu\r\ncluster_current_epoch:%lu\r\n"
        "cluster_my_epoch:%lu\r\n",
        agent->is_up && call->node->cluster.routes->is_up ? "ok" : "fail", assigned, assigned - suspected - failed,
        suspected, failed, topology->count, topology_voter_count(topology), topology->current_epoch,
        member_leader(topology->myself)->config_epoch);
    describe_traffic(control->bus.sent_counts, "sent", &text);
    describe_traffic(control->bus.received_counts, "received", &text);
    buffer_printf(&text, "total_cluster_links_buffer_limit_exceeded:%lu\r\ncluster_replicas_in_sync:%zu\r\n",
                  control->bus.overflow_count, in_sync);
    reply_verbatim(call, buffer_bytes(&text));
    buffer_free(&text);
}

VIEW(nodes)
{
    struct buffer text = {0};

    FOR_EACH_MEMBER(member, &agent->topology) {
        nodes_text_describe(&agent->topology, member, ip_of(call, agent, member), uses_tls(call), &text);
        buffer_append_char(&text, '\n');
    }
    reply_verbatim(call, buffer_bytes(&text));
    buffer_free(&text);
}

static void reply_replicas(struct call *call, const struct agent *agent, const struct member *primary)
{
    struct buffer line = {0};

    reply_array(call, topology_replica_count(&agent->topology, primary));
    FOR_EACH_MEMBER(member, &agent->topology) {
        if (member->primary != primary) continue;
        line.size = 0;
        nodes_text_describe(&agent->topology, member, ip_of(call, agent, member), uses_tls(call), &line);
        reply_bulk(call, buffer_bytes(&line));
    }
    buffer_free(&line);
}

VIEW(replicas)
{
    const struct member *primary = arg_member(call, agent, 2, ERR_UNKNOWN_NODE);

    if (primary && member_is_replica(primary))
        reply_error(call, "ERR The specified node is not a master");
    else if (primary)
        reply_replicas(call, agent, primary);
}

VIEW(count_failure_reports)
{
    struct member *member = arg_member(call, agent, 2, ERR_UNKNOWN_NODE);
    if (member) reply_integer(call, (int64_t)agent_suspicion_count(agent, member));
}

static uint64_t offset_of(const struct agent *agent, const struct member *member)
{
    return member == agent->topology.myself ? agent_offset(agent) : member->contact.offset;
}

/* Whether a replica has its primary's data. */
static bool is_loaded(const struct agent *agent, const struct member *member)
{
    const struct roll *roll = &member_leader(member)->roll;
    return !member_is_replica(member) || offset_of(agent, member) ||
           (roll_is_binding(roll) && roll_admits(roll, &member->id));
}

static void reply_slot_server(struct call *call, const struct agent *agent, const struct member *member)
{
    int64_t type = call->settings->cluster_endpoint_type;
    const char *ip = ip_of(call, agent, member);
    bool adds_ip = type != ENDPOINT_IP, adds_hostname = type != ENDPOINT_HOSTNAME && member->hostname[0];

    reply_array(call, 4);
    if (type == ENDPOINT_UNKNOWN)
        reply_null(call);
    else
        reply_text(call, member_endpoint(member, ip, call->settings));
    reply_integer(call, member_port(&agent->topology, member, uses_tls(call)));
    reply_text(call, member->id.text);
    reply_map(call, adds_ip + adds_hostname);
    if (adds_ip) reply_text_field(call, "ip", ip);
    if (adds_hostname) reply_text_field(call, "hostname", member->hostname);
}

static void reply_slot_range(struct call *call, const struct agent *agent, const struct member *owner, int first,
                             int last)
{
    size_t mark = reply_open(call), count = 3;

    reply_integer(call, first);
    reply_integer(call, last);
    reply_slot_server(call, agent, owner);
    FOR_EACH_MEMBER(member, &agent->topology) {
        if (member->primary != owner || member->flags & NODE_FAILED || !is_loaded(agent, member)) continue;
        reply_slot_server(call, agent, member);
        count++;
    }
    reply_close(call, mark, RESP_ARRAY, count);
}

VIEW(slots)
{
    size_t mark = reply_open(call), count = 0;
    struct slot_set left = {0};

    FOR_EACH_MEMBER(member, &agent->topology) slot_set_unite(&left, &member->slots);
    for (int first = 0, last; (first = slot_set_next(&left, first)) < SLOT_COUNT; first = last + 1, count++) {
        const struct member *owner = topology_owner(&agent->topology, first);

        slot_set_next_range(&owner->slots, &first, &last);
        reply_slot_range(call, agent, owner, first, last);
    }
    reply_close(call, mark, RESP_ARRAY, count);
}

static void reply_shard_member(struct call *call, const struct agent *agent, const struct member *member)
{
    const char *ip = ip_of(call, agent, member);
    uint16_t port = member_port(&agent->topology, member, false),
             tls_port = member_port(&agent->topology, member, true);

    reply_map(call, 6 + (port > 0) + (tls_port > 0) + (member->hostname[0] != 0));
    reply_text_field(call, "id", member->id.text);
    if (port) reply_integer_field(call, "port", port);
    if (tls_port) reply_integer_field(call, "tls-port", tls_port);
    reply_text_field(call, "ip", ip);
    reply_text_field(call, "endpoint", member_endpoint(member, ip, call->settings));
    if (member->hostname[0]) reply_text_field(call, "hostname", member->hostname);
    reply_text_field(call, "role", member_is_replica(member) ? "replica" : "master");
    reply_integer_field(call, "replication-offset", (int64_t)offset_of(agent, member));
    reply_text_field(call, "health",
                     member->flags & NODE_FAILED ? "fail"
                     : is_loaded(agent, member)  ? "online"
                                                 : "loading");
}

static void reply_shard(struct call *call, const struct agent *agent, const struct member *leader)
{
    reply_map(call, 2);
    reply_text(call, "slots");

    size_t mark = reply_open(call), count = 0;
    FOR_EACH_RANGE(first, last, &leader->slots) {
        reply_integer(call, first);
        reply_integer(call, last);
        count += 2;
    }
    reply_close(call, mark, RESP_ARRAY, count);
    reply_text(call, "nodes");
    reply_array(call, 1 + topology_replica_count(&agent->topology, leader));
    reply_shard_member(call, agent, leader);
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member->primary == leader) reply_shard_member(call, agent, member);
}

VIEW(shards)
{
    size_t mark = reply_open(call), count = 0;

    FOR_EACH_MEMBER(member, &agent->topology) {
        if (member->primary || member->flags & NODE_HANDSHAKE) continue;
        reply_shard(call, agent, member);
        count++;
    }
    reply_close(call, mark, RESP_ARRAY, count);
}

VIEW(links)
{
    size_t mark = reply_open(call), count = 0;

    CHAIN_FOR_EACH(each, &call->node->cluster.control->bus.links) {
        const struct bus_link *link = bus_link_of(each);

        if (!topology_find(&agent->topology, &link->peer_id)) continue;
        reply_map(call, 6);
        reply_text_field(call, "direction", link->number % 2 ? "from" : "to");
        reply_text_field(call, "node", link->peer_id.text);
        reply_integer_field(call, "create-time", link->created_unix_ms);
        reply_text_field(call, "events", link->output.size ? "rw" : "r");
        reply_integer_field(call, "send-buffer-allocated", (int64_t)link->output.capacity);
        reply_integer_field(call, "send-buffer-used", (int64_t)(link->output.size - link->sent));
        count++;
    }
    reply_close(call, mark, RESP_ARRAY, count);
}

#define IN_NODES "O(N) in the number of nodes"

// clang-format off
static struct command commands[] = {
    {
        .name = "cluster|myid", .run = cmd_cluster_myid, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .summary = "Returns the node's id."},
    },
    {
        .name = "cluster|myshardid", .run = cmd_cluster_myshardid, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS,
        .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "7.2.0", .complexity = "O(1)", .summary = "Returns the id that a primary shares with its replicas."},
    },
    {
        .name = "cluster|info", .run = cmd_cluster_info, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS,
        .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "3.0.0", .complexity = IN_NODES, .summary = "Returns the cluster's state."},
    },
    {
        .name = "cluster|nodes", .run = cmd_cluster_nodes, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS,
        .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "3.0.0", .complexity = IN_NODES, .summary = "Describes each node in one line."},
    },
    {
        .name = "cluster|replicas", .run = cmd_cluster_replicas, .arity = 3, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS | CMD_ADMIN,
        .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "5.0.0", .complexity = IN_NODES, .syntax = "node-id", .summary = "Describes each replica of a primary."},
    },
    {
        .name = "cluster|slaves", .run = cmd_cluster_replicas, .arity = 3, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS | CMD_ADMIN,
        .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "3.0.0", .complexity = IN_NODES, .syntax = "node-id", .summary = "The old name of CLUSTER REPLICAS."},
    },
    {
        .name = "cluster|count-failure-reports", .run = cmd_cluster_count_failure_reports, .arity = 3, .scope = SCOPE_ANYWHERE,
        .flags = READING_FLAGS | CMD_ADMIN, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "3.0.0", .complexity = IN_NODES, .syntax = "node-id", .summary = "Counts the other primaries that cannot reach a node."},
    },
    {
        .name = "cluster|slots", .run = cmd_cluster_slots, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS,
        .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "3.0.0", .complexity = "O(N) in the number of slots", .summary = "Returns the nodes for each range of slots."},
    },
    {
        .name = "cluster|shards", .run = cmd_cluster_shards, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS,
        .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "7.0.0", .complexity = IN_NODES, .summary = "Returns each primary with its slots and its replicas."},
    },
    {
        .name = "cluster|links", .run = cmd_cluster_links, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = READING_FLAGS,
        .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "7.0.0", .complexity = IN_NODES, .summary = "Describes the node's connections on the bus."},
    },
};
// clang-format on
COMMAND_FAMILY("cluster", commands);
