#include "server/front/screen.h"

#include <stdio.h>

#include "net/log.h"
#include "server/access/guard.h"
#include "server/cluster/redirect.h"
#include "server/commands/reply.h"
#include "server/front/pause.h"
#include "server/messaging/audience.h"
#include "server/shard/admission.h"
#include "server/shard/execute.h"
#include "server/worker.h"

void screen_protocol_error(struct connection *connection, const char *reason)
{
    struct call call = window_local_call(connection, &(struct request){0});

    reply_errorf(&call, "ERR Protocol error: %s", reason);
    connection->is_finished = true;
}

/* A web page can make a browser send commands to a local port inside an HTTP request. */
static bool looks_like_http(const struct request *request)
{
    bool is_request_line = request->argc == 3 && bytes_start_with(request->argv[2], BYTES("HTTP/"));
    return is_request_line || bytes_is(request->argv[0], "post") || bytes_is(request->argv[0], "host:");
}

void screen_refuse(struct connection *connection, const struct request *request, const char *error)
{
    struct call call = window_local_call(connection, request);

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

static const char *denial(struct connection *connection, const struct request *request)
{
    struct call call = window_local_call(connection, request);
    return guard_refusal(&call, connection->transaction.is_open ? ON_QUEUEING : ON_ARRIVAL, request->command);
}

static const char *busy_refusal(const struct node *node, const struct command *command, struct route route)
{
    if (command->flags & CMD_ALLOW_BUSY) return NULL;
    bool is_affected = node->is_wholly_busy || route.scope == SCOPE_NODE ||
                       (route.slot != NO_SLOT && node->busy_shards >> shard_map_owner(&node->map, route.slot) & 1);
    return is_affected ? node->busy_error : NULL;
}

/* What goes straight to a shard is redirected there. */
static inline const char *redirection(const struct connection *connection, const struct command *command,
                                      struct route route)
{
    struct node *node = node_of(connection);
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
    const struct node *node = node_of(connection);

    if (connection->transaction.is_open && (command->flags & CMD_NO_MULTI || is_to_be_debugged(connection, command)))
        return "ERR Command not allowed inside a transaction";
    if (UNLIKELY(node->is_loading) && !(command->flags & CMD_LOADING)) return ERR_LOADING;
    const char *unserved = redirection(connection, command, route);
    if (UNLIKELY(unserved)) return unserved;
    if (UNLIKELY(node->busy_shards)) return busy_refusal(node, command, route);
    return NULL;
}

/* In RESP2 a subscriber could not tell most replies from messages. */
static bool is_barred_by_subscriptions(const struct client *client, const struct command *command)
{
    return client->version == RESP2 && !(command->flags & CMD_SUBSCRIBED) && client_is_subscriber(client);
}

static enum screening refused(struct connection *connection, const struct request *request, const char *error)
{
    screen_refuse(connection, request, error);
    return REQUEST_REFUSED;
}

static enum screening refused_to_subscriber(struct connection *connection, const struct request *request)
{
    char error[256];

    snprintf(error, sizeof error,
             "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this "
             "context",
             request->command->name);
    return refused(connection, request, error);
}

enum screening screen_request(struct connection *connection, const struct request *request, struct route *route)
{
    struct node *node = node_of(connection);
    const struct command *command = request->command;
    const char *error;

    if (UNLIKELY(!command || !command_accepts(command, request->argc))) return refused(connection, request, NULL);
    connection->last_command = command;
    if (UNLIKELY(connection->client.call_flags & CALL_RESTRICTED) && (error = denial(connection, request)))
        return refused(connection, request, error);

    bool is_in_one_slot = request_route(node, request, route);
    if (UNLIKELY(node->write_bars & (BARS_OF_PAUSES | BAR_STALE))) {
        if (pause_detains(connection, request, *route)) return REQUEST_DETAINED;
        if (admission_is_too_stale(node) && !(command->flags & CMD_STALE))
            return refused(connection, request, ERR_MASTER_DOWN);
    }
    error = is_in_one_slot ? refusal(connection, command, *route) : ERR_CROSSSLOT;
    if (UNLIKELY(error)) return refused(connection, request, error);
    if (audience_has(node, AUDIENCE_SUBSCRIBERS) && is_barred_by_subscriptions(&connection->client, command))
        return refused_to_subscriber(connection, request);
    return REQUEST_PASSES;
}
