#include "server/front/client.h"

#include "net/memory.h"
#include "server/access/users.h"
#include "server/front/connection.h"
#include "server/worker.h"

enum delivery_kind { DELIVER_WAKE, DELIVER_RESUME, DELIVER_KILL };

struct delivery {
    struct mail mail;
    enum delivery_kind kind;
    struct client *client;
    struct output output;
};

struct client *client_retain(struct client *client)
{
    atomic_fetch_add_explicit(&client->owners, 1, memory_order_relaxed);
    return client;
}

void client_release(struct client *client)
{
    if (atomic_fetch_sub_explicit(&client->owners, 1, memory_order_acq_rel) > 1) return;
    user_release(client->user);
    tls_free(client->tls);
    mem_free(client->name);
    mem_free(client->library_name);
    mem_free(client->library_version);
    mem_free(connection_of(client));
}

enum client_class client_class(const struct client *client)
{
    return client_is_subscriber(client) ? CLIENT_PUBSUB : client->link_class;
}

enum client_class client_class_named(struct bytes name)
{
    return bytes_is(name, "normal")                               ? CLIENT_NORMAL
           : bytes_is(name, "pubsub")                             ? CLIENT_PUBSUB
           : bytes_is(name, "replica") || bytes_is(name, "slave") ? CLIENT_REPLICA
           : bytes_is(name, "master")                             ? CLIENT_MASTER
                                                                  : NO_CLIENT_CLASS;
}

int64_t client_memory(const struct client *client)
{
    const struct client_view *view = &client->view;
    return (int64_t)sizeof(struct connection) + counter_get(&view->input_capacity) + counter_get(&view->queued_size) +
           counter_get(&view->output_size) + counter_get(&view->watched_size) + counter_get(&view->subscribed_size);
}

void client_append_address(const struct settings *settings, const struct endpoint *endpoint, struct buffer *text)
{
    if (endpoint->host[0])
        endpoint_format(endpoint, text);
    else
        buffer_printf(text, "%s:0", settings->unixsocket);
}

static void deliver(struct mail *mail)
{
    struct delivery *delivery = CONTAINER_OF(mail, struct delivery, mail);
    struct connection *connection = connection_of(delivery->client);

    if (delivery->kind == DELIVER_RESUME) connection->is_suspended = false;
    if (delivery->kind == DELIVER_KILL)
        connection_kill(connection);
    else
        connection_push(connection, &delivery->output, delivery->kind == DELIVER_WAKE);
    output_free(&delivery->output);
    client_release(delivery->client);
    mem_free(delivery);
}

static struct mail *wrap(enum delivery_kind kind, struct client *client, struct output *output)
{
    struct delivery *delivery = mem_alloc(sizeof *delivery);

    *delivery = (struct delivery){
        {.to = client->worker, .deliver = deliver, .answers = client}, kind, client_retain(client), *output};
    *output = (struct output){0};
    return &delivery->mail;
}

void client_wake(struct worker *from, struct client *client, struct output *reply)
{
    worker_send(from, wrap(DELIVER_WAKE, client, reply));
}

void client_kill(struct client *client)
{
    client->is_gone = true;
    if (client->link_class == CLIENT_MASTER) shutdown(client->fd, SHUT_RDWR); /* No worker has its socket. */
    mail_post(wrap(DELIVER_KILL, client, &(struct output){0}));
}

void client_resume(struct client *client, struct bytes reply)
{
    struct output output = {0};

    buffer_append(&output.buffer, reply);
    mail_post(wrap(DELIVER_RESUME, client, &output));
}

void client_suspend(struct client *client)
{
    connection_of(client)->is_suspended = connection_of(client)->window.is_sealed = true;
}

void client_close_after_reply(struct client *client) { connection_of(client)->is_finished = true; }

void client_set_reply_mode(struct client *client, enum reply_mode mode)
{
    client->reply_mode = mode;
    connection_of(client)->window.is_sealed = true;
}

void client_insist_on_reply(struct call *call)
{
    if (call->flags & CALL_IN_TRANSACTION) return;
    call->reply.output = &connection_of(call->client)->wire.output;
    call->reply.limit = 0;
}

void client_show(struct client *client)
{
    const struct connection *connection = connection_of(client);
    const struct transaction *transaction = &connection->transaction;
    struct client_view *view = &client->view;

    counter_set(&view->database_index, client->database_index);
    counter_set(&view->version, client->version);
    counter_set(&view->call_flags, client->call_flags);
    counter_set(&view->last_active_unix_ms, client->worker->front.now_unix_ms);
    counter_set(&view->command_id, connection->last_command ? (int64_t)connection->last_command->id : -1);
    counter_set(&view->queued_count, transaction->is_open ? (int64_t)transaction->count : -1);
    counter_set(&view->watch_count, connection->watching.key_count);
    counter_set(&view->watched_size, (int64_t)connection->watching.size);
    counter_set(&view->input_size, (int64_t)input_unread_size(&connection->input));
    counter_set(&view->input_capacity, (int64_t)input_memory(&connection->input));
    counter_set(&view->queued_size, (int64_t)transaction->size);
    counter_set(&view->output_size, (int64_t)wire_unsent(&connection->wire));
}
