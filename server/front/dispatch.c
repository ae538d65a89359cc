#include "server/front/dispatch.h"

#include "server/debugger/session.h"
#include "server/front/screen.h"
#include "server/messaging/audience.h"
#include "server/messaging/tracking.h"
#include "server/shard/admission.h"
#include "server/shard/execute.h"
#include "server/shard/gate.h"
#include "server/worker.h"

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
    struct node *node = node_of(connection);
    const char *error = admission_refusal_to_queue(node, request->command->flags | route.declared_flags);

    if (UNLIKELY(error) && connection->window.first) return false;
    if (error || (error = transaction_queue(connection, request, route))) screen_refuse(connection, request, error);
    return true;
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
    unsigned audible = audible_flags(node_of(connection));

    if (!transaction->is_open) return window_admits(connection, route.slot, command->flags & audible);
    if (!(command->flags & CMD_NEVER_QUEUED)) return true;
    int slot = connection->watching.watcher ? connection->watching.slot : transaction->slot;
    return window_admits(connection, slot == NO_SLOT ? route.slot : slot, transaction->command_flags & audible);
}

static bool start_debugging(struct connection *connection, const struct request *request)
{
    if (connection->window.first) return false;

    struct call call = window_local_call(connection, request);
    debug_session_start(&call);
    return true;
}

static inline void run_here(struct connection *connection, const struct request *request, int slot)
{
    struct call call = window_local_call(connection, request);

    call.slot = slot;
    call_run(&call);
    if (!(request->command->flags & CMD_EAGER)) window_seal_if_full(connection);
}

static inline bool send_on(struct connection *connection, struct request request, struct route route)
{
    const struct command *command = request.command;

    if (audience_has(node_of(connection), AUDIENCE_SUBSCRIBERS | AUDIENCE_TRACKERS) &&
        !keeps_messages_in_order(connection, command, route))
        return false;
    if (connection->transaction.is_open && !(command->flags & CMD_NEVER_QUEUED))
        return enqueue(connection, &request, route);
    if (is_to_be_debugged(connection, command)) return start_debugging(connection, &request);
    if (connection->window.first && needs_empty_window(connection, command, route)) return false;

    if (route.scope == SCOPE_SLOT || route.scope == SCOPE_SHARD) {
        window_add(connection, OP_COMMAND, route.slot)->first.request = request;
        connection->window.is_sealed = command->flags & CMD_BLOCKING || route.is_provisional;
    } else if (route.scope == SCOPE_NODE) {
        window_add_job(connection, OP_COMMAND, route.slot)->first.request = request;
    } else {
        run_here(connection, &request, route.slot);
    }
    return true;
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

bool dispatch(struct connection *connection, struct request request)
{
    struct route route;

    if (UNLIKELY(connection->debug_session)) {
        debug_session_command(connection->debug_session, &request);
        return true;
    }
    enum screening outcome = screen_request(connection, &request, &route);
    if (outcome == REQUEST_DETAINED || (outcome == REQUEST_PASSES && !send_on(connection, request, route)))
        return false;
    if (UNLIKELY(connection->client.tracker)) end_caching_choice(connection);
    if (UNLIKELY(connection->client.call_flags & CALL_ASKING)) end_asking(connection);
    return true;
}
