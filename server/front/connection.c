#include "server/front/connection.h"

#include "net/clock.h"
#include "net/log.h"
#include "net/memory.h"
#include "server/access/certificates.h"
#include "server/access/login.h"
#include "server/admin/monitor.h"
#include "server/front/budget.h"
#include "server/front/output_limit.h"
#include "server/front/pause.h"
#include "server/front/requests.h"
#include "server/front/screen.h"
#include "server/messaging/pubsub.h"
#include "server/messaging/tracking.h"
#include "server/replication/replication.h"
#include "server/worker.h"

/* Past this much unread input or unsent output, one side has to wait for the other. */
enum { BACKLOG_BYTES = 1 << 20 };

static struct connection *connection_at(struct wire *wire) { return CONTAINER_OF(wire, struct connection, wire); }

static struct worker *worker_of(const struct connection *connection) { return connection->client.worker; }

static void count(const struct connection *connection, enum stat_id id, size_t amount)
{
    counter_add(&worker_of(connection)->stats.counts[id], (int64_t)amount);
}

static void mark_ready(struct connection *connection)
{
    if (connection->is_ready) return;
    connection->is_ready = true;
    chain_append(&worker_of(connection)->front.ready, &connection->ready_link);
}

static void unmark_ready(struct connection *connection)
{
    if (connection->is_ready) chain_remove(&worker_of(connection)->front.ready, &connection->ready_link);
    connection->is_ready = false;
}

static void mark_unflushed(struct connection *connection)
{
    if (connection->is_unflushed) return;
    connection->is_unflushed = true;
    chain_append(&worker_of(connection)->front.unflushed, &connection->unflushed_link);
}

/* Whether the client should read before more of its requests run. Many clients write a whole pipeline before they
 * read anything, so its input is still taken in; and requests do run while their replies are the smaller pile. */
static bool waits_for_reader(const struct connection *connection)
{
    size_t unsent = wire_unsent(&connection->wire);
    return unsent > BACKLOG_BYTES && unsent > input_unread_size(&connection->input);
}

static bool can_run_requests(const struct connection *connection)
{
    return connection->input.may_hold_request && !connection->is_finished && !connection->is_blocked &&
           !connection->is_suspended && !waits_for_reader(connection);
}

/* Reading pauses only while the server is the slower side, so that it always resumes without the client's help. */
static void pace_reading(struct connection *connection)
{
    bool is_behind = connection->window.pending || can_run_requests(connection);
    wire_pause(&connection->wire, is_behind && input_unread_size(&connection->input) > BACKLOG_BYTES);
}

static bool has_state_on_shards(const struct connection *connection)
{
    return connection->is_blocked || connection->watching.watcher;
}

static bool waits_for_turn(const struct connection *connection)
{
    return connection->is_blocked && connection->watching.pace != PACE_NONE;
}

/* Only a client that does nothing but wait for the reply to WATCH is kept waiting. */
static bool is_impatient(const struct connection *connection)
{
    return UNLIKELY(connection->is_blocked) && connection->watching.pace == PACE_OFFERED &&
           (input_unread_size(&connection->input) || connection->wire.has_ended);
}

/* Decides what a connection without a window does next. */
static void proceed(struct connection *connection)
{
    if (connection->wire.is_broken || connection->client.is_silenced) output_free(&connection->wire.output);
    if (connection->wire.has_ended && !waits_for_turn(connection) &&
        (connection->is_blocked || connection->client.is_waiting || !connection->input.may_hold_request))
        connection->is_finished = true;
    if (connection->is_finished ? has_state_on_shards(connection)
                                : can_run_requests(connection) || is_impatient(connection))
        mark_ready(connection);
    if (connection->is_finished || output_size(&connection->wire.output)) mark_unflushed(connection);
    pace_reading(connection);
}

static void nudge(struct connection *connection)
{
    if (!connection->window.pending && !connection->wire.is_closing) proceed(connection);
}

/* Whether replies are on their way, which no message may overtake: a window's, or that to a wait which has ended. */
static bool awaits_replies(const struct connection *connection)
{
    return connection->window.pending || (connection->is_blocked && !connection->client.waiter);
}

static void release_pushes(struct connection *connection)
{
    if (output_size(&connection->pushes) && !awaits_replies(connection))
        output_take(&connection->wire.output, &connection->pushes);
}

static void check_budget(struct connection *connection)
{
    if (UNLIKELY(node_of(connection)->settings->maxmemory_clients)) budget_charge(connection);
}

