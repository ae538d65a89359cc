/* MIGRATE. The shard stays in hand until the target has answered, so no key changes on its way. */
#include <poll.h>

#include "net/clock.h"
#include "net/line.h"
#include "net/number.h"
#include "server/access/certificates.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/migration/socket_cache.h"
#include "server/rdb/write.h"
#include "server/replication/replication.h"
#include "server/shard/gate.h"
#include "server/shard/shard.h"
#include "server/worker.h"

enum { HOST_AT = 1, PORT_AT, LONE_KEY_AT, DATABASE_AT, TIMEOUT_AT, OPTIONS_AT };
enum { DEFAULT_TIMEOUT_MS = 1000, SEND_BYTES = 64 * 1024 };

struct trip {
    struct line line;
    struct call *call;
    struct peer target;
    int64_t database_index, timeout_ms;
    bool copies, replaces;
    int login_at, login_size;

    struct buffer keys; /* Of struct bytes: those that exist. */
    struct buffer request;
    char refusal[LINE_SIZE];  /* The target's first error. */
    const char *failed_while; /* Set if the connection has failed. */
};

/* How many words follow an option. */
static int login_size(struct bytes option) { return bytes_is(option, "auth") ? 1 : bytes_is(option, "auth2") ? 2 : 0; }

static int find_keys_option(const struct bytes *argv, int argc)
{
    int at = OPTIONS_AT;

    while (at < argc && !bytes_is(argv[at], "keys")) at += 1 + login_size(argv[at]);
    return at < argc ? at : 0;
}

static struct key_range find_lone_key(const struct bytes *argv, int argc)
{
    return (struct key_range){LONE_KEY_AT, find_keys_option(argv, argc) ? 0 : LONE_KEY_AT, 1};
}

static struct key_range find_listed_keys(const struct bytes *argv, int argc)
{
    int at = find_keys_option(argv, argc);
    return (struct key_range){at + 1, at && !argv[LONE_KEY_AT].size ? argc - 1 : 0, 1};
}

static struct key_range keys_of(const struct call *call)
{
    return (find_keys_option(call->argv, call->argc) ? find_listed_keys : find_lone_key)(call->argv, call->argc);
}

static bool parse(struct call *call, struct trip *trip)
{
    int at = OPTIONS_AT;

    for (int size; at < call->argc && !arg_is(call, at, "keys"); at += 1 + size) {
        size = login_size(call->argv[at]);
        if (arg_is(call, at, "copy")) {
            trip->copies = true;
        } else if (arg_is(call, at, "replace")) {
            trip->replaces = true;
        } else if (size && at + size < call->argc) {
            trip->login_at = at + 1;
            trip->login_size = size;
        } else {
            return reply_error(call, ERR_SYNTAX);
        }
    }
    if (at < call->argc && call->argv[LONE_KEY_AT].size)
        return reply_error(call,
                           "ERR When using MIGRATE KEYS option, the key argument must be set to the empty string");
    if (!arg_i64(call, TIMEOUT_AT, &trip->timeout_ms) || !arg_i64(call, DATABASE_AT, &trip->database_index))
        return false;
    if (trip->timeout_ms <= 0) trip->timeout_ms = DEFAULT_TIMEOUT_MS;
    return !call->shard->fetch_missing || reply_error(call, "ERR MIGRATE is not undone, and needs SCRIPT DEBUG SYNC");
}

/* Waiting */

/* The target may be waiting in a MIGRATE of its own, for this very shard to take its keys. */
static bool brings_other_key(const struct call *call, const struct request *request)
{
    struct key_range keys = keys_of(call);

    if (!bytes_start_with(bytes_of(request->command->name), BYTES("restore"))) return false;
    for (int i = keys.first; i <= keys.last; i++)
        if (bytes_equal(call->argv[i], request->argv[1])) return false;
    return true;
}

static bool await_target(struct line *line, short events)
{
    struct trip *trip = CONTAINER_OF(line, struct trip, line);
    int64_t since_us = clock_steady_us();

    while (poll(&(struct pollfd){.fd = line->transport.fd, .events = events}, 1, 1) <= 0) {
        if ((clock_steady_us() - since_us) / 1000 >= trip->timeout_ms) return false;
        call_let_pass(trip->call, brings_other_key);
    }
    return true;
}

/* Talking */

static void add_words(struct trip *trip, const struct bytes *words, int count)
{
    for (int i = 0; i < count; i++) resp_append_bulk(&trip->request, words[i]);
}

static bool send_request(struct trip *trip)
{
    if (!line_send(&trip->line, buffer_bytes(&trip->request))) trip->failed_while = "writing";
    trip->request.size = 0;
    return !trip->failed_while;
}

/* Returns whether the target has agreed. */
static bool read_reply(struct trip *trip)
{
    char reply[LINE_SIZE] = "";

    if (!line_read(&trip->line, reply) || (reply[0] != '+' && reply[0] != '-')) trip->failed_while = "reading";
    if (reply[0] == '-' && !trip->refusal[0]) memcpy(trip->refusal, reply, sizeof reply);
    return reply[0] == '+';
}

/* No key is sent before this has succeeded, or it could end up in the wrong database. */
static bool prepare_target(struct trip *trip, const char *command, const struct bytes *arguments, int count)
{
    resp_append_header(&trip->request, RESP_ARRAY, 1 + count);
    resp_append_bulk(&trip->request, bytes_of(command));
    add_words(trip, arguments, count);
    return send_request(trip) && read_reply(trip);
}

