#include "server/front/dispatch.h"

#include <stdio.h>

#include "net/log.h"
#include "server/access/guard.h"
#include "server/access/login.h"
#include "server/cluster/redirect.h"
#include "server/commands/reply.h"
#include "server/debugger/session.h"
#include "server/front/connection.h"
#include "server/front/pause.h"
#include "server/messaging/audience.h"
#include "server/messaging/tracking.h"
#include "server/shard/admission.h"
#include "server/shard/execute.h"
#include "server/shard/gate.h"
#include "server/worker.h"

static struct call local_call(struct connection *connection, const struct request *request)
{
    struct client *client = &connection->client;
    struct worker *worker = client->worker;

    return (struct call){
        .command = request->command,
        .argv = request->argv,
        .argc = request->argc,
        .flags = client->call_flags,
        .reply = {.output = window_local_output(connection), .version = client->version},
        .now_unix_ms = worker->front.now_unix_ms,
        .node = worker->node,
        .settings = worker->node->settings,
        .worker = worker,
        .client = client,
        .database_index = client->database_index,
    };
}

void dispatch_protocol_error(struct connection *connection, const char *reason)
{
    struct call call = local_call(connection, &(struct request){0});

    reply_errorf(&call, "ERR Protocol error: %s", reason);
    connection->is_finished = true;
}

/* A web page can make a browser send commands to a local port inside an HTTP request. */
static bool looks_like_http(const struct request *request)
{
    bool is_request_line = request->argc == 3 && bytes_start_with(request->argv[2], BYTES("HTTP/"));
    return is_request_line || bytes_is(request->argv[0], "post") || bytes_is(request->argv[0], "host:");
}

/* Answers a request that must not run: with `error`, or if that is NULL, as unknown or of the wrong arity. */
static void refuse(struct connection *connection, const struct request *request, const char *error)
{
    struct call call = local_call(connection, request);

    call_count_rejected(&call);
    if (!error && looks_like_http(request)) {
        log_line(LOG_WARNING, "Closing client %lu, which sent an HTTP request", connection->client.id);
        connection->is_finished = true;
    } else if (error && bytes_is(request->argv[0], "exec")) {
        transaction_abort(connection, &call, error);
    } else {
        transaction_note_refusal(&connection->transaction, &call, error ? error : "ERR");
        if (error)
            reply_error(&call, error);
        else
            reply_unacceptable(&call);
    }
}

/* Returns whether the client's user may not run the request, and it has been answered so. */
static bool denies(struct connection *connection, const struct request *request)
{
    struct call call = local_call(connection, request);
    const char *error =
        guard_refusal(&call, connection->transaction.is_open ? ON_QUEUEING : ON_ARRIVAL, request->command);

    if (error) refuse(connection, request, error);
    return error != NULL;
}

static const char *busy_refusal(const struct node *node, const struct command *command, struct route route)
{
    if (command->flags & CMD_ALLOW_BUSY) return NULL;
    bool is_affected = node->is_wholly_busy || route.scope == SCOPE_NODE ||
                       (route.slot != NO_SLOT && node->busy_shards >> shard_map_owner(&node->map, route.slot) & 1);
    return is_affected ? node->busy_error : NULL;
}

static inline bool is_to_be_debugged(const struct connection *connection, const struct command *command)
{
    return UNLIKELY(connection->client.debug_mode != DEBUG_OFF) && command->flags & CMD_RUNS_SCRIPT;
}

/* What goes straight to a shard is redirected there. */
static inline const char *redirection(const struct connection *connection, const struct command *command,
                                      struct route route)
{
    struct node *node = connection->client.worker->node;
    bool stays_here = connection->transaction.is_open || route.scope == SCOPE_CONNECTION ||
                      connection->client.debug_mode != DEBUG_OFF;

    if (!stays_here || route.slot == NO_SLOT || route.scope == SCOPE_SHARD ||
        LIKELY(cluster_serves(&node->cluster, route.slot)))
        return NULL;
    if (!strcmp(command->name, "exec")) return NULL; /* Its conditions go to the shard with the transaction. */
    return redirect_early(node, command, connection->client.call_flags, route.slot);
}

/* Why a well-formed request cannot run just now, or NULL. */
static inline const char *refusal(const struct connection *connection, const struct command *command,
                                  struct route route)
{
    const struct node *node = connection->client.worker->node;

    if (connection->transaction.is_open && (command->flags & CMD_NO_MULTI || is_to_be_debugged(connection, command)))
        return "ERR Command not allowed inside a transaction";
    if (UNLIKELY(node->is_loading) && !(command->flags & CMD_LOADING)) return ERR_LOADING;
    const char *unserved = redirection(connection, command, route);
    if (UNLIKELY(unserved)) return unserved;
    if (UNLIKELY(node->busy_shards)) return busy_refusal(node, command, route);
    return NULL;
}

