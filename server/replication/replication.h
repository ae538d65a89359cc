/* replication.h: the node as a primary and as a replica, by Redis's protocol. docs/replication.md is the manual.
 *
 * A change of role is carried out in the background, since it needs every shard. For a manual failover's pause, see
 * front/pause.h.
 *
 * Thread: any, unless a function says otherwise. None of them waits for a shard, a peer or the disk. */
#pragma once

#include "net/bytes.h"

enum { REPLICATION_ID_SIZE = 40, HOST_SIZE = 256 };

/* With this option of REPLCONF, a cluster's replica names the node that it means to follow. */
#define OPTION_PRIMARY_ID "slotd-primary-id"
#define ERR_OTHER_NODE "ERR This is not that node"

struct call;
struct client;
struct node;
struct report;

/* A primary or a replica. The id is that of a cluster node, or empty. A replica that gives none, as Redis's do, is
 * known by its address. */
struct peer {
    char node_id[REPLICATION_ID_SIZE + 1];
    char host[HOST_SIZE];
    int port;
};

bool peer_parse(struct bytes host, struct bytes port, struct peer *peer);

struct replication *replication_create(struct node *node);

/* After saver_start, and before any function below. */
void replication_start(struct replication *replication);

/* For the main thread, before and after node_stop. */
void replication_stop(struct replication *replication);
void replication_leave_bookmark(struct replication *replication);

/* For the cluster */

/* `on_change` is called when a role, a link, a replica's presence or a pause has changed, but not for mere offsets. It
 * runs on any thread, with locks held, so it should only wake one. */
void replication_observe(struct replication *replication, void (*on_change)(void *context), void *context);

/* Says that the node has peers on the bus, and under which id; or with NULL, that it has none. Meanwhile REPLICAOF is
 * refused, and messages are left to the bus. */
void replication_set_node_id(struct replication *replication, const char *node_id);

/* While this is off, replicas that ask for the stream are told to try again. */
void replication_set_feeding(struct replication *replication, bool may_feed);

/* Writes are refused from now on, blocked clients are let go, and a client whose reply is still held is closed without
 * it. So call this before a replication_await that would release such replies. Naming the primary that is followed
 * already does nothing and returns false, unless the link has stopped on a fault. */
bool replication_follow(struct replication *replication, const struct peer *primary);

/* Writes wait until the promotion is complete. Does nothing on a primary. */
void replication_promote(struct replication *replication);

/* From now on, a primary answers a write only when each of these replicas has acknowledged it; with `holds_all`, not at
 * all. Every write that was answered before lies within the offset that replication_status gives afterwards: a replica
 * that has acknowledged that much lacks none. An errand that changes keys is held like a write. */
void replication_await(struct replication *replication, const struct peer *replicas, size_t count, bool holds_all);

struct replication_status {
    bool is_replica;                       /* Or about to be. */
    bool is_linked;                        /* The primary's stream is being applied. */
    int64_t offset;                        /* On a replica, as far as all shards have applied and logged it. */
    char copy_of[REPLICATION_ID_SIZE + 1]; /* The node whose whole data a replica has, or empty. */
};

struct replication_status replication_status(struct replication *replication);

/* Whether the replica is being sent the stream and has acknowledged some offset, and if so which. */
bool replication_acknowledged(struct replication *replication, const struct peer *replica, int64_t *offset);

/* For the rest of the server */

/* The journal's tap. Adds whole units to the stream, and returns the offset at their end. */
int64_t replication_take_writes(struct replication *replication, struct bytes commands);
void replication_note_sync(struct replication *replication);
void replication_note_change(struct replication *replication);

/* For a handler on a shard: sends the call to the replicas behind the changes made so far, but not to the log. */
void replication_pass_on(const struct call *call);

/* Ends the client's WAIT or WAITAOF with `error`, or if that is NULL, as by its timeout. False if it is in neither. */
bool replication_end_wait(struct replication *replication, const struct client *client, const char *error);

/* For the client's thread, once it is closing. */
void replication_forget(struct client *client);

/* A pause has been given an end. */
void replication_keep_time(struct replication *replication);

/* After CONFIG SET. */
void replication_follow_settings(struct replication *replication);

/* The setting replicaof. Returns what is wrong, or NULL. */
const char *replicaof_check(struct bytes text, int64_t *unused);

void report_replication(struct report *report);
void report_syncs(struct report *report);
void replication_reset_counts(struct replication *replication);
int64_t replication_waiting_clients(const struct replication *replication);

/* Bytes of the stream that are kept only for slow replicas. Evicting keys would add to them. */
int64_t replication_excess_memory(const struct replication *replication);