void connection_complete(struct connection *connection)
{
    if (window_merge(connection)) {
        connection->is_blocked = !connection->was_woken;
        connection->was_woken = false;
    }
    release_pushes(connection);
    if (connection->watching.opening) watching_confirm(connection);
    transaction_keep(&connection->transaction);
    window_reset(&connection->window);
    input_recycle(&connection->input);
    client_show(&connection->client);
    check_budget(connection);
    proceed(connection);
}

static void leave_shards(struct connection *connection)
{
    if (connection->is_blocked) window_add(connection, OP_UNBLOCK, connection->blocked_slot);
    watching_end(connection);
}

static void check_input_limit(struct connection *connection)
{
    int64_t limit =
        connection->client.is_stranger ? STRANGER_INPUT_MAX : node_of(connection)->settings->client_query_buffer_limit;

    if (connection->is_finished || input_unread_size(&connection->input) <= (size_t)limit) return;
    log_line(LOG_WARNING, "Closing client %lu, which passed client-query-buffer-limit", connection->client.id);
    count(connection, STAT_INPUT_LIMIT_CLOSES, 1);
    screen_protocol_error(connection, "request exceeds client-query-buffer-limit");
    connection->client.is_gone = connection->is_killed = true;
}

size_t connection_serve(struct connection *connection)
{
    unmark_ready(connection);
    size_t requests = can_run_requests(connection) ? requests_take(connection) : 0;

    /* Input that is being worked off does not count: pausing bounds it. */
    if (!requests) check_input_limit(connection);
    if (is_impatient(connection) && !connection->window.pending) watching_hurry(connection);
    if (connection->is_finished && !connection->window.pending) leave_shards(connection);
    if (!connection->window.pending) connection_complete(connection);
    return requests;
}

static size_t output_backlog(const struct connection *connection)
{
    return wire_unsent(&connection->wire) + output_size(&connection->pushes);
}

static void check_output_limit(struct connection *connection)
{
    size_t unsent = output_backlog(connection);

    if (LIKELY(unsent <= OUTPUT_ALWAYS_ALLOWED) || connection->is_killed) return;
    if (!output_limit_is_passed(connection, unsent)) return;
    output_free(&connection->wire.output);
    output_free(&connection->pushes);
    connection->client.is_gone = true;
    connection_kill(connection);
}

void connection_check_output(struct connection *connection) { mark_unflushed(connection); }

void connection_flush(struct connection *connection)
{
    struct wire *wire = &connection->wire;

    check_output_limit(connection);
    counter_set(&connection->client.view.output_size, (int64_t)output_backlog(connection));
    check_budget(connection);
    bool is_done = connection->is_finished && !connection->window.pending && !has_state_on_shards(connection);
    if (UNLIKELY(is_done)) {
        /* Before its last reply leaves, so that whoever has read that finds it gone. */
        connection->client.is_gone = true;
        monitor_leave(&connection->client);
        pubsub_leave(&connection->client);
        tracking_stop(&connection->client);
        if (connection->client.is_waiting) pause_forget(connection);
        if (connection->client.feed || connection->client.is_waiting) replication_forget(&connection->client);
    }
    wire_flush(wire);
    chain_remove(&worker_of(connection)->front.unflushed, &connection->unflushed_link);
    connection->is_unflushed = false;

    if (!is_done || (wire_unsent(wire) && !connection->is_killed)) return;
    unmark_ready(connection);
    chain_remove(&worker_of(connection)->front.idle.connections, &connection->idle_link);
    budget_refund(connection);
    registry_remove(&node_of(connection)->clients, &connection->client);
    wire_close(wire);
}

void connection_push(struct connection *connection, struct output *message, bool ends_block)
{
    if (connection->wire.is_closing) return;
    if (ends_block) {
        connection->was_woken = !connection->is_blocked;
        connection->is_blocked = false;
    }
    /* A client that is let go because it left, or was killed, gets no timeout reply. */
    if (connection->is_muted || (connection->is_finished && connection->client.is_gone)) output_free(message);
    /* It is a reply, so it goes before the messages that wait. */
    output_take(message, &connection->pushes);
    output_take(&connection->pushes, message);
    release_pushes(connection);
    nudge(connection);
}

struct output *client_message_output(struct client *client)
{
    struct connection *connection = connection_of(client);

    /* One turn can bring a client any number of messages, if many of its patterns match. */
    if (UNLIKELY(output_backlog(connection) > BACKLOG_BYTES)) check_output_limit(connection);
    if (connection->is_finished) return NULL;
    mark_unflushed(connection);
    return awaits_replies(connection) ? &connection->pushes : &connection->wire.output;
}