/* Whether the request has to see the results of all earlier ones. */
static inline bool needs_empty_window(const struct connection *connection, const struct command *command,
                                      struct route route)
{
    if (route.scope == SCOPE_SLOT || route.scope == SCOPE_SHARD) return route.is_provisional;
    return !(command->flags & CMD_EAGER) || connection->transaction.is_node_wide;
}

/* Returns false if the request looks refused, but earlier ones that have yet to run may change that. */
static inline bool enqueue(struct connection *connection, const struct request *request, struct route route)
{
    struct node *node = connection->client.worker->node;
    const char *error = admission_refusal_to_queue(node, request->command->flags | route.declared_flags);

    if (UNLIKELY(error) && connection->window.first) return false;
    if (error || (error = transaction_queue(connection, request, route))) refuse(connection, request, error);
    return true;
}

/* In RESP2 a subscriber could not tell most replies from messages. */
static bool is_barred_by_subscriptions(const struct client *client, const struct command *command)
{
    return client->version == RESP2 && !(command->flags & CMD_SUBSCRIBED) && client_is_subscriber(client);
}

static void refuse_to_subscriber(struct connection *connection, const struct request *request)
{
    char error[256];

    snprintf(error, sizeof error,
             "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this "
             "context",
             request->command->name);
    refuse(connection, request, error);
}

/* The flags of the commands that somebody may get a message about just now. */
static unsigned audible_flags(const struct node *node)
{
    int64_t events = audience_has(node, AUDIENCE_EVENTS) ? node->settings->notify_keyspace_events : 0;

    return CMD_MAY_PUBLISH | (events || audience_has(node, AUDIENCE_TRACKERS) ? CMD_WRITE : 0) |
           (events & NOTIFY_KEY_MISS ? CMD_READONLY : 0);
}

static bool keeps_messages_in_order(struct connection *connection, const struct command *command, struct route route)
{
    const struct transaction *transaction = &connection->transaction;
    unsigned audible = audible_flags(connection->client.worker->node);

    if (!transaction->is_open) return window_admits(connection, route.slot, command->flags & audible);
    if (!(command->flags & CMD_NEVER_QUEUED)) return true;
    int slot = connection->watching.watcher ? connection->watching.slot : transaction->slot;
    return window_admits(connection, slot == NO_SLOT ? route.slot : slot, transaction->command_flags & audible);
}

/* ASKING holds for one command or transaction. */
static void end_asking(struct connection *connection)
{
    if (!connection->transaction.is_open && strcmp(connection->last_command->name, "asking") != 0)
        connection->client.call_flags &= ~CALL_ASKING;
}

/* CLIENT CACHING holds for one command or transaction, and as in Redis outlasts other CLIENT commands. */
static void end_caching_choice(struct connection *connection)
{
    const struct command *command = connection->last_command;

    if (!connection->transaction.is_open && !bytes_start_with(bytes_of(command->name), BYTES("client|")))
        tracking_choose(&connection->client, false);
}

/* Returns false if the request has to wait for the next window. */
static inline bool dispatch(struct connection *connection, struct request request)
{
    const struct command *command = request.command;
    struct route route;

    if (UNLIKELY(connection->debug_session)) {
        debug_session_command(connection->debug_session, &request);
        return true;
    }
    if (UNLIKELY(!command || !command_accepts(command, request.argc))) {
        refuse(connection, &request, NULL);
        return true;
    }
    connection->last_command = command;
    if (UNLIKELY(connection->client.call_flags & CALL_RESTRICTED) && denies(connection, &request)) return true;

    bool is_in_one_slot = request_route(connection->client.worker->node, &request, &route);
    if (UNLIKELY(connection->client.worker->node->write_bars & (BARS_OF_PAUSES | BAR_STALE))) {
        if (pause_detains(connection, &request, route)) return false;
        if (admission_is_too_stale(connection->client.worker->node) && !(command->flags & CMD_STALE)) {
            refuse(connection, &request, ERR_MASTER_DOWN);
            return true;
        }
    }
    const char *error = is_in_one_slot ? refusal(connection, command, route) : ERR_CROSSSLOT;

    if (audience_has(connection->client.worker->node, AUDIENCE_SUBSCRIBERS | AUDIENCE_TRACKERS) && !error) {
        if (is_barred_by_subscriptions(&connection->client, command)) {
            refuse_to_subscriber(connection, &request);
            return true;
        }
        if (!keeps_messages_in_order(connection, command, route)) return false;
    }
    if (UNLIKELY(error)) {
        refuse(connection, &request, error);
    } else if (connection->transaction.is_open && !(command->flags & CMD_NEVER_QUEUED)) {
        return enqueue(connection, &request, route);
    } else if (is_to_be_debugged(connection, command)) {
        if (connection->window.first) return false;
        struct call call = local_call(connection, &request);
        debug_session_start(&call);
    } else if (connection->window.first && needs_empty_window(connection, command, route)) {
        return false;
    } else if (route.scope == SCOPE_SLOT || route.scope == SCOPE_SHARD) {
        window_add(connection, OP_COMMAND, route.slot)->first.request = request;
        connection->window.is_sealed = command->flags & CMD_BLOCKING || route.is_provisional;
    } else if (route.scope == SCOPE_NODE) {
        window_add_job(connection, OP_COMMAND, route.slot)->first.request = request;
    } else {
        struct call call = local_call(connection, &request);
        call.slot = route.slot;
        call_run(&call);
        if (!(command->flags & CMD_EAGER)) window_seal_if_full(connection);
    }
    return true;
}

