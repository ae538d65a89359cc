/* The commands that set up, test and end a connection. */
#include "server/commands/connection/session.h"

#include "net/memory.h"
#include "server/access/login.h"
#include "server/access/users.h"
#include "server/admin/monitor.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/front/connection.h"
#include "server/messaging/pubsub.h"
#include "server/messaging/tracking.h"
#include "server/node.h"
#include "server/shard/execute.h"

bool session_check_label(struct call *call, struct bytes label, const char *what)
{
    for (size_t i = 0; i < label.size; i++)
        if (label.data[i] < '!' || label.data[i] > '~')
            return reply_errorf(call, "ERR %s cannot contain spaces, newlines or special characters.", what);
    return true;
}

void session_set_label(struct call *call, char **field, struct bytes label)
{
    char *copy = label.size ? mem_alloc(label.size + 1) : NULL;

    if (copy) *bytes_copy(copy, label) = '\0';
    pthread_mutex_lock(&call->node->clients.lock);
    mem_free(*field);
    *field = copy;
    pthread_mutex_unlock(&call->node->clients.lock);
}

static void cmd_ping(struct call *call)
{
    bool is_from_client = call->client && !(call->flags & CALL_IN_SCRIPT);

    if (call->argc > 2) {
        reply_arity_error(call);
    } else if (is_from_client && !reply_is_resp3(call) && client_is_subscriber(call->client)) {
        reply_array(call, 2);
        reply_text(call, "pong");
        reply_bulk(call, call->argc == 2 ? call->argv[1] : BYTES(""));
    } else if (call->argc == 2) {
        reply_bulk(call, call->argv[1]);
    } else {
        reply_status(call, "PONG");
    }
}

static void cmd_echo(struct call *call) { reply_bulk(call, call->argv[1]); }

static void cmd_quit(struct call *call)
{
    reply_ok(call);
    client_close_after_reply(call->client);
}

static void cmd_select(struct call *call)
{
    int64_t number;
    int index;

    if (call->node->is_clustered && bytes_to_i64(call->argv[1], &number) && number != 0 && number == (int32_t)number) {
        reply_error(call, "ERR SELECT is not allowed in cluster mode");
        return;
    }
    if (!arg_database(call, 1, &index)) return;
    call_select(call, index);
    if (!(call->flags & (CALL_IN_SCRIPT | CALL_REPLAYED))) call->client->database_index = index;
    reply_ok(call);
}

static void cmd_auth(struct call *call)
{
    if (call->argc > 3)
        reply_error(call, ERR_SYNTAX);
    else if (call->argc == 2 && login_takes_any_password(call->node))
        reply_error(call, "ERR AUTH <password> called without any password configured for the default user. Are you "
                          "sure your configuration is correct?");
    else if (login_as(call, call->argc == 3 ? call->argv[1] : DEFAULT_USER, call->argv[call->argc - 1]))
        reply_ok(call);
}

struct greeting {
    int64_t version;
    const struct bytes *login, *name; /* A login is a user and a password. */
};

static bool parse_hello(struct call *call, struct greeting *greeting)
{
    if (call->argc > 1 && !bytes_to_i64(call->argv[1], &greeting->version))
        return reply_error(call, "ERR Protocol version is not an integer or out of range");
    if (greeting->version != RESP2 && greeting->version != RESP3)
        return reply_error(call, "NOPROTO unsupported protocol version");

    for (int i = 2; i < call->argc; i++) {
        if (arg_is(call, i, "auth") && i + 2 < call->argc) {
            greeting->login = &call->argv[i + 1];
            i += 2;
        } else if (arg_is(call, i, "setname") && i + 1 < call->argc) {
            greeting->name = &call->argv[++i];
            if (!session_check_label(call, *greeting->name, "Client names")) return false;
        } else {
            return reply_errorf(call, "ERR Syntax error in HELLO option '%.*s'", BYTES_PRINTF(call->argv[i]));
        }
    }
    if (greeting->login) return login_as(call, greeting->login[0], greeting->login[1]);
    return !call->client->is_stranger ||
           reply_error(call, "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO "
                             "<proto> AUTH <user> <pass> option can be used to authenticate the client and select the "
                             "RESP protocol version at the same time");
}

