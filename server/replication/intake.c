/* A primary's snapshot on its way in: to a file first, so that the old data is served until the new is all there. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/log.h"
#include "net/number.h"
#include "server/messaging/tracking.h"
#include "server/node.h"
#include "server/persist/notes.h"
#include "server/persist/rdb_load.h"
#include "server/persist/saver.h"
#include "server/replication/uplink.h"
#include "server/scripts/scripts.h"
#include "server/shard/errand.h"
#include "server/shard/execute.h"
#include "server/shard/gate.h"
#include "server/shard/shard.h"
#include "server/shard/watch.h"

enum { END_MARK_SIZE = 40, POLL_MS = 1000 };

struct intake {
    struct saver_task task;
    struct uplink *uplink;
    int fd;
    const char *id;
    int64_t offset;
    sem_t is_over;
    struct buffer problem;
};

static bool store(struct intake *intake, size_t size)
{
    struct uplink *uplink = intake->uplink;

    if (!file_write(intake->fd, &(struct bytes){uplink->line.input.data, size}))
        return line_fail(&uplink->line, "cannot store its snapshot: %s", strerror(errno));
    line_consume(&uplink->line, size);
    uplink->replication->sync_read_bytes += (int64_t)size;
    return true;
}

static bool receive_sized(struct intake *intake, size_t left)
{
    for (struct uplink *uplink = intake->uplink;;) {
        size_t size = MIN(left, uplink->line.input.size);
        if (!store(intake, size)) return false;
        if (!(left -= size)) return true;
        if (!uplink_receive(uplink, POLL_MS)) return false;
    }
}

static bool receive_marked(struct intake *intake, const char *mark)
{
    for (struct uplink *uplink = intake->uplink;;) {
        struct bytes input = buffer_bytes(&uplink->line.input);
        const char *end = memmem(input.data, input.size, mark, END_MARK_SIZE);

        if (!store(intake, end ? (size_t)(end - input.data) : input.size - MIN(input.size, END_MARK_SIZE)))
            return false;
        if (end) return line_consume(&uplink->line, END_MARK_SIZE), true;
        if (!uplink_receive(uplink, POLL_MS)) return false;
    }
}

static bool receive(struct intake *intake)
{
    struct uplink *uplink = intake->uplink;
    struct bytes marked = BYTES("$EOF:");
    char line[LINE_SIZE];
    int64_t size;

    if (!line_read(&uplink->line, line)) return false;
    if (bytes_start_with(bytes_of(line), marked) && strlen(line) == marked.size + END_MARK_SIZE)
        return receive_marked(intake, line + marked.size);
    if (line[0] != '$' || !bytes_to_i64(bytes_of(line + 1), &size) || size <= 0)
        return line_fail(&uplink->line, "instead of a snapshot, it sends %s", line);
    uplink->replication->sync_total_bytes = size;
    return receive_sized(intake, (size_t)size);
}

static void for_each_database(struct call *call, void (*visit)(struct call *call))
{
    for (unsigned shard = 0; shard < call->node->map.shard_count; shard++) {
        call_move_to_slot(call, (int)shard);
        for (int i = 0; i < call->node->database_count; i++) {
            call_select(call, i);
            visit(call);
        }
    }
}

static void flush(struct call *call) { database_flush(call, false); }

static void drop_data(struct call *call, UNUSED void *context)
{
    call->node->is_loading = true;
    for_each_database(call, flush);
    functions_flush(call->node, false);
    notes_clear(call);
}

static void announce(struct call *call)
{
    watch_touch_existing(call, call->database, &call->database->keyspace);
    waiters_signal_all(call->shard, call->database);
}

static void open_data(struct call *call, UNUSED void *context)
{
    call->node->is_loading = false;
    for_each_database(call, announce);
    tracking_invalidate_all(call);
    call_made_progress(call);
    call_finish_unit(call);
}

/* The old log stays in force, and is no longer written to, until a rewrite has replaced it in one step. */
static void replace_data(struct intake *intake, struct saver *saver, struct bytes file)
{
    struct replication *replication = intake->uplink->replication;
    struct rdb_summary summary;

    forget_history(replication);
    saver->loading.total_bytes = (int64_t)file.size;
    saver->loading.bytes_before_file = saver->loading.bytes_of_file = 0;
    errand_run_node_wide(saver->node, drop_data, NULL);
    if (saver->log.is_on) log_folder_turn_off(&saver->log);
    saver->is_log_on = false;

    if (rdb_load(saver->node, file, &saver->loading.bytes_of_file, &summary, &intake->problem)) {
        replication->stream_database =
            summary.stream_database < saver->node->database_count ? MAX(summary.stream_database, 0) : 0;
        relay_restart(replication, intake->id, intake->offset);
        log_line(LOG_NOTICE, "Loaded the primary's snapshot: %ld keys in %zu bytes", summary.key_count, file.size);
    } else {
        errand_run_node_wide(saver->node, drop_data, NULL);
    }
    errand_run_node_wide(saver->node, open_data, NULL);
    if (saver->node->settings->appendonly) saver_rewrite(saver);
}

static void run_load(struct saver_task *task, struct saver *saver)
{
    struct intake *intake = CONTAINER_OF(task, struct intake, task);
    struct bytes file;

    if (!file_map_open(intake->fd, &file)) {
        buffer_printf(&intake->problem, "%s", strerror(errno));
    } else {
        if (uplink_is_wanted(intake->uplink)) replace_data(intake, saver, file);
        file_unmap(file);
    }
    sem_post(&intake->is_over);
}

/* Meanwhile, empty lines keep the primary from giving up. */
static bool load(struct intake *intake)
{
    struct uplink *uplink = intake->uplink;
    struct timespec until;

    sem_init(&intake->is_over, 0, 0);
    saver_add_task(uplink->replication->node->saver, &intake->task);
    do {
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec++;
    } while (sem_timedwait(&intake->is_over, &until) && (line_send(&uplink->line, BYTES("\n")), true));
    sem_destroy(&intake->is_over);
    if (!intake->problem.size) return uplink_is_wanted(uplink);

    uplink->is_hopeless = true;
    line_fail(&uplink->line, "cannot load its snapshot: %.*s", (int)intake->problem.size, intake->problem.data);
    buffer_free(&intake->problem);
    return false;
}

bool uplink_take_snapshot(struct uplink *uplink, const char *id, int64_t offset)
{
    struct replication *replication = uplink->replication;
    struct intake intake = {{.run = run_load}, uplink, file_create_unnamed(), id, .offset = offset};

    if (intake.fd < 0) return line_fail(&uplink->line, "cannot store its snapshot: %s", strerror(errno));
    replication->sync_read_bytes = 0;
    replication->sync_total_bytes = -1;
    uplink_enter(uplink, LINK_SYNCING);

    bool is_loaded = receive(&intake) && load(&intake);
    close(intake.fd);
    return is_loaded;
}
