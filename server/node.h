/* node.h: what the threads of one server share.
 *
 * Thread: the plain fields are set before any worker starts, and never change. */
#pragma once

#include <semaphore.h>

#include "server/admin/settings.h"
#include "server/cluster/cluster.h"
#include "server/front/registry.h"
#include "slots/shard_map.h"

/* The Redis whose commands slotd has. Clients switch features on by it. */
#define REDIS_VERSION "7.4.0"

enum { THREADS_MAX = 64 }; /* So that a set of shards or workers is one word. */

/* Reasons to refuse writes for the time being. */
enum write_bar {
    BAR_LOG_FAULT = 1 << 0,
    BAR_SNAPSHOT_FAILED = 1 << 1,
    BAR_STOPPING = 1 << 2, /* The last snapshot would miss them. */
    BAR_REPLICA = 1 << 3,
    BAR_FEW_REPLICAS = 1 << 4,
    BAR_STALE = 1 << 5,         /* A replica without a link, which may refuse reads too. */
    BAR_PAUSED = 1 << 6,        /* They wait instead; see pause.h. */
    BAR_USERS_CHANGED = 1 << 7, /* Requests under way were judged by older rules; see users.h. */
    BAR_SLOTS_PAUSED = 1 << 8,  /* Like BAR_PAUSED, for some slots. */
};

struct node {
    struct settings *settings;
    bool is_clustered;
    bool records_effects; /* Changes with every shard in hand. */
    _Atomic bool is_loading;
    _Atomic bool is_passive; /* Keys come and go by replay alone: none expires or is evicted. */
    _Atomic unsigned write_bars;
    _Atomic unsigned audience; /* See audience.h. */
    int database_count;
    unsigned worker_count;
    struct shard_map map; /* One shard for each worker, or a single one without clustering. */
    struct shard *shards[THREADS_MAX];
    struct worker *workers[THREADS_MAX];
    char run_id[41];
    int64_t started_unix_ms, startup_memory;
    struct cluster cluster;
    struct users *users; /* These two are NULL in a node that was never started. */
    struct denials *denials;
    struct scripts *scripts;
    struct journal *journal;
    struct saver *saver;
    struct replication *replication;
    struct pause *pause;
    struct post *post;
    struct pubsub *pubsub;
    struct tracking *tracking;
    struct history *slowlog;
    struct spikes *spikes;
    struct monitors *monitors;
    struct slot_usage *slot_usage; /* Changes with every shard in hand. */
    struct history *txlog;

    /* Long scripts; see stall.h. */
    _Atomic uint64_t stalled_workers, stalled_shards, busy_shards;
    _Atomic bool is_wholly_busy;
    const char *_Atomic busy_error;

    _Atomic bool is_stopping;
    sem_t worker_reports; /* Each worker posts once when it is ready and once when it has stopped. */
    _Alignas(CACHE_LINE) struct registry clients;
};

/* Sets up a zeroed node in memory alone, with no thread, file or socket: the debugger makes scratch nodes this way. */
void node_init(struct node *node, struct settings *settings);
/* For a node that was never started. */
void node_free(struct node *node);

/* Creates the shards and starts the workers. */
struct node *node_start(struct settings *settings);

void node_log_ready(const struct node *node);

/* Returns once no worker runs any command, or ever will again, and the log is on disk. */
void node_stop(struct node *node);

static inline void node_set_bar(struct node *node, enum write_bar bar, bool is_set)
{
    if (is_set)
        node->write_bars |= bar;
    else if (node->write_bars & bar)
        node->write_bars &= ~(unsigned)bar;
}

/* Without clustering, every key is in slot 0. */
static inline int node_slot_of(const struct node *node, struct bytes key)
{
    return node->is_clustered ? key_slot(key) : 0;
}

static inline struct shard *node_shard_of(const struct node *node, int slot)
{
    return node->shards[shard_map_owner(&node->map, slot)];
}

static inline uint64_t node_all_shards(const struct node *node) { return UINT64_MAX >> (64 - node->map.shard_count); }
