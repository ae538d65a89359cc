/* The primary's stream, applied in batches: all that has arrived goes to the shards, and is acknowledged when they have
 * logged it. So batches grow with the load. */
#include "net/clock.h"
#include "net/memory.h"
#include "net/thread.h"
#include "server/front/connection.h"
#include "server/persist/journal.h"
#include "server/persist/replay.h"
#include "server/persist/saver.h"
#include "server/replication/uplink.h"
#include "server/worker.h"

enum { ACK_EVERY_MS = 1000, LARGE_UNIT_BYTES = 1 << 20 };

struct applier {
    struct replay replay;
    struct uplink *uplink;
    struct client *client;
    int64_t acknowledged, acknowledged_synced, acknowledged_us;
    /* What is on disk, and an offset that will be once the log is synced up to `next_position`. */
    int64_t synced, next_synced, next_position;
};

/* Every batch is acknowledged, asked or not; and who owns which slot is learnt on the bus. */
static bool is_not_for_shards(UNUSED struct replay *replay, const struct bytes *argv, int argc)
{
    if (LIKELY(argv[0].size < 7)) return false;
    if (bytes_is(argv[0], "replconf")) return true;
    return argc > 1 && bytes_is(argv[0], "cluster") && (bytes_is(argv[1], "setslot") || bytes_is(argv[1], "syncslots"));
}

static void follow_syncs(struct applier *applier)
{
    struct node *node = applier->replay.line.node;
    struct journal_progress progress = journal_progress(node->journal);

    if (!node->saver->is_log_on) return;
    if (progress.synced < applier->next_position) return;
    applier->synced = progress.synced == progress.written ? applier->replay.offset : applier->next_synced;
    applier->next_synced = applier->replay.offset;
    applier->next_position = progress.written;
}

static bool acknowledge(struct applier *applier)
{
    int64_t offset = applier->replay.offset, now_us = clock_steady_us();

    follow_syncs(applier);
    if (offset == applier->acknowledged && applier->synced == applier->acknowledged_synced &&
        now_us - applier->acknowledged_us < ACK_EVERY_MS * 1000L)
        return true;
    applier->acknowledged = offset;
    applier->acknowledged_synced = applier->synced;
    applier->acknowledged_us = now_us;
    return UPLINK_SEND(applier->uplink, BYTES("REPLCONF"), BYTES("ACK"), I64_BYTES(offset), BYTES("FACK"),
                       I64_BYTES(applier->synced));
}

/* Some shards have gone further than others, so the data matches no offset. */
static bool give_up(struct applier *applier)
{
    struct buffer *problem = &applier->replay.problem;

    forget_history(applier->uplink->replication);
    applier->uplink->is_hopeless = true;
    line_fail(&applier->uplink->line, "cannot apply its stream: %.*s", (int)problem->size, problem->data);
    buffer_free(problem);
    return false;
}

static bool apply_input(struct applier *applier)
{
    struct uplink *uplink = applier->uplink;
    struct replication *replication = uplink->replication;

    if (!uplink->line.input.size) return true;
    semaphore_take(&replication->between_batches);
    size_t size = replay_feed(&applier->replay, buffer_bytes(&uplink->line.input), SIZE_MAX);
    bool is_applied = replay_finish(&applier->replay) || give_up(applier);
    if (is_applied) {
        replication->stream_database = applier->replay.database_index;
        pthread_mutex_lock(&replication->stream.lock);
        relay_append(replication, (struct bytes){uplink->line.input.data, size});
        pthread_mutex_unlock(&replication->stream.lock);
    }
    sem_post(&replication->between_batches);
    line_consume(&uplink->line, size);
    counter_set(&applier->client->view.last_active_unix_ms, clock_unix_ms());
    return is_applied;
}

/* An unfinished unit is parsed from its start each time. So a large one is left to double, or to stop growing. */
static bool receive(struct uplink *uplink)
{
    size_t unfinished = uplink->line.input.size, size;

    if (unfinished < LARGE_UNIT_BYTES) return uplink_receive(uplink, ACK_EVERY_MS);
    do {
        size = uplink->line.input.size;
        if (!uplink_receive(uplink, size == unfinished ? ACK_EVERY_MS : (int)(size / LARGE_UNIT_BYTES))) return false;
    } while (uplink->line.input.size > size && uplink->line.input.size < 2 * unfinished);
    return true;
}

void uplink_apply_stream(struct uplink *uplink)
{
    struct replication *replication = uplink->replication;
    struct node *node = replication->node;
    struct applier applier = {
        .uplink = uplink, .acknowledged = NO_OFFSET, .synced = NO_OFFSET, .next_synced = NO_OFFSET};

    if (node->settings->appendonly && !node->saver->is_log_on) {
        line_fail(&uplink->line, "this node's log is not being written");
        return;
    }
    replay_init(&applier.replay, node, 0);
    applier.replay.intercept = is_not_for_shards;
    applier.replay.offset = replication->stream.offset;
    applier.replay.database_index = replication->stream_database;
    applier.client = connection_list_primary(node, uplink->line.transport.fd);
    replication->heard_us = uplink->line.active_us = clock_steady_us();
    uplink_enter(uplink, LINK_UP);

    while (apply_input(&applier) && acknowledge(&applier) && receive(uplink)) continue;
    registry_remove(&node->clients, applier.client);
    client_release(applier.client);
}