static void cmd_hello(struct call *call)
{
    struct client *client = call->client;
    struct greeting greeting = {.version = client->version};

    if (!parse_hello(call, &greeting)) return;
    if (greeting.name) session_set_label(call, &client->name, *greeting.name);
    call->reply.version = client->version = (enum resp_version)greeting.version;

    reply_map(call, 7);
    reply_text_field(call, "server", "redis");
    reply_text_field(call, "version", REDIS_VERSION);
    reply_integer_field(call, "proto", client->version);
    reply_integer_field(call, "id", (int64_t)client->id);
    reply_text_field(call, "mode", call->node->is_clustered ? "cluster" : "standalone");
    reply_text_field(call, "role", call->node->write_bars & BAR_REPLICA ? "replica" : "master");
    reply_text(call, "modules");
    reply_array(call, 0);
}

static void cmd_reset(struct call *call)
{
    struct client *client = call->client;

    client_set_reply_mode(client, REPLIES_ON);
    client_insist_on_reply(call);
    reply_status(call, "RESET");
    transaction_discard(connection_of(client));
    monitor_leave(client);
    pubsub_leave(client);
    tracking_stop(client);
    session_set_label(call, &client->name, BYTES(""));
    client->database_index = 0;
    client->version = RESP2;
    client->shuns_eviction = false;
    client->call_flags = 0;
    login_reset(client);
}

enum { OPENING_FLAGS = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY };

// clang-format off
static struct command commands[] = {
    {
        .name = "ping", .run = cmd_ping, .arity = -1, .scope = SCOPE_ANYWHERE,
        .flags = CMD_FAST | CMD_EAGER | CMD_SUBSCRIBED, .acl = ACL_CONNECTION,
        .tips = TIP_ASK_ALL_SHARDS | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "[message]", .summary = "Returns PONG, or the message."},
    },
    {
        .name = "echo", .run = cmd_echo, .arity = 2, .scope = SCOPE_ANYWHERE,
        .flags = CMD_LOADING | CMD_STALE | CMD_FAST | CMD_EAGER, .acl = ACL_CONNECTION,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "message", .summary = "Returns the message."},
    },
    {
        .name = "quit", .run = cmd_quit, .arity = -1, .scope = SCOPE_CONNECTION,
        .flags = OPENING_FLAGS | CMD_NEVER_QUEUED | CMD_SUBSCRIBED, .acl = ACL_CONNECTION,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .summary = "Closes the connection once its replies have left."},
    },
    {
        .name = "select", .run = cmd_select, .arity = 2, .scope = SCOPE_CONNECTION,
        .flags = CMD_LOADING | CMD_STALE | CMD_FAST | CMD_EAGER, .acl = ACL_CONNECTION,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "index", .summary = "Chooses the connection's database."},
    },
    {
        .name = "auth", .run = cmd_auth, .arity = -2, .scope = SCOPE_CONNECTION, .flags = OPENING_FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "[username] password",
                 .summary = "Logs in, as the default user unless one is named."},
    },
    {
        .name = "hello", .run = cmd_hello, .arity = -1, .scope = SCOPE_CONNECTION, .flags = OPENING_FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "6.0.0", .complexity = "O(1)", .syntax = "[protover [AUTH username password] [SETNAME clientname]]",
                 .summary = "Chooses RESP2 or RESP3, and describes the server."},
    },
    {
        .name = "reset", .run = cmd_reset, .arity = 1, .scope = SCOPE_CONNECTION,
        .flags = OPENING_FLAGS | CMD_NEVER_QUEUED | CMD_SUBSCRIBED, .acl = ACL_CONNECTION,
        .docs = {.since = "6.2.0", .complexity = "O(1)", .summary = "Makes the connection as it was when it opened."},
    },
};
// clang-format on
COMMAND_FAMILY("connection", commands);