static bool connect_to_target(struct trip *trip)
{
    if (!trip->target.host[0] || !line_connect(&trip->line, trip->target.host, trip->target.port)) return false;
    return !trip->call->settings->tls_cluster || line_use_tls(&trip->line, certificates_open_session(TLS_DIALS));
}

static bool open_line(struct trip *trip, struct cached_socket *socket)
{
    const struct call *call = trip->call;

    if (peer_parse(call->argv[HOST_AT], call->argv[PORT_AT], &trip->target))
        *socket = socket_cache_take(trip->target.host, trip->target.port);
    trip->line.transport = socket->transport;
    if (socket->transport.fd < 0 && !connect_to_target(trip)) {
        trip->failed_while = "writing";
        return false;
    }
    if (trip->login_size && !prepare_target(trip, "AUTH", call->argv + trip->login_at, trip->login_size)) return false;
    if (socket->database_index != trip->database_index &&
        !prepare_target(trip, "SELECT", (struct bytes[]){I64_BYTES(trip->database_index)}, 1))
        return false;
    socket->database_index = trip->database_index;
    return true;
}

static void add_restore(struct trip *trip, struct bytes key)
{
    struct call *call = trip->call;
    const struct entry *entry = keyspace_find(&call->database->keyspace, call->slot, key);
    int64_t deadline_unix_ms = entry_deadline(entry);
    int64_t life_ms = deadline_unix_ms == NO_DEADLINE ? 0 : MAX(deadline_unix_ms - clock_unix_ms(), 1);
    struct buffer payload = {0};

    rdb_write_payload(entry, (enum rdb_dialect)call->settings->rdb_dialect, &payload);
    struct bytes words[] = {call->node->is_clustered ? BYTES("RESTORE-ASKING") : BYTES("RESTORE"), key,
                            I64_BYTES(life_ms), buffer_bytes(&payload), BYTES("REPLACE")};
    resp_append_header(&trip->request, RESP_ARRAY, 4 + trip->replaces);
    add_words(trip, words, 4 + trip->replaces);
    buffer_free(&payload);
}

static void delete_key(struct call *call, struct bytes key)
{
    struct entry *entry = key_edit(call, key);

    if (!entry) return; /* It was named twice. */
    key_delete(call, entry);
    EFFECT(call, BYTES("DEL"), key);
    call_changed(call, key, NOTIFY_GENERIC, "del");
}

static void move_keys(struct trip *trip)
{
    struct bytes *keys = (void *)trip->keys.data;
    size_t count = trip->keys.size / sizeof *keys, taken = 0;

    for (size_t i = 0; i < count; i++) {
        add_restore(trip, keys[i]);
        if ((trip->request.size >= SEND_BYTES || i + 1 == count) && !send_request(trip)) return;
    }
    for (size_t i = 0; i < count && !trip->failed_while; i++)
        if (read_reply(trip)) keys[taken++] = keys[i];
    for (size_t i = 0; i < taken && !trip->copies; i++) delete_key(trip->call, keys[i]);
}

static void travel(struct trip *trip)
{
    struct cached_socket socket = {.transport.fd = -1};

    if (open_line(trip, &socket)) move_keys(trip);
    if (!trip->failed_while && !trip->line.input.size) {
        socket.transport = trip->line.transport;
        socket_cache_keep(trip->target.host, trip->target.port, socket);
        trip->line.transport = (struct transport){.fd = -1};
    }
    line_close(&trip->line);
    buffer_free(&trip->line.problem);
    buffer_free(&trip->request);
}

static void cmd_migrate(struct call *call)
{
    struct trip trip = {.line.await = await_target, .call = call};
    struct key_range keys = keys_of(call);

    if (!parse(call, &trip)) return;
    for (int i = keys.first; i <= keys.last; i++)
        if (key_read(call, call->argv[i])) buffer_append(&trip.keys, BYTES_OF_OBJECT(call->argv[i]));
    if (trip.keys.size) travel(&trip);

    if (trip.refusal[0])
        reply_errorf(call, "ERR Target instance replied with error: %s", trip.refusal + 1);
    else if (trip.failed_while)
        reply_errorf(call, "IOERR error or timeout %s to target instance", trip.failed_while);
    else
        reply_status(call, trip.keys.size ? "OK" : "NOKEY");
    buffer_free(&trip.keys);
}

enum { KEY_USE = KEY_RW | KEY_ACCESS | KEY_DELETE };

// clang-format off
static struct command commands[] = {
    {
        .name = "migrate", .run = cmd_migrate, .arity = -6,
        .keys = {.first = LONE_KEY_AT, .last = LONE_KEY_AT, .step = 1, .find = find_lone_key, .use = KEY_USE},
        .more_keys = {.first = -2, .last = -1, .step = 1, .find = find_listed_keys, .keyword = "KEYS", .use = KEY_USE | KEY_INCOMPLETE},
        .flags = CMD_WRITE | CMD_MIGRATES, .acl = ACL_KEYSPACE | ACL_DANGEROUS, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "2.6.0", .complexity = "O(N) in the size of the values, and a round trip",
                 .syntax = "host port key destination-db timeout [COPY] [REPLACE] [AUTH password | AUTH2 username password] [KEYS key [key ...]]",
                 .summary = "Moves keys to slotd, Redis or Valkey."},
    },
};
// clang-format on
COMMAND_FAMILY("generic", commands);
