/* The node's role: the orders that change it, and the uplink's thread, which carries them out. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/log.h"
#include "net/memory.h"
#include "net/number.h"
#include "net/thread.h"
#include "net/words.h"
#include "server/front/client.h"
#include "server/front/pause.h"
#include "server/replication/uplink.h"
#include "server/shard/errand.h"
#include "server/shard/expiry.h"
#include "server/shard/waiters.h"
#include "server/worker.h"

enum { RETRY_FIRST_MS = 10, RETRY_MAX_MS = 1000 };

#define ERR_DEMOTED "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"

void tell_observer(struct replication *replication)
{
    if (replication->on_change) replication->on_change(replication->change_context);
}

static void set_link_stage(struct replication *replication, enum link_stage stage)
{
    if (replication->link_stage == LINK_UP) replication->link_down_us = clock_steady_us();
    replication->link_stage = stage;
    node_set_bar(replication->node, BAR_STALE, replication->is_replica && stage != LINK_UP);
    tell_observer(replication);
}

/* The orders */

/* A node that is alone by default may be told its role, so that it can take a standalone server's place. */
bool role_is_the_clusters(const struct replication *replication)
{
    return replication->node->settings->cluster_enabled == CLUSTER_YES || replication->has_node_id;
}

static void show_in_settings(const struct replication *replication)
{
    struct buffer text = {0};

    if (replication->is_replica && !role_is_the_clusters(replication))
        buffer_printf(&text, "%s %d", replication->primary.host, replication->primary.port);
    setting_store(setting_named(BYTES("replicaof")), replication->node->settings, buffer_bytes(&text));
    buffer_free(&text);
}

static void give_order(struct replication *replication, bool is_replica)
{
    replication->is_replica = is_replica;
    replication->role_serial++;
    show_in_settings(replication);
    replication->link_problem.size = 0;
    set_link_stage(replication, LINK_DOWN);
    replication->link_down_us = 0;
    acks_review(replication);
    eventfd_write(replication->uplink_wake_fd, 1);
}

static bool is_following(const struct replication *replication, const struct peer *primary)
{
    const struct peer *current = &replication->primary;

    return replication->is_replica && replication->link_stage != LINK_STOPPED && current->port == primary->port &&
           !strcasecmp(current->host, primary->host) && !strcmp(current->node_id, primary->node_id);
}

void role_order_replica(struct replication *replication, const struct peer *primary)
{
    log_line(LOG_NOTICE, "Now a replica of %s:%d", primary->host, primary->port);
    node_set_bar(replication->node, BAR_REPLICA, true);
    replication->must_demote |= replication->is_leading;
    replication->is_leading = false;
    replication->primary = *primary;
    waits_cancel(replication, NULL, BYTES("-" ERR_DEMOTED "\r\n"));
    give_order(replication, true);
}

void role_order_primary(struct replication *replication)
{
    if (!replication->is_replica) return;
    pause_begin(replication->node, PAUSE_FOR_PROMOTION, (struct pause_terms){.until_us = PAUSE_ENDLESS}, NULL);
    give_order(replication, false);
}

bool replication_follow(struct replication *replication, const struct peer *primary)
{
    pthread_mutex_lock(&replication->lock);
    bool is_news = !is_following(replication, primary);
    if (is_news) role_order_replica(replication, primary);
    pthread_mutex_unlock(&replication->lock);
    return is_news;
}

bool role_promote(struct replication *replication, struct client *client)
{
    pthread_mutex_lock(&replication->lock);
    bool must_wait = !replication->is_leading;
    if (must_wait && client) {
        client_suspend(client_retain(client));
        buffer_append(&replication->promoters, BYTES_OF_OBJECT(client));
    }
    role_order_primary(replication);
    pthread_mutex_unlock(&replication->lock);
    return must_wait;
}

void replication_promote(struct replication *replication) { role_promote(replication, NULL); }

/* The uplink's thread */

