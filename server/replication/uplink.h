/* uplink.h: a replica's connection to its primary. Each step waits until it is done; one that fails has said why in
 * the line's `problem`, unless the node has been given another role meanwhile.
 *
 * Thread: the uplink's. */
#pragma once

#include "net/line.h"
#include "server/replication/state.h"

struct uplink {
    struct replication *replication;
    struct peer primary;
    uint64_t role_serial;
    struct line line;
    bool is_hopeless; /* Another attempt would meet the same fault. */
};

/* link.c */

static inline bool uplink_is_wanted(const struct uplink *uplink)
{
    return uplink->role_serial == uplink->replication->role_serial;
}

/* Returns whether the socket is ready, and false also after `timeout_ms`, which may be -1, or on being woken. */
bool uplink_poll(struct uplink *uplink, short events, int timeout_ms);

bool uplink_connect(struct uplink *uplink);
bool uplink_send(struct uplink *uplink, const struct bytes *argv, size_t argc);

#define UPLINK_SEND(uplink, ...)                             \
    uplink_send(uplink, (const struct bytes[]){__VA_ARGS__}, \
                sizeof((const struct bytes[]){__VA_ARGS__}) / sizeof(struct bytes))

/* Adds to the input what arrives first, which may be nothing if that takes `timeout_ms`. */
bool uplink_receive(struct uplink *uplink, int timeout_ms);

/* handshake.c: brings the node to where the stream begins, by a snapshot if need be. */
bool uplink_synchronize(struct uplink *uplink);

/* intake.c: receives a snapshot, and makes it the node's data, at this place in the stream. */
bool uplink_take_snapshot(struct uplink *uplink, const char *id, int64_t offset);

/* apply.c: returns when the link fails. */
void uplink_apply_stream(struct uplink *uplink);

/* role.c */
void uplink_enter(struct uplink *uplink, enum link_stage stage);
/* For data that can no longer be said to stand at any place in any stream. */
void forget_history(struct replication *replication);
