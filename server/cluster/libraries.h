/* libraries.h: brings the function libraries of all slotd primaries into agreement. Replicas follow their primaries.
 *
 * A primary tells the others a digest of its editions, after each change and once a second. One whose own differs gets
 * the list, and asks for the editions that beat its own. So a message that is lost costs a second.
 *
 * Thread: the control thread's. */
#pragma once

#include <stdatomic.h>

#include "slots/topology.h"

struct control;

struct library_gossip {
    uint64_t serial; /* Of the functions, as of the digest. */
    bool owned_slots;
    uint64_t digest;
    int64_t due_ms;

    _Atomic int deliveries;     /* That wait for a node-wide job. */
    int64_t complained_unix_ms; /* Those jobs'. */
};

void libraries_advertise(struct control *control);
void libraries_receive(struct control *control, const struct member *sender, struct bytes payload);
