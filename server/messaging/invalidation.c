#include "server/messaging/invalidation.h"

#include "server/messaging/post.h"
#include "server/worker.h"

enum letter_kind { DIRECT, REDIRECTED };

/* The text is the array of keys, or empty. A RESP2 connection can only be told in the guise of a published message. */
static void open_invalidation(const struct letter *letter, struct bytes text, UNUSED struct worker *worker)
{
    struct client *client = letter->client;
    bool is_heard = letter->kind == REDIRECTED ? client->version == RESP3 || client_is_subscriber(client)
                                               : client->version == RESP3 && client->tracker;

    if (!is_heard) return;
    struct resp_writer writer = {.output = client_message_output(client), .version = client->version};
    if (!writer.output) return;
    resp_write_raw(&writer, client->version == RESP3 ? BYTES(">2\r\n$10\r\ninvalidate\r\n")
                                                     : BYTES("*3\r\n$7\r\nmessage\r\n$20\r\n__redis__:invalidate\r\n"));
    if (text.size)
        resp_write_raw(&writer, text);
    else
        resp_write_null(&writer);
}

/* The letter's number is the id of the connection that is gone. */
static void open_broken_redirect(const struct letter *letter, UNUSED struct bytes text, UNUSED struct worker *worker)
{
    struct client *client = letter->client;

    if (counter_get(&client->view.redirect_id) != (int64_t)letter->number) return;
    counter_set(&client->view.is_redirect_broken, true);
    if (client->version != RESP3) return;

    struct resp_writer writer = {.output = client_message_output(client), .version = RESP3};
    if (!writer.output) return;
    resp_write_aggregate(&writer, RESP_PUSH, 2);
    resp_write_bulk(&writer, BYTES("tracking-redir-broken"));
    resp_write_integer(&writer, (int64_t)letter->number);
}

static struct buffer *write_to(const struct call *call, struct client *client, struct letter letter)
{
    letter.workers = 1ULL << client->worker->index;
    letter.client = client_retain(client);
    return post_add(call->node, &call->worker->batch_outbox, letter, 0);
}

void invalidation_send(const struct call *call, const struct tracker *tracker, const struct bytes *keys, size_t count)
{
    struct client *client = tracker->client, *redirect = tracker->options.redirect;

    if (tracker->is_off) return;
    if (redirect && redirect->is_gone) {
        write_to(call, client, (struct letter){.open = open_broken_redirect, .number = redirect->id});
        return;
    }
    enum letter_kind kind = redirect ? REDIRECTED : DIRECT;
    struct buffer *text =
        write_to(call, redirect ? redirect : client, (struct letter){.open = open_invalidation, .kind = (uint8_t)kind});

    if (count) resp_append_array(text, keys, count);
}
