#include "server/commands/cluster/common.h"

bool check_enabled(struct call *call)
{
    return call->node->cluster.control || reply_error(call, "ERR This instance has cluster support disabled");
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
