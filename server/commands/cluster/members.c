/* The subcommands that change who is in the cluster, and in which role. */
#include <errno.h>
#include <stdio.h>

#include "net/random.h"
#include "server/cluster/networks.h"
#include "server/commands/cluster/common.h"
#include "server/shard/gate.h"

static bool is_port(int64_t number) { return number > 0 && number <= UINT16_MAX; }

ORDER(meet)
{
    const struct control *control = call->node->cluster.control;
    struct node_address address;
    int64_t port, bus_port;

    if (call->argc > 5) return reply_subcommand_syntax_error(call);
    if (!bytes_to_i64(call->argv[3], &port))
        return reply_errorf(call, "ERR Invalid base port specified: %.*s", BYTES_PRINTF(call->argv[3]));
    bus_port = is_port(port) ? port + BUS_PORT_OFFSET : 0;
    if (call->argc == 5 && !bytes_to_i64(call->argv[4], &bus_port))
        return reply_errorf(call, "ERR Invalid bus port specified: %.*s", BYTES_PRINTF(call->argv[4]));
    if (!ip_parse(call->argv[2], address.ip) || !ip_is_valid(address.ip) || !is_port(port) || !is_port(bus_port))
        return reply_errorf(call, "ERR Invalid node address specified: %.*s:%ld", BYTES_PRINTF(call->argv[2]), port);
    if (control->isolation[0]) return reply_errorf(call, "ERR This node cannot meet others: %s", control->isolation);
    if (roles_is_plain_replica(control)) return reply_error(call, "ERR Cannot meet: " PLAIN_REPLICA_REMEDY);
    if (!control->bus.has_tls && !networks_allow(buffer_bytes(&control->bus.allowed), address.ip))
        return reply_errorf(
            call, "ERR The bus takes no peer at %s. Add its address to cluster-bus-allow, or turn tls-cluster on",
            address.ip);
    address.port = (uint16_t)port;
    address.bus_port = (uint16_t)bus_port;
    agent_meet(agent, &address);
    return true;
}

ORDER(forget)
{
    struct node_id id;

    /* Gossip may have been quicker than a tool that tells every node. */
    if (node_id_parse(call->argv[2], &id) && !topology_find(&agent->topology, &id) && agent_has_banned(agent, &id))
        return true;

    struct member *me = agent->topology.myself, *member = arg_member(call, agent, 2, ERR_UNKNOWN_NODE);
    if (!member) return false;
    if (member == me) return reply_error(call, "ERR I tried hard but I can't forget myself...");
    if (member == me->primary) return reply_error(call, "ERR Can't forget my master!");
    agent_forget(agent, member);
    return true;
}

ORDER(reset)
{
    bool is_hard = arg_is(call, 2, "hard");
    struct node_id id;

    if (call->argc > 3) return reply_subcommand_syntax_error(call);
    if (call->argc == 3 && !is_hard && !arg_is(call, 2, "soft")) return reply_error(call, ERR_SYNTAX);
    if (!member_is_replica(agent->topology.myself) && node_key_count(call))
        return reply_error(call, "ERR CLUSTER RESET can't be called with master nodes containing keys");
    if (member_is_replica(agent->topology.myself)) reroute_drop_copy(call);
    random_hex(id.text, NODE_ID_SIZE);
    agent_reset(agent, is_hard ? &id : NULL);
    return true;
}

ORDER(replicate)
{
    struct member *me = agent->topology.myself, *primary = arg_member(call, agent, 2, ERR_UNKNOWN_NODE);

    if (!primary) return false;
    if (primary == me) return reply_error(call, "ERR Can't replicate myself");
    if (!(primary->flags & NODE_PRIMARY)) return reply_error(call, "ERR I can only replicate a master, not a replica.");
    if (!member_is_replica(me) && (me->slot_count || node_key_count(call)))
        return reply_error(call, "ERR To set a master the node must be empty and without assigned slots.");
    agent_replicate(agent, primary);
    roles_follow_anew(&call->node->cluster.control->roles);
    return true;
}

