/* state.h: what the files of replication share.
 *
 * On a primary, whoever has written a round of the log also sends it, and a replica's acknowledgements arrive like any
 * client's commands, so a write passes no further thread. The feeder's thread sends what a socket did not take at once,
 * and keeps time. On a replica, the uplink's thread applies the stream; it also makes every change of role.
 *
 * Thread: each group of fields says. Locks are taken in the order `lock`, the journal's, `stream.lock`. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <sys/types.h>

#include "net/buffer.h"
#include "net/chain.h"
#include "net/clock.h"
#include "net/transport.h"
#include "server/replication/backlog.h"
#include "server/replication/replication.h"

#define NO_OFFSET (-1)
#define OFFSET_MAX (INT64_MAX / 2)

#define ERR_NO_TARGET "ERR FAILOVER target HOST and PORT is not a replica."
#define ERR_NO_LOG_TO_WAIT_FOR "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."

enum { SECOND_US = 1000 * 1000 };

/* A slotd replica announces this: it acknowledges without being asked. */
#define CAPABILITY_PROMPT_ACK "slotd-prompt-ack"

/* A place in a stream. */
struct bookmark {
    char id[REPLICATION_ID_SIZE + 1];
    int64_t offset;
    int database;
};

enum feed_stage { FEED_INTRODUCED, FEED_AWAITS_CUT, FEED_AWAITS_FILE, FEED_SENDS_FILE, FEED_ONLINE, FEED_DROPPED };

/* A replica, as its primary sees it. */
struct replica_feed {
    /* The client's thread sets these while the feed is only introduced. */
    struct client *client;
    struct peer peer;
    struct transport transport; /* The client's, on a duplicate socket, so the feeder need not fear its closing. */
    bool knows_psync, knows_new_ids, acknowledges_promptly, is_valkey, wants_file_only, wants_functions_only;

    struct bookmark takeover; /* What its PSYNC FAILOVER asked for, to be answered once this node is a primary. */

    /* Under `lock`. */
    int64_t acknowledged, synced, acknowledged_us;
    bool has_left;

    /* Under the stream's lock. */
    struct link link;
    _Atomic enum feed_stage stage;
    struct buffer preamble; /* Goes before the file or the stream. */
    int64_t sent;           /* An offset, from the cut on. */
    bool is_stuck;          /* The feeder waits for room in the socket. */
    int64_t over_soft_limit_since_us;

    /* The feeder's, once the file is to be sent. */
    int file_fd;
    off_t file_sent, file_size;
    _Atomic int64_t progress_unix_ms;
};

/* Which stream this is. */
struct history_ids {
    char id[REPLICATION_ID_SIZE + 1];
    char former_id[REPLICATION_ID_SIZE + 1]; /* Names the same bytes, up to `former_end`. */
    int64_t former_end;
};

struct replication_stream {
    pthread_mutex_t lock;
    struct history_ids history;
    struct backlog backlog;
    struct chain feeds;     /* Changes under both locks. */
    _Atomic int64_t offset; /* The backlog's end. */
    _Atomic int64_t excess_bytes;
    _Atomic bool is_kept;         /* It tells of every change. Until a replica asks, there is no need. */
    _Atomic bool is_own;          /* Made here, and not received. */
    _Atomic bool asks_after_each; /* An awaited replica acknowledges only when it is asked. */
    int64_t asked_at;             /* The offset after the last GETACK. */
};

struct failover {
    enum { FAILOVER_NONE, FAILOVER_AWAITS_REPLICA, FAILOVER_HANDS_OVER } stage;
    struct peer target; /* Without a host, any replica will do. */
    int64_t until_us;
    bool is_forced;
};

enum link_stage { LINK_DOWN, LINK_CONNECTING, LINK_HANDSHAKE, LINK_SYNCING, LINK_UP, LINK_STOPPED };

struct replication {
    struct node *node;
    int feeder_wake_fd, uplink_wake_fd;
    _Atomic bool has_node_id, may_feed, minds_syncs;
    _Atomic int64_t wait_count, full_syncs, partial_syncs, refused_partial_syncs;

    /* Under `lock`. */
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    void (*on_change)(void *context);
    void *change_context;
    char node_id[REPLICATION_ID_SIZE + 1];
    struct peer *awaited;
    size_t awaited_count;
    bool holds_all;
    struct chain waits;
    bool has_snapshot_task;