/* For a client that has yet to log in. Its next request ends the connection if it is too large to be a login. */
static void check_stranger(struct connection *connection)
{
    struct request_excess excess =
        resp_excess(input_unparsed(&connection->input), STRANGER_ARGUMENTS_MAX, STRANGER_BULK_MAX);

    if (excess.kind == TOO_MANY_ARGUMENTS) dispatch_protocol_error(connection, "unauthenticated multibulk length");
    if (excess.kind == TOO_LONG_AN_ARGUMENT) dispatch_protocol_error(connection, "unauthenticated bulk length");
}

/* Whether the next request ends within so many bytes, as a malformed one does. */
static bool next_request_fits(struct connection *connection, size_t size_max, int64_t bulk_max)
{
    struct bytes allowed = bytes_slice(input_unparsed(&connection->input), 0, size_max);
    struct frame frame;

    return resp_parse(&(struct resp_parser){0}, allowed, bulk_max, &connection->window.arena, &frame) !=
           PARSE_INCOMPLETE;
}

size_t dispatch_requests(struct connection *connection)
{
    struct input *input = &connection->input;
    struct window *window = &connection->window;
    int64_t bulk_max = connection->client.worker->node->settings->proto_max_bulk_len;
    enum reply_mode *reply_mode = &connection->client.reply_mode;
    unsigned limit = window_limit(window);
    size_t size_max = (size_t)connection->client.worker->node->settings->client_query_buffer_limit;

    size_max -= MIN(size_max, input_aside_size(input));
    /* Only in this much input can a request be too large. It is left unread, which ends the connection. */
    if (UNLIKELY(input_unparsed(input).size > size_max)) {
        if (!next_request_fits(connection, size_max, bulk_max)) return 0;
        limit = 1;
    }
    /* One request at a time, so that a monitor sees a pipeline in its order, whichever threads run it. */
    if (audience_has(connection->client.worker->node, AUDIENCE_MONITORS)) limit = 1;
    connection->is_muted = *reply_mode != REPLIES_ON;
    if (UNLIKELY(*reply_mode >= REPLIES_SKIP_NEXT)) {
        *reply_mode = REPLIES_SKIP_THIS;
        limit = 1;
    }
    if (UNLIKELY(connection->client.is_stranger)) {
        check_stranger(connection);
        limit = 1;
    }
    for (; window->request_count < limit && !window->is_sealed && !connection->is_finished; window->request_count++) {
        struct bytes unparsed = input_unparsed(input);
        struct frame frame;

        if (!unparsed.size) break;
        enum parse_result result = resp_parse(&input->parser, unparsed, bulk_max, &window->arena, &frame);
        if (UNLIKELY(result != PARSE_DONE)) {
            if (result == PARSE_MALFORMED) dispatch_protocol_error(connection, frame.error);
            input->may_hold_request = false;
            break;
        }
        if (input_long_argument(input)) {
            window->long_argument = input->aside.blob;
            frame.argv[input->aside.index] = blob_bytes(input->aside.blob);
        }
        if (frame.argc &&
            !dispatch(connection, (struct request){command_find(frame.argv, frame.argc), frame.argv, frame.argc}))
            break;
        input->parsed += frame.size;
        if (UNLIKELY(connection->client.tracker) && frame.argc) end_caching_choice(connection);
        if (UNLIKELY(connection->client.call_flags & CALL_ASKING) && frame.argc) end_asking(connection);
    }
    if (*reply_mode == REPLIES_SKIP_THIS && window->request_count) *reply_mode = REPLIES_ON;
    if (input->parsed == input->current.size) input->may_hold_request = false;
    if (connection->watching.watcher) watching_offer_to_wait(connection);
    counter_add(&connection->client.view.command_count, window->request_count);
    return window->request_count;
}
