#include "server/node.h"

#include <systemd/sd-daemon.h>

#include "net/clock.h"
#include "net/log.h"
#include "net/memory.h"
#include "net/random.h"
#include "server/access/denials.h"
#include "server/access/user_file.h"
#include "server/admin/history.h"
#include "server/admin/lap.h"
#include "server/admin/monitor.h"
#include "server/admin/spikes.h"
#include "server/front/pause.h"
#include "server/messaging/post.h"
#include "server/messaging/pubsub.h"
#include "server/messaging/tracking.h"
#include "server/replication/replication.h"
#include "server/scripts/scripts.h"
#include "server/shard/janitor.h"
#include "server/shard/shard.h"
#include "server/worker.h"

static void await_workers(struct node *node)
{
    for (unsigned reported = 0; reported < node->worker_count;) reported += sem_wait(&node->worker_reports) == 0;
}

void node_init(struct node *node, struct settings *settings)
{
    node->settings = settings;
    node->is_clustered = settings->cluster_enabled != CLUSTER_NO;
    node->database_count = node->is_clustered ? 1 : (int)settings->databases;
    node->worker_count = (unsigned)settings->threads;
    node->map = shard_map_of(node->is_clustered ? node->worker_count : 1);
    node->started_unix_ms = clock_unix_ms();
    random_hex(node->run_id, sizeof node->run_id - 1);
    cluster_init(&node->cluster);
    node->scripts = scripts_create(node->map.shard_count);
    node->post = post_create();
    node->pubsub = pubsub_create(node->worker_count);
    node->tracking = tracking_create(node->worker_count);
    node->journal = journal_create(node);
    node->replication = replication_create(node);
    node->pause = pause_create();
    node->slowlog = history_create(&settings->slowlog_max_len);
    node->spikes = spikes_create();
    node->monitors = monitors_create();
    node->txlog = history_create(&settings->txlog_max_len);
    registry_init(&node->clients);
    sem_init(&node->worker_reports, 0, 0);
    for (unsigned i = 0; i < node->map.shard_count; i++) node->shards[i] = shard_create(node, i);
    for (unsigned i = 0; i < node->worker_count; i++) node->workers[i] = worker_create(node, i);
}

void node_free(struct node *node)
{
    for (unsigned i = 0; i < node->worker_count; i++) stopwatch_free(&node->workers[i]->stopwatch);
    for (unsigned i = 0; i < node->worker_count; i++) mem_free(node->workers[i]);
    for (unsigned i = 0; i < node->map.shard_count; i++) shard_destroy(node->shards[i]);
    mem_free(node->scripts);
    mem_free(node->journal);
    mem_free(node->replication);
    mem_free(node->pause);
    history_free(node->slowlog);
    mem_free(node->spikes);
    mem_free(node->monitors);
    mem_free(node->post);
    mem_free(node->pubsub);
    mem_free(node->tracking);
    history_free(node->txlog);
}

struct node *node_start(struct settings *settings)
{
    struct node *node = mem_zalloc_isolated(sizeof *node);

    commands_index();
    janitor_start();
    node_init(node, settings);
    node->users = users_from_settings(settings);
    node->denials = denials_create();
    laps_follow_settings(node);
    node->startup_memory = (int64_t)mem_used();
    for (unsigned i = 0; i < node->worker_count; i++) worker_start(node->workers[i]);
    await_workers(node);
    return node;
}

void node_log_ready(const struct node *node)
{
    const struct settings *settings = node->settings;

    if (settings->unixsocket[0]) log_line(LOG_NOTICE, "Ready to accept connections at %s", settings->unixsocket);
    if (settings->port) log_line(LOG_NOTICE, "Ready to accept connections on port %ld", settings->port);
    if (settings->tls_port)
        log_line(LOG_NOTICE, "Ready to accept connections with TLS on port %ld", settings->tls_port);
    sd_notify(false, "READY=1");
}

void node_stop(struct node *node)
{
    node->is_stopping = true;
    for (unsigned i = 0; i < node->worker_count; i++) worker_wake(node->workers[i]);
    await_workers(node);
    if (!journal_sync(node->journal)) log_line(LOG_WARNING, "The end of the log may not be on disk");

#ifdef __SANITIZE_ADDRESS__
    /* The leak checker cannot follow the tables' packed addresses, so keys that are left would look lost. */
    for (unsigned i = 0; i < node->map.shard_count; i++)
        for (int j = 0; j < node->database_count; j++) keyspace_clear(&node->shards[i]->databases[j].keyspace, true);
    janitor_wait();
#endif
}
