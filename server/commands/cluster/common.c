#include "server/commands/cluster/common.h"

bool check_enabled(struct call *call)
{
    return call->node->cluster.control || reply_error(call, "ERR This instance has cluster support disabled");
}

bool arg_slot(struct call *call, int index, int64_t *slot)
{
    return arg_i64_between(call, index, 0, SLOT_COUNT - 1, "ERR Invalid or out of range slot", slot);
}

bool arg_slot_ranges(struct call *call, int index, int width, struct slot_set *slots)
{
    int64_t first, last;

    if ((call->argc - index) % width) return reply_arity_error(call);
    for (int i = index; i < call->argc; i += width) {
        if (!arg_slot(call, i, &first) || !arg_slot(call, i + width - 1, &last)) return false;
        if (first > last)
            return reply_errorf(call, "ERR start slot number %ld is greater than end slot number %ld", first, last);
        for (int slot = (int)first; slot <= last; slot++) {
            if (slot_set_has(slots, slot)) return reply_errorf(call, "ERR Slot %d specified multiple times", slot);
            slot_set_add(slots, slot);
        }
    }
    return true;
}

struct member *arg_member(struct call *call, struct agent *agent, int index, const char *error)
{
    struct node_id id;
    struct member *member = node_id_parse(call->argv[index], &id) ? topology_find(&agent->topology, &id) : NULL;

    if (!member) reply_errorf(call, error, BYTES_PRINTF(call->argv[index]));
    return member;
}

void run_view(struct call *call, void (*view)(struct call *call, struct agent *agent))
{
    if (!check_enabled(call)) return;

    struct agent *agent = control_lock(call->node);
    roles_read(call->node->cluster.control);
    view(call, agent);
    control_unlock(call->node);
}

void run_order(struct call *call, bool (*order)(struct call *call, struct agent *agent))
{
    if (!check_enabled(call)) return;
    if (order(call, control_begin_orders(call))) reply_ok(call);
    control_end_orders(call);
}
