/* routes.h: where the keys of each slot are served. It is a copy of what the agent knew, made with every shard in hand,
 * so that commands need no lock and never see it change.
 *
 * Thread: constant once it is built. */
#pragma once

#include "server/admin/settings.h"
#include "slots/agent/agent.h"

enum slot_state { SLOT_UNASSIGNED, SLOT_ELSEWHERE, SLOT_IMPORTING, SLOT_REPLICATED, SLOT_MIGRATING, SLOT_OWNED };

struct destination {
    char host[NAME_SIZE];
    uint16_t port, tls_port;
};

struct routes {
    bool is_up;
    bool is_stale; /* The node is not sure that its data is the latest. */
    uint8_t states[SLOT_COUNT];
    uint16_t destination_of[SLOT_COUNT]; /* The owner; for a migrating slot, the node that it goes to. */
    struct slot_set owned, present;      /* Those that are present are owned or replicated. */
    struct slot_set migrating;
    struct destination destinations[];
};

/* To be freed with mem_free. */
struct routes *routes_build(const struct agent *agent, const struct settings *settings);

/* The name by which clients are to reach the member, as cluster-preferred-endpoint-type says. */
const char *member_endpoint(const struct member *member, const char *ip, const struct settings *settings);