static void release_blocked_clients(struct call *call)
{
    struct registry *registry = &call->node->clients;

    pthread_mutex_lock(&registry->lock);
    CHAIN_FOR_EACH(link, &registry->clients)
        waiters_release(call, CONTAINER_OF(link, struct client, registered), ERR_DEMOTED);
    pthread_mutex_unlock(&registry->lock);
}

static void step_down(struct call *call, struct replication *replication)
{
    bool is_whole = journal_untap(call->node->journal, &replication->stream_database);

    pthread_mutex_lock(&replication->stream.lock);
    replication->stream.is_own = false;
    pthread_mutex_unlock(&replication->stream.lock);
    if (!is_whole) relay_restart(replication, NULL, 0);
    replication->must_demote = false;
    release_blocked_clients(call);
}

static void step_up(struct call *call, struct replication *replication)
{
    struct replication_stream *stream = &replication->stream;

    if (stream->is_kept && !journal_tap(call->node->journal, stream->offset)) relay_restart(replication, NULL, 0);
    pthread_mutex_lock(&stream->lock);
    relay_rename(stream, NULL);
    stream->is_own = true;
    pthread_mutex_unlock(&stream->lock);
    replication->is_leading = true;
    replication->copy_of[0] = '\0';
    acks_review(replication);
    node_set_bar(call->node, BAR_REPLICA, false);
    log_line(LOG_NOTICE, "Now a primary, from offset %ld on", stream->offset);
}

static void answer_promoter(struct replication *replication, struct client *client)
{
    struct replica_feed *feed = client->feed;

    if (!feed || !feed->takeover.id[0])
        client_resume(client, BYTES("+OK\r\n"));
    else if (feed_admit(replication, feed, bytes_of(feed->takeover.id), feed->takeover.offset))
        client_kill(client);
    else
        client_resume(client, BYTES(""));
    client_release(client);
}

static void answer_promoters(struct replication *replication)
{
    struct client **clients = (void *)replication->promoters.data;

    for (size_t i = 0; i < replication->promoters.size / sizeof(struct client *); i++)
        answer_promoter(replication, clients[i]);
    buffer_free(&replication->promoters);
}

static void take_order(struct call *call, void *context)
{
    struct uplink *uplink = context;
    struct replication *replication = uplink->replication;

    pthread_mutex_lock(&replication->lock);
    if (replication->must_demote) step_down(call, replication);
    if (!replication->is_replica && !replication->is_leading) step_up(call, replication);
    uplink->role_serial = replication->role_serial;
    uplink->primary = replication->is_replica ? replication->primary : (struct peer){0};
    pause_end(call->node, PAUSE_FOR_PROMOTION);
    expiry_review(call);
    answer_promoters(replication);
    tell_observer(replication);
    pthread_mutex_unlock(&replication->lock);
}

void uplink_enter(struct uplink *uplink, enum link_stage stage)
{
    struct replication *replication = uplink->replication;

    pthread_mutex_lock(&replication->lock);
    if (stage == LINK_UP) {
        memcpy(replication->copy_of, uplink->primary.node_id, sizeof replication->copy_of);
        replication->link_problem.size = 0;
    }
    if (uplink_is_wanted(uplink)) set_link_stage(replication, stage);
    pthread_mutex_unlock(&replication->lock);
}

void forget_history(struct replication *replication)
{
    pthread_mutex_lock(&replication->lock);
    replication->copy_of[0] = '\0';
    replication->has_bookmark = false;
    relay_restart(replication, NULL, 0);
    tell_observer(replication);
    pthread_mutex_unlock(&replication->lock);
}

/* A problem that persists is logged once. */
static void note_problem(struct uplink *uplink)
{
    struct replication *replication = uplink->replication;
    struct bytes problem = buffer_bytes(&uplink->line.problem);

    pthread_mutex_lock(&replication->lock);
    if (uplink_is_wanted(uplink) && !bytes_equal(problem, buffer_bytes(&replication->link_problem))) {
        log_line(LOG_WARNING, "No link to the primary %s:%d: %.*s. %s", uplink->primary.host, uplink->primary.port,
                 (int)problem.size, problem.data,
                 uplink->is_hopeless ? "Replication has STOPPED, until a primary is named again" : "Trying again");
        SWAP(uplink->line.problem, replication->link_problem);
    }
    pthread_mutex_unlock(&replication->lock);
    uplink->line.problem.size = 0;
}

