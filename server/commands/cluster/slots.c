/* The subcommands that assign slots and move them. */
#include "server/commands/cluster/common.h"
#include "server/shard/execute.h"
#include "server/shard/gate.h"
#include "server/shard/shard.h"

static bool change_slots(struct call *call, struct agent *agent, bool is_adding, int width)
{
    struct member *me = agent->topology.myself;
    struct slot_set assigned = {0}, chosen = {0};

    if (!arg_slot_ranges(call, 2, width, &chosen)) return false;
    FOR_EACH_MEMBER(member, &agent->topology) slot_set_unite(&assigned, &member->slots);
    FOR_EACH_SLOT(slot, &chosen)
        if (slot_set_has(&assigned, slot) == is_adding)
            return reply_errorf(call, "ERR Slot %d is already %s", slot, is_adding ? "busy" : "unassigned");
    if (is_adding && member_is_replica(me)) return reply_error(call, "ERR A replica cannot own slots");
    agent_assign(agent, &chosen, is_adding ? me : NULL);
    return true;
}

ORDER(addslots) { return change_slots(call, agent, true, 1); }
ORDER(addslotsrange) { return change_slots(call, agent, true, 2); }
ORDER(delslots) { return change_slots(call, agent, false, 1); }
ORDER(delslotsrange) { return change_slots(call, agent, false, 2); }

ORDER(flushslots)
{
    if (node_key_count(call)) return reply_error(call, "ERR DB must be empty to perform CLUSTER FLUSHSLOTS.");
    agent_assign(agent, &agent->topology.myself->slots, NULL);
    return true;
}

static struct member *arg_primary(struct call *call, struct agent *agent, const char *if_unknown)
{
    struct member *member = arg_member(call, agent, 4, if_unknown);

    if (!member || member->flags & NODE_PRIMARY) return member;
    reply_error(call, "ERR Target node is not a master");
    return NULL;
}

static bool open_slot(struct call *call, struct agent *agent, int slot, bool is_import)
{
    if (slot_set_has(&agent->topology.myself->slots, slot) == is_import)
        return reply_errorf(call, "ERR I'm %s the owner of hash slot %d", is_import ? "already" : "not", slot);

    struct member *peer = arg_primary(call, agent, "ERR I don't know about node %.*s");
    if (peer) agent_set_move(agent, (struct slot_move){slot, is_import, peer});
    return peer;
}

static bool hand_slot_over(struct call *call, struct agent *agent, int slot)
{
    struct member *me = agent->topology.myself, *owner = arg_primary(call, agent, ERR_UNKNOWN_NODE);
    const struct keyspace *keyspace = &node_shard_of(call->node, slot)->databases->keyspace;
    struct slot_set slots = {0};

    if (!owner) return false;
    if (owner != me && slot_set_has(&me->slots, slot) && table_count(keyspace_table(keyspace, slot)))
        return reply_errorf(
            call, "ERR Can't assign hashslot %d to a different node while I still hold keys for this hash slot.", slot);
    slot_set_add(&slots, slot);
    agent_finish_move(agent, &slots, owner);
    return true;
}

ORDER(setslot)
{
    int64_t slot;

    if (member_is_replica(agent->topology.myself))
        return reply_error(call, "ERR Please use SETSLOT only with masters.");
    if (!arg_slot(call, 2, &slot)) return false;
    if (call->argc == 5 && arg_is(call, 3, "migrating")) return open_slot(call, agent, (int)slot, false);
    if (call->argc == 5 && arg_is(call, 3, "importing")) return open_slot(call, agent, (int)slot, true);
    if (call->argc == 5 && arg_is(call, 3, "node")) return hand_slot_over(call, agent, (int)slot);
    if (call->argc != 4 || !arg_is(call, 3, "stable"))
        return reply_error(call, "ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP");
    agent_set_move(agent, (struct slot_move){.slot = (int)slot});
    return true;
}

#define IN_SLOTS "O(N) in the number of slots"

// clang-format off
static struct command commands[] = {
    {
        .name = "cluster|addslots", .run = cmd_cluster_addslots, .arity = -3, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = IN_SLOTS, .syntax = "slot [slot ...]", .summary = "Makes the node own unassigned slots."},
    },
    {
        .name = "cluster|addslotsrange", .run = cmd_cluster_addslotsrange, .arity = -4, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "7.0.0", .complexity = IN_SLOTS, .syntax = "start-slot end-slot [start-slot end-slot ...]",
                 .summary = "Makes the node own ranges of unassigned slots."},
    },
    {
        .name = "cluster|delslots", .run = cmd_cluster_delslots, .arity = -3, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = IN_SLOTS, .syntax = "slot [slot ...]",
                 .summary = "Makes the node take slots for unassigned. Their keys stay."},
    },
    {
        .name = "cluster|delslotsrange", .run = cmd_cluster_delslotsrange, .arity = -4, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "7.0.0", .complexity = IN_SLOTS, .syntax = "start-slot end-slot [start-slot end-slot ...]",
                 .summary = "Makes the node take ranges of slots for unassigned. Their keys stay."},
    },
    {
        .name = "cluster|flushslots", .run = cmd_cluster_flushslots, .arity = 2, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = IN_SLOTS, .summary = "Makes an empty node give all its slots up."},
    },
    {
        .name = "cluster|setslot", .run = cmd_cluster_setslot, .arity = -4, .scope = SCOPE_NODE, .flags = CHANGING_FLAGS,
        .docs = {.since = "3.0.0", .complexity = IN_SLOTS, .syntax = "slot <IMPORTING node-id | MIGRATING node-id | NODE node-id | STABLE>",
                 .summary = "Opens a slot for moving its keys, or closes it."},
    },
};
// clang-format on
COMMAND_FAMILY("cluster", commands);
