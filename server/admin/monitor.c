#include "server/admin/monitor.h"

#include "net/clock.h"
#include "net/memory.h"
#include "net/words.h"
#include "server/access/secrets.h"
#include "server/front/client.h"
#include "server/messaging/audience.h"
#include "server/messaging/post.h"
#include "server/worker.h"

struct monitors {
    pthread_mutex_t lock;              /* For changing `workers` and the audience as one. */
    _Atomic uint64_t workers;          /* Those that have any. */
    struct chain clients[THREADS_MAX]; /* Each belongs to its worker. */
};

struct monitors *monitors_create(void)
{
    struct monitors *monitors = mem_zalloc(sizeof *monitors);

    pthread_mutex_init(&monitors->lock, NULL);
    return monitors;
}

static void set_monitoring(struct client *client, bool is_on)
{
    struct worker *worker = client->worker;
    struct monitors *monitors = worker->node->monitors;
    struct chain *clients = &monitors->clients[worker->index];

    if (client->is_monitor == is_on) return;
    client->is_monitor = is_on;
    (is_on ? chain_append : chain_remove)(clients, &client->monitor_link);

    pthread_mutex_lock(&monitors->lock);
    monitors->workers = (monitors->workers & ~(1ULL << worker->index)) | (uint64_t) !!clients->first << worker->index;
    audience_set(worker->node, AUDIENCE_MONITORS, monitors->workers);
    pthread_mutex_unlock(&monitors->lock);
}

void monitor_join(struct client *client) { set_monitoring(client, true); }

void monitor_leave(struct client *client) { set_monitoring(client, false); }

static void copy_to_monitors(UNUSED const struct letter *letter, struct bytes line, struct worker *worker)
{
    CHAIN_FOR_EACH(link, &worker->node->monitors->clients[worker->index]) {
        struct output *output = client_message_output(CONTAINER_OF(link, struct client, monitor_link));
        if (output) buffer_append(&output->buffer, line);
    }
}

static void append_origin(const struct call *call, struct buffer *line)
{
    if (call->flags & CALL_IN_SCRIPT)
        buffer_printf(line, "lua");
    else if (!call->client)
        buffer_printf(line, "primary");
    else if (!call->client->peer.host[0])
        buffer_printf(line, "unix:%s", call->settings->unixsocket);
    else
        endpoint_format(&call->client->peer, line);
}

void monitor_show(const struct call *call)
{
    if (call->command->flags & CMD_ADMIN || (call->flags & CALL_REPLAYED && call->node->is_loading)) return;

    struct request request = {call->command, call->argv, call->argc};
    struct letter letter = {.workers = call->node->monitors->workers, .open = copy_to_monitors};
    struct mail_list at_once = {0};
    int64_t now_us = clock_unix_us();

    if (!letter.workers) return;
    struct buffer *line =
        post_add(call->node, call->shard ? &call->worker->batch_outbox : &at_once, letter, request_size(&request));
    buffer_printf(line, "+%ld.%06ld [%d ", now_us / 1000000, now_us % 1000000, call->database_index);
    append_origin(call, line);
    buffer_append_char(line, ']');
    for (int i = 0; i < call->argc; i++) {
        buffer_append_char(line, ' ');
        quote_word(argument_as_shown(&request, i), line);
    }
    buffer_append(line, BYTES("\r\n"));
    mail_post_all(&at_once);
}