    /* The role that is wanted, under `lock`. */
    _Atomic bool is_replica;
    struct peer primary;
    _Atomic uint64_t role_serial; /* Rises with each order. */
    bool must_demote, is_leading;
    struct failover failover;
    struct buffer promoters; /* The clients to answer when a promotion is complete. */

    /* The uplink changes these, under `lock` unless they are atomic. */
    enum link_stage link_stage;
    char copy_of[REPLICATION_ID_SIZE + 1];
    struct buffer link_problem;
    _Atomic int64_t heard_us, link_down_us, sync_total_bytes, sync_read_bytes;

    /* Whoever has taken this finds a replica's data at the stream's offset, with `stream_database` selected. */
    sem_t between_batches;
    int stream_database;
    bool has_stopped_cleanly; /* The main thread has taken it for good. */

    /* Where the stream stood when the server last stopped. The uplink's. */
    struct bookmark bookmark;
    bool has_bookmark;

    _Alignas(CACHE_LINE) struct replication_stream stream;
};

#define FOR_EACH_FEED(feed_, stream)                                                 \
    for (struct replica_feed *feed_ = feed_at((stream)->feeds.first), *feed_##_next; \
         (feed_) && (feed_##_next = feed_at((feed_)->link.next), 1); (feed_) = feed_##_next)

static inline struct replica_feed *feed_at(struct link *link)
{
    return link ? CONTAINER_OF(link, struct replica_feed, link) : NULL;
}

/* failover.c. These need `lock`. The first returns when it next has to run; the second takes NULL for a success. */
int64_t failover_review(struct replication *replication);
void failover_end(struct replication *replication, const char *setback);

/* failover.c. These take it. The first two return an error, or NULL. */
const char *failover_begin(struct replication *replication, const struct failover *failover);
const char *failover_abort(struct replication *replication);
bool failover_is_under_way(struct replication *replication);

/* role.c. These need `lock`. */
void role_order_replica(struct replication *replication, const struct peer *primary);
void role_order_primary(struct replication *replication);
void tell_observer(struct replication *replication);

/* role.c. The first is replication_promote, and returns whether the client, if any, is answered later. */
bool role_promote(struct replication *replication, struct client *client);
bool role_is_the_clusters(const struct replication *replication);

/* relay.c. These need the stream's lock. */
void relay_append(struct replication *replication, struct bytes bytes);
void relay_trim(struct replication *replication);
void relay_rename(struct replication_stream *stream, const char *id);
void feed_push(struct replication *replication, struct replica_feed *feed);
void feed_drop(struct replica_feed *feed, const char *reason);
void feed_check_limit(struct replication *replication, struct replica_feed *feed);

/* relay.c. These take it. Without an id, the data has no history any more. */
void relay_restart(struct replication *replication, const char *id, int64_t offset);
void relay_ask_for_acks(struct replication *replication);

/* feeds.c, for the client's thread. The second returns an error, or NULL; `id` has no data for SYNC. */
struct replica_feed *feed_of(struct client *client);
const char *feed_start(struct replication *replication, struct replica_feed *feed, struct bytes id, int64_t offset);
/* The same with `lock` held, which any thread may use for a suspended client. */
const char *feed_admit(struct replication *replication, struct replica_feed *feed, struct bytes id, int64_t offset);
void feed_free(struct replica_feed *feed);

/* bookmark.c */
void bookmark_read(struct replication *replication);
bool bookmark_is_good(const struct replication *replication);

/* feeder.c */
void *feeder_run(void *argument);
void feeder_wake(const struct replication *replication);

/* full_sync.c. The first needs `lock`. */
void full_sync_ask(struct replication *replication);
void full_sync_write_functions(struct node *node, struct buffer *out);

/* acks.c. The second needs `lock`, and draws the consequences of any change of the feeds. */
void acks_take(struct replication *replication, struct replica_feed *feed, int64_t offset, int64_t synced_offset);
void acks_review(struct replication *replication);
bool feed_is_good(const struct replication *replication, const struct replica_feed *feed, int64_t now_us);

/* waits.c. The first is for a handler, and sees to the reply. The others need `lock`. */
struct wait_terms {
    int64_t replica_count, timeout_ms;
    bool is_for_disk, needs_own_disk;
};

void waits_add(struct call *call, struct wait_terms terms);
/* Returns when the next one times out. */
int64_t waits_review(struct replication *replication);
/* Those of one client, or with NULL all. */
void waits_cancel(struct replication *replication, const struct client *client, struct bytes reply);
