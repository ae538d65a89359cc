/* lone_shard.h: the `reroute` of a command that is node-wide only because it looks at every shard's keys. */
#pragma once

#include "server/node.h"

/* Where one shard has all keys, the command needs no job, and can share a batch with its neighbours in a pipeline. */
static inline void route_to_lone_shard(struct node *node, UNUSED const struct bytes *argv, UNUSED int argc,
                                       struct route *route)
{
    if (node->map.shard_count == 1) route->scope = SCOPE_SHARD;
}