ORDER(failover)
{
    const struct member *me = agent->topology.myself, *primary = me->primary;
    enum failover_mode mode = arg_is(call, 2, "force")      ? FAILOVER_FORCED
                              : arg_is(call, 2, "takeover") ? FAILOVER_TAKEOVER
                                                            : FAILOVER_AGREED;

    if (call->argc > 3) return reply_subcommand_syntax_error(call);
    if (call->argc == 3 && mode == FAILOVER_AGREED) return reply_error(call, ERR_SYNTAX);
    if (!member_is_replica(me)) return reply_error(call, "ERR You should send CLUSTER FAILOVER to a replica");
    if (!primary) return reply_error(call, "ERR I'm a replica but my master is unknown to me");
    if (mode == FAILOVER_AGREED && (primary->flags & NODE_FAILED || !primary->contact.is_connected))
        return reply_error(call, "ERR Master is down or failed, please use CLUSTER FAILOVER FORCE");
    if (mode == FAILOVER_FORCED && !agent_is_electable(agent))
        return reply_error(call, "ERR This replica may lack acknowledged writes, so it would get no votes. "
                                 "CLUSTER FAILOVER TAKEOVER accepts their loss");
    agent_fail_over(agent, mode);
    return true;
}

ORDER(set_config_epoch)
{
    int64_t epoch;

    if (!arg_i64(call, 2, &epoch)) return false;
    if (epoch < 0) return reply_errorf(call, "ERR Invalid config epoch specified: %ld", epoch);
    if (agent->topology.count > 1)
        return reply_error(call,
                           "ERR The user can assign a config epoch only when the node does not know any other node.");
    if (agent->topology.myself->config_epoch) return reply_error(call, "ERR Node config epoch is already non-zero");
    agent_set_epoch(agent, (uint64_t)epoch);
    return true;
}

ORDER(bumpepoch)
{
    char status[sizeof "BUMPED " + INTEGER_TEXT_MAX];
    bool is_bumped = agent_bump_epoch(agent);

    snprintf(status, sizeof status, "%s %lu", is_bumped ? "BUMPED" : "STILL", agent->topology.myself->config_epoch);
    reply_status(call, status);
    return false;
}

VIEW(saveconfig)
{
    if (control_write_file(call->node->cluster.control))
        reply_ok(call);
    else
        reply_errorf(call, "ERR error saving the cluster node config: %s", strerror(errno));
}

// clang-format off
static struct command commands[] = {
    {
        .name = "cluster|meet", .run = cmd_cluster_meet, .arity = -4, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .syntax = "ip port [cluster-bus-port]",
                 .summary = "Joins the clusters of this node and another into one."},
    },
    {
        .name = "cluster|forget", .run = cmd_cluster_forget, .arity = 3, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .syntax = "node-id", .summary = "Removes a node, and ignores gossip about it for a minute."},
    },
    {
        .name = "cluster|reset", .run = cmd_cluster_reset, .arity = -2, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS | CMD_NOSCRIPT,
        .docs = {.since = "3.0.0", .complexity = "O(N) in the number of nodes", .syntax = "[HARD | SOFT]",
                 .summary = "Forgets all nodes and slots, and on a replica all keys. HARD also takes a new id."},
    },
    {
        .name = "cluster|replicate", .run = cmd_cluster_replicate, .arity = 3, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .syntax = "node-id", .summary = "Makes the node a replica of a primary."},
    },
    {
        .name = "cluster|failover", .run = cmd_cluster_failover, .arity = -2, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .syntax = "[FORCE | TAKEOVER]",
                 .summary = "Has a replica take its primary's place. FORCE does not ask the primary, and TAKEOVER asks nobody."},
    },
    {
        .name = "cluster|set-config-epoch", .run = cmd_cluster_set_config_epoch, .arity = 3, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .syntax = "config-epoch", .summary = "Gives a new node its config epoch."},
    },
    {
        .name = "cluster|bumpepoch", .run = cmd_cluster_bumpepoch, .arity = 2, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "3.0.0", .complexity = "O(1)", .summary = "Gives the node the highest config epoch, so that its claims win."},
    },
    {
        .name = "cluster|saveconfig", .run = cmd_cluster_saveconfig, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = CHANGING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = "O(N) in the number of nodes", .summary = "Writes nodes.conf again."},
    },
};
// clang-format on
COMMAND_FAMILY("cluster", commands);
