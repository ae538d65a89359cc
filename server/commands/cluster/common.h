/* common.h: what the CLUSTER subcommands share. Each function that returns false or NULL has sent the error. */
#pragma once

#include "server/cluster/control.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "slots/agent/orders.h"

enum { READING_FLAGS = CMD_LOADING | CMD_STALE, CHANGING_FLAGS = CMD_ADMIN | CMD_STALE };

bool check_enabled(struct call *call);
bool arg_slot(struct call *call, int index, int64_t *slot);

/* The member whose id is argument `index`. `error` is a format for that argument, with "%.*s". */
struct member *arg_member(struct call *call, struct agent *agent, int index, const char *error);

/* Adds the slots from argument `index` on. `width` arguments name a range: one slot, or its two ends. */
bool arg_slot_ranges(struct call *call, int index, int width, struct slot_set *slots);

#define ERR_UNKNOWN_NODE "ERR Unknown node %.*s"

void run_view(struct call *call, void (*view)(struct call *call, struct agent *agent));
void run_order(struct call *call, bool (*order)(struct call *call, struct agent *agent));

/* Each starts the definition of a handler, cmd_cluster_`name`, whose body has the agent locked. A view replies for
 * itself. An order runs node-wide, and returns true for OK. */
#define VIEW(name)                                                                     \
    static void view_##name(struct call *call, struct agent *agent);                   \
    static void cmd_cluster_##name(struct call *call) { run_view(call, view_##name); } \
    static void view_##name(struct call *call, UNUSED struct agent *agent)

#define ORDER(name)                                                                      \
    static bool order_##name(struct call *call, struct agent *agent);                    \
    static void cmd_cluster_##name(struct call *call) { run_order(call, order_##name); } \
    static bool order_##name(struct call *call, UNUSED struct agent *agent)
