#include "server/admin/client_row.h"

#include "server/access/login.h"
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

/* A label is a field's name with the space before it and the equals sign. */
static inline void append_number(struct buffer *text, const char *label, int64_t value)
{
    buffer_append(text, bytes_of(label));
    buffer_commit(text, write_i64(buffer_reserve(text, INTEGER_TEXT_MAX), value));
}

static inline void append_word(struct buffer *text, const char *label, const char *word_or_null)
{
    buffer_append(text, bytes_of(label));
    if (word_or_null) buffer_append(text, bytes_of(word_or_null));
}

static void append_connection(const struct call *call, const struct client *client, struct buffer *text)
{
    append_number(text, "id=", (int64_t)client->id);
    buffer_append(text, BYTES(" addr="));
    client_append_address(call->settings, &client->peer, text);
    buffer_append(text, BYTES(" laddr="));
    client_append_address(call->settings, &client->local, text);
    append_number(text, " fd=", client->fd);
    append_word(text, " name=", client->name);
    append_number(text, " age=", seconds_before(call, client->created_unix_ms));
    append_number(text, " idle=", seconds_before(call, counter_get(&client->view.last_active_unix_ms)));
    buffer_append(text, BYTES(" flags="));
    append_flags(client, text);
}

/* Arguments are never copied out of the input, and replies have no fixed buffer or list; those fields stay 0. */
static void append_buffers(const struct client *client, struct buffer *text)
{
    const struct client_view *view = &client->view;
    int64_t input_size = counter_get(&view->input_size), output_size = counter_get(&view->output_size);

    append_number(text, " qbuf=", input_size);
    append_number(text, " qbuf-free=", MAX(counter_get(&view->input_capacity) - input_size, 0));
    append_number(text, " argv-mem=0 multi-mem=", counter_get(&view->queued_size));
    append_number(text, " rbs=0 rbp=0 obl=0 oll=0 omem=", output_size);
    append_number(text, " tot-mem=", client_memory(client));
    append_word(text, " events=", output_size ? "rw" : "r");
}

static void append_fields(const struct call *call, const struct client *client, int64_t command_id, struct buffer *text)
{
    const struct client_view *view = &client->view;

    append_connection(call, client, text);
    append_number(text, " db=", counter_get(&view->database_index));
    append_number(text, " sub=", counter_get(&view->subscription_counts[CHANNEL]));
    append_number(text, " psub=", counter_get(&view->subscription_counts[PATTERN]));
    append_number(text, " ssub=", counter_get(&view->subscription_counts[SHARD_CHANNEL]));
    append_number(text, " multi=", counter_get(&view->queued_count));
    append_number(text, " watch=", counter_get(&view->watch_count));
    append_buffers(client, text);
    append_word(text, " cmd=", command_id < 0 ? "NULL" : command_at((size_t)command_id)->name);
    buffer_append(text, BYTES(" user="));
    buffer_append(text, login_name(client));
    append_number(text, " redir=", counter_get(&view->redirect_id));
    append_number(text, " resp=", counter_get(&view->version));
    append_word(text, " lib-name=", client->library_name);
    append_word(text, " lib-ver=", client->library_version);
    append_number(text, " io-thread=", client->worker->index);
    append_number(text, " tot-net-in=", counter_get(&view->received_size));
    append_number(text, " tot-net-out=", counter_get(&view->sent_size));
    append_number(text, " tot-cmds=", counter_get(&view->command_count));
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