static void attempt(struct uplink *uplink)
{
    uplink_enter(uplink, LINK_CONNECTING);
    if (uplink_connect(uplink)) {
        uplink_enter(uplink, LINK_HANDSHAKE);
        if (uplink_synchronize(uplink)) uplink_apply_stream(uplink);
    }
    line_close(&uplink->line);
    note_problem(uplink);
    uplink_enter(uplink, uplink->is_hopeless ? LINK_STOPPED : LINK_DOWN);
}

static void follow(struct uplink *uplink)
{
    uplink->is_hopeless = false;
    while (uplink->replication->node->is_loading && uplink_is_wanted(uplink)) uplink_poll(uplink, 0, RETRY_FIRST_MS);
    for (int retry_ms = RETRY_FIRST_MS; uplink_is_wanted(uplink) && !uplink->is_hopeless;) {
        int64_t started_us = clock_steady_us();

        attempt(uplink);
        retry_ms = clock_steady_us() - started_us > SECOND_US ? RETRY_FIRST_MS : MIN(2 * retry_ms, RETRY_MAX_MS);
        if (uplink_is_wanted(uplink)) uplink_poll(uplink, 0, retry_ms);
    }
}

static void *run_uplink(void *argument)
{
    struct uplink uplink = {.replication = argument, .line.transport.fd = -1};

    for (;;) {
        while (uplink_is_wanted(&uplink)) uplink_poll(&uplink, 0, -1);
        errand_run_node_wide(uplink.replication->node, take_order, &uplink);
        if (uplink.primary.host[0]) follow(&uplink);
    }
    return NULL;
}

/* Setting up */

bool peer_parse(struct bytes host, struct bytes port, struct peer *peer)
{
    int64_t number;

    if (!host.size || host.size >= HOST_SIZE || !bytes_to_i64(port, &number) || number < 0 || number > UINT16_MAX)
        return false;
    for (size_t i = 0; i < host.size; i++)
        if (host.data[i] <= ' ' || host.data[i] > '~' || host.data[i] == ',') return false;
    *bytes_copy(peer->host, host) = '\0';
    peer->port = (int)number;
    return true;
}

static bool parse_setting(struct bytes text, struct peer *primary)
{
    struct bytes host = take_until(&text, ' ');
    return peer_parse(host, text, primary);
}

const char *replicaof_check(struct bytes text, UNUSED int64_t *unused)
{
    bool is_valid = !text.size || bytes_is(text, "no one") || parse_setting(text, &(struct peer){0});
    return is_valid ? NULL : "must be a host and a port";
}

struct replication *replication_create(struct node *node)
{
    struct replication *replication = mem_zalloc_isolated(sizeof *replication);

    replication->node = node;
    replication->is_leading = true;
    replication->may_feed = true;
    replication->stream.is_own = true;
    mutex_init_spinning(&replication->lock);
    mutex_init_spinning(&replication->stream.lock);
    sem_init(&replication->between_batches, 0, 1);
    relay_restart(replication, NULL, 0);
    return replication;
}

void replication_start(struct replication *replication)
{
    const struct settings *settings = replication->node->settings;
    struct peer primary = {0};

    replication->feeder_wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    replication->uplink_wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (replication->feeder_wake_fd < 0 || replication->uplink_wake_fd < 0) log_fatal("eventfd: %m");
    bookmark_read(replication);
    if (parse_setting(bytes_of(settings->replicaof), &primary)) {
        if (settings->cluster_enabled == CLUSTER_YES)
            log_fatal("replicaof is not allowed with cluster-enabled yes. Use CLUSTER REPLICATE");
        replication_follow(replication, &primary);
    }
    replication_follow_settings(replication);
    thread_start("feeder", feeder_run, replication);
    thread_start("uplink", run_uplink, replication);
}
