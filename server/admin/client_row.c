#include "server/admin/client_row.h"

#include "server/access/login.h"
#include "server/commands/reply.h"
#include "server/worker.h"

static void append_flags(const struct client *client, struct buffer *text)
{
    size_t size_before = text->size;

    if (client->link_class != CLIENT_NORMAL) buffer_append_char(text, client->link_class == CLIENT_MASTER ? 'M' : 'S');
    if (client->is_monitor) buffer_append_char(text, 'O');
    if (client_is_subscriber(client)) buffer_append_char(text, 'P');
    if (counter_get(&client->view.queued_count) >= 0) buffer_append_char(text, 'x');
    if (client->waiter || client->is_waiting) buffer_append_char(text, 'b');
    if (counter_get(&client->view.redirect_id) >= 0) buffer_append_char(text, 't');
    if (counter_get(&client->view.is_redirect_broken)) buffer_append_char(text, 'R');
    if (counter_get(&client->view.tracks_prefixes)) buffer_append_char(text, 'B');
    if (!client->peer.host[0]) buffer_append_char(text, 'U');
    if (client->shuns_eviction) buffer_append_char(text, 'e');
    if (counter_get(&client->view.call_flags) & CALL_NO_TOUCH) buffer_append_char(text, 'T');
    if (text->size == size_before) buffer_append_char(text, 'N');
}

static const char *or_empty(const char *label) { return label ? label : ""; }

/* Arguments are never copied out of the input, and replies have no fixed buffer or list; those fields stay 0. */
static void append_buffers(const struct client *client, struct buffer *text)
{
    const struct client_view *view = &client->view;
    int64_t input_size = counter_get(&view->input_size), output_size = counter_get(&view->output_size);

    buffer_printf(text, " qbuf=%ld qbuf-free=%ld argv-mem=0 multi-mem=%ld", input_size,
                  MAX(counter_get(&view->input_capacity) - input_size, 0), counter_get(&view->queued_size));
    buffer_printf(text, " rbs=0 rbp=0 obl=0 oll=0 omem=%ld tot-mem=%ld events=%s", output_size, client_memory(client),
                  output_size ? "rw" : "r");
}

static void append_fields(const struct call *call, const struct client *client, int64_t command_id, struct buffer *text)
{
    const struct client_view *view = &client->view;
    struct bytes user = login_name(client);

    buffer_printf(text, "id=%lu addr=", client->id);
    client_append_address(call->settings, &client->peer, text);
    buffer_printf(text, " laddr=");
    client_append_address(call->settings, &client->local, text);
    buffer_printf(text, " fd=%d name=%s age=%ld idle=%ld flags=", client->fd, or_empty(client->name),
                  seconds_before(call, client->created_unix_ms),
                  seconds_before(call, counter_get(&view->last_active_unix_ms)));
    append_flags(client, text);
    buffer_printf(text, " db=%ld sub=%ld psub=%ld ssub=%ld", counter_get(&view->database_index),
                  counter_get(&view->subscription_counts[CHANNEL]), counter_get(&view->subscription_counts[PATTERN]),
                  counter_get(&view->subscription_counts[SHARD_CHANNEL]));
    buffer_printf(text, " multi=%ld watch=%ld", counter_get(&view->queued_count), counter_get(&view->watch_count));
    append_buffers(client, text);
    buffer_printf(text, " cmd=%s user=%.*s redir=%ld resp=%ld lib-name=%s lib-ver=%s io-thread=%u",
                  command_id < 0 ? "NULL" : command_at((size_t)command_id)->name, BYTES_IN_FULL(user),
                  counter_get(&view->redirect_id), counter_get(&view->version), or_empty(client->library_name),
                  or_empty(client->library_version), client->worker->index);
    buffer_printf(text, " tot-net-in=%ld tot-net-out=%ld tot-cmds=%ld", counter_get(&view->received_size),
                  counter_get(&view->sent_size), counter_get(&view->command_count));
}

void client_row_append(const struct call *call, const struct client *client, struct buffer *text)
{
    append_fields(call, client, counter_get(&client->view.command_id), text);
}

void client_row_append_caller(const struct call *call, const struct command *command, struct buffer *text)
{
    struct registry *registry = &call->client->worker->node->clients;

    pthread_mutex_lock(&registry->lock);
    append_fields(call, call->client, command->id, text);
    pthread_mutex_unlock(&registry->lock);
}
