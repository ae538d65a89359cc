#include "server/front/requests.h"

#include "server/access/login.h"
#include "server/front/dispatch.h"
#include "server/front/screen.h"
#include "server/messaging/audience.h"
#include "server/worker.h"

/* For a client that has yet to log in. Its next request ends the connection if it is too large to be a login. */
static void check_stranger(struct connection *connection)
{
    struct request_excess excess =
        resp_excess(input_unparsed(&connection->input), STRANGER_ARGUMENTS_MAX, STRANGER_BULK_MAX);

    if (excess.kind == TOO_MANY_ARGUMENTS) screen_protocol_error(connection, "unauthenticated multibulk length");
    if (excess.kind == TOO_LONG_AN_ARGUMENT) screen_protocol_error(connection, "unauthenticated bulk length");
}

/* Such a request is left unread, which ends the connection. A malformed one is not too large. */
static bool next_is_too_large(struct connection *connection, size_t size_max)
{
    struct bytes allowed = bytes_slice(input_unparsed(&connection->input), 0, size_max);
    int64_t bulk_max = node_of(connection)->settings->proto_max_bulk_len;
    struct frame frame;

    return !allowed.size || resp_parse(&(struct resp_parser){0}, allowed, bulk_max, &connection->window.arena,
                                       &frame) == PARSE_INCOMPLETE;
}

/* How many requests the window may take. Some have to be looked at one by one. */
static unsigned open_window(struct connection *connection)
{
    struct client *client = &connection->client;
    size_t size_max = (size_t)node_of(connection)->settings->client_query_buffer_limit;
    /* A monitor is to see a pipeline in its order, whichever threads run it. */
    unsigned limit = audience_has(node_of(connection), AUDIENCE_MONITORS) ? 1 : window_limit(&connection->window);

    size_max -= MIN(size_max, input_aside_size(&connection->input));
    if (UNLIKELY(input_unparsed(&connection->input).size > size_max)) {
        if (next_is_too_large(connection, size_max)) return 0;
        limit = 1;
    }
    connection->is_muted = client->reply_mode != REPLIES_ON;
    if (UNLIKELY(client->reply_mode >= REPLIES_SKIP_NEXT)) {
        client->reply_mode = REPLIES_SKIP_THIS;
        limit = 1;
    }
    if (UNLIKELY(client->is_stranger)) {
        check_stranger(connection);
        limit = 1;
    }
    return limit;
}

/* Returns false if there is no whole request, or if it has to wait. */
static inline bool take_one(struct connection *connection, int64_t bulk_max)
{
    struct input *input = &connection->input;
    struct bytes unparsed = input_unparsed(input);
    struct frame frame;

    if (!unparsed.size) return false;
    enum parse_result result = resp_parse(&input->parser, unparsed, bulk_max, &connection->window.arena, &frame);
    if (UNLIKELY(result != PARSE_DONE)) {
        if (result == PARSE_MALFORMED) screen_protocol_error(connection, frame.error);
        input->may_hold_request = false;
        return false;
    }
    if (input_long_argument(input)) {
        connection->window.long_argument = input->aside.blob;
        frame.argv[input->aside.index] = blob_bytes(input->aside.blob);
    }
    if (frame.argc &&
        !dispatch(connection, (struct request){command_find(frame.argv, frame.argc), frame.argv, frame.argc}))
        return false;
    input->parsed += frame.size;
    return true;
}

size_t requests_take(struct connection *connection)
{
    struct client *client = &connection->client;
    struct window *window = &connection->window;
    int64_t bulk_max = node_of(connection)->settings->proto_max_bulk_len;
    unsigned limit = open_window(connection);

    if (!limit) return 0;
    while (window->request_count < limit && !window->is_sealed && !connection->is_finished &&
           take_one(connection, bulk_max))
        window->request_count++;
    if (client->reply_mode == REPLIES_SKIP_THIS && window->request_count) client->reply_mode = REPLIES_ON;
    if (!input_unparsed(&connection->input).size) connection->input.may_hold_request = false;
    if (connection->watching.watcher) watching_offer_to_wait(connection);
    counter_add(&client->view.command_count, window->request_count);
    return window->request_count;
}
