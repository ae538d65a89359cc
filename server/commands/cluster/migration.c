/* CLUSTER MIGRATION. */
#include "net/random.h"
#include "server/commands/cluster/common.h"
#include "server/migration/mover.h"

/* A slotd node makes itself known as such right after it has met another. */
enum { INTRODUCTION_MS = 500 };

static bool find_source(struct call *call, const struct agent *agent, struct migration *migration)
{
    const struct topology *topology = &agent->topology;
    const struct member *source = topology_owner(topology, slot_set_next(&migration->slots, 0));

    if (member_is_replica(topology->myself)) return reply_error(call, "ERR Slot migration is not allowed on replica.");
    if (!source) return reply_errorf(call, "ERR slot has no owner: %d", slot_set_next(&migration->slots, 0));
    FOR_EACH_SLOT(slot, &migration->slots) {
        if (topology_move(topology, slot))
            return reply_errorf(call, "ERR Slot %d is being moved by CLUSTER SETSLOT", slot);
        if (slot_set_has(&source->slots, slot)) continue;
        return topology_owner(topology, slot) ? reply_error(call, "ERR slots belong to different source nodes")
                                              : reply_errorf(call, "ERR slot has no owner: %d", slot);
    }
    if (source == topology->myself) return reply_error(call, "ERR this node is already the owner of the slot range");
    if (!member_is_slotd(source) && agent->now_ms - source->contact.added_ms > INTRODUCTION_MS)
        return reply_error(call, "ERR The owner of the slots is not slotd, and atomic migration works only between "
                                 "slotd nodes. Use redis-cli --cluster reshard, or CLUSTER SETSLOT and MIGRATE");
    migration->source = source->id;
    migration->target = topology->myself->id;
    return true;
}

static void import(struct call *call)
{
    struct migration migration = {.is_import = true};

    if (!arg_slot_ranges(call, 3, 2, &migration.slots)) return;

    bool has_source = find_source(call, control_lock(call->node), &migration);
    control_unlock(call->node);
    if (!has_source) return;
    random_hex(migration.id.text, NODE_ID_SIZE);
    if (mover_import(call->node->cluster.mover, &migration))
        reply_text(call, migration.id.text);
    else
        reply_error(call, "ERR another import is already in progress on this node");
}

static void reply_slots(struct call *call, const struct slot_set *slots)
{
    struct buffer text = {0};

    FOR_EACH_RANGE(first, last, slots) buffer_printf(&text, "%s%d-%d", text.size ? " " : "", first, last);
    reply_bulk_field(call, "slots", buffer_bytes(&text));
    buffer_free(&text);
}

static void reply_migration(struct call *call, const struct migration *migration)
{
    reply_map(call, 12);
    reply_text_field(call, "id", migration->id.text);
    reply_slots(call, &migration->slots);
    reply_text_field(call, "source", migration->source.text);
    reply_text_field(call, "dest", migration->target.text);
    reply_text_field(call, "operation", migration->is_import ? "import" : "migrate");
    reply_text_field(call, "state", migration->state);
    reply_text_field(call, "last_error", migration->error);
    reply_integer_field(call, "retries", 0);
    reply_integer_field(call, "create_time", migration->created_unix_ms);
    reply_integer_field(call, "start_time", migration->started_unix_ms);
    reply_integer_field(call, "end_time", migration->ended_unix_ms);
    reply_integer_field(call, "write_pause_ms", migration->paused_ms);
}

/* `*id` is NULL for ALL. */
static bool parse_choice(struct call *call, const struct bytes **id)
{
    bool is_named = arg_is(call, 3, "id");

    *id = is_named ? &call->argv[4] : NULL;
    if (!is_named && !arg_is(call, 3, "all")) return reply_error(call, "ERR unknown argument");
    return call->argc == 4 + is_named || reply_arity_error(call);
}

static void cmd_cluster_migration(struct call *call)
{
    struct mover *mover = call->node->cluster.mover;
    const struct bytes *id;

    if (!check_enabled(call)) return;
    if (arg_is(call, 2, "import")) {
        import(call);
    } else if (arg_is(call, 2, "cancel")) {
        if (parse_choice(call, &id)) reply_integer(call, mover_cancel(mover, id));
    } else if (!arg_is(call, 2, "status")) {
        reply_error(call, "ERR unknown argument");
    } else if (parse_choice(call, &id)) {
        size_t mark = reply_open(call);
        reply_close(call, mark, RESP_ARRAY, mover_show(mover, id, call, reply_migration));
    }
}

static void route_status(UNUSED struct node *node, const struct bytes *argv, UNUSED int argc, struct route *route)
{
    if (bytes_is(argv[2], "status")) route->scope = SCOPE_ANYWHERE;
}

// clang-format off
static struct command commands[] = {
    {
        .name = "cluster|migration", .run = cmd_cluster_migration, .arity = -4, .scope = SCOPE_NODE, .reroute = route_status,
        .flags = CHANGING_FLAGS,
        .docs = {.since = "8.4.0", .complexity = "O(N) in the number of slots; the keys move in the background",
                 .syntax = "<IMPORT start-slot end-slot [start-slot end-slot ...] | CANCEL <ID task-id | ALL> | STATUS <ID task-id | ALL>>",
                 .summary = "Moves slots to this node from another slotd node, in one change of owner."},
    },
};
// clang-format on
COMMAND_FAMILY("cluster", commands);