void connection_kill(struct connection *connection)
{
    connection->is_finished = connection->is_killed = true;
    nudge(connection);
}

static void on_received(struct wire *wire, struct bytes bytes)
{
    struct connection *connection = connection_at(wire);

    if (connection->is_finished) return;
    count(connection, STAT_INPUT_BYTES, bytes.size);
    count(connection, STAT_READS, 1);
    counter_add(&connection->client.view.received_size, (int64_t)bytes.size);
    input_add(&connection->input, bytes, connection->window.pending);
    if (connection->window.pending) {
        pace_reading(connection);
    } else {
        int64_t bulk_max = node_of(connection)->settings->proto_max_bulk_len;
        if (!connection->client.is_stranger) input_set_aside(&connection->input, (size_t)bulk_max);
        mark_ready(connection);
    }
    wire->room = input_room(&connection->input);
}

static void on_ended(struct wire *wire)
{
    struct client *client = &connection_at(wire)->client;

    certificates_log_failure(client->tls, "client", &client->peer);
    client->is_gone = true;
    nudge(connection_at(wire));
}

static void on_sent(struct wire *wire, size_t size)
{
    struct connection *connection = connection_at(wire);

    count(connection, STAT_OUTPUT_BYTES, size);
    count(connection, STAT_WRITES, 1);
    counter_add(&connection->client.view.sent_size, (int64_t)size);
    counter_set(&connection->client.view.last_active_unix_ms, clock_read_us(CLOCK_REALTIME_COARSE) / 1000);
    counter_set(&connection->client.view.output_size, (int64_t)wire_unsent(wire));
    if (UNLIKELY(connection->over_soft_limit_since_us))
        output_limit_note_progress(connection, output_backlog(connection));
    if (connection->is_finished || connection->input.may_hold_request) nudge(connection);
}

static void on_closed(struct wire *wire)
{
    struct connection *connection = connection_at(wire);

    transaction_discard(connection);
    window_reset(&connection->window);
    input_free(&connection->input);
    output_free(&connection->pushes);
    client_release(&connection->client);
}

const struct wire_handlers connection_handlers = {on_received, on_ended, on_sent, on_closed};

static void on_arrival(struct mail *mail)
{
    struct connection *connection = CONTAINER_OF(mail, struct connection, arrival);

    count(connection, STAT_CONNECTIONS, 1);
    chain_append(&mail->to->front.idle.connections, &connection->idle_link);
    login_reset(&connection->client);
    wire_open(&connection->wire, mail->to->loop, connection->client.fd);
    if (connection->client.tls) wire_use_tls(&connection->wire, connection->client.tls);
    if (connection->is_finished) nudge(connection);
}

static struct connection *create(struct worker *worker, int fd, const struct endpoint *peer,
                                 const struct endpoint *local)
{
    struct connection *connection = mem_zalloc_isolated(sizeof *connection);
    struct client *client = &connection->client;

    *client = (struct client){
        .fd = fd,
        .worker = worker,
        .created_unix_ms = clock_unix_ms(),
        .peer = *peer,
        .local = *local,
        .owners = 1,
        .view = {.version = {RESP2}, .command_id = {-1}, .queued_count = {-1}, .redirect_id = {-1}},
        .version = RESP2,
    };
    counter_set(&client->view.last_active_unix_ms, client->created_unix_ms);
    return connection;
}

void connection_open(struct worker *worker, struct transport transport, const struct endpoint *peer,
                     const struct endpoint *local, const char *refusal)
{
    struct connection *connection = create(worker, transport.fd, peer, local);

    connection->client.tls = transport.tls;
    connection->is_finished = refusal;
    if (refusal) buffer_append(&connection->wire.output.buffer, bytes_of(refusal));
    connection->arrival = (struct mail){.to = worker, .deliver = on_arrival};
    registry_add(&worker->node->clients, &connection->client, &connection->arrival);
}

struct client *connection_list_primary(struct node *node, int fd)
{
    struct endpoint peer, local;

    socket_describe(fd, &peer, &local);
    struct connection *connection = create(node->workers[0], fd, &peer, &local);
    connection->client.link_class = CLIENT_MASTER;
    connection->is_finished = connection->wire.is_closing = true; /* So that the worker leaves it alone. */
    registry_add(&node->clients, &connection->client, NULL);
    return &connection->client;
}
