/* CLIENT: naming, listing and ending connections. */
#include "server/front/client.h"
#include "server/commands/arguments.h"
#include "server/commands/connection/session.h"
#include "server/commands/reply.h"
#include "server/node.h"

#include "server/access/login.h"
#include "server/access/users.h"
#include "server/replication/replication.h"
#include "server/shard/waiters.h"
#include "server/worker.h"

static void cmd_client_id(struct call *call) { reply_integer(call, (int64_t)call->client->id); }

static void cmd_client_getname(struct call *call)
{
    if (call->client->name)
        reply_text(call, call->client->name);
    else
        reply_null(call);
}

static void cmd_client_setname(struct call *call)
{
    if (!session_check_label(call, call->argv[2], "Client names")) return;
    session_set_label(call, &call->client->name, call->argv[2]);
    reply_ok(call);
}

static void cmd_client_setinfo(struct call *call)
{
    bool is_name = arg_is(call, 2, "lib-name");

    if (!is_name && !arg_is(call, 2, "lib-ver")) {
        reply_errorf(call, "ERR Unrecognized option '%.*s'", BYTES_PRINTF(call->argv[2]));
        return;
    }
    if (!session_check_label(call, call->argv[3], is_name ? "lib-name" : "lib-ver")) return;
    session_set_label(call, is_name ? &call->client->library_name : &call->client->library_version, call->argv[3]);
    reply_ok(call);
}

static bool parse_switch(struct call *call, bool *is_on)
{
    *is_on = arg_is(call, 2, "on");
    return *is_on || arg_is(call, 2, "off") || reply_error(call, ERR_SYNTAX);
}

static void switch_flag(struct call *call, unsigned flag)
{
    bool is_on;

    if (!parse_switch(call, &is_on)) return;
    call->client->call_flags &= ~flag;
    call->client->call_flags |= is_on ? flag : 0;
    reply_ok(call);
}

static void cmd_client_no_evict(struct call *call)
{
    bool is_on;

    if (!parse_switch(call, &is_on)) return;
    call->client->shuns_eviction = is_on;
    reply_ok(call);
}

static void cmd_client_no_touch(struct call *call) { switch_flag(call, CALL_NO_TOUCH); }
static void cmd_client_atomic(struct call *call) { switch_flag(call, CALL_ATOMIC); }

static void cmd_client_reply(struct call *call)
{
    struct client *client = call->client;

    if (call->flags & CALL_IN_TRANSACTION) {
        reply_error(call, "ERR Command not allowed inside a transaction"); /* EXEC has promised a reply for it. */
    } else if (arg_is(call, 2, "on")) {
        client_set_reply_mode(client, REPLIES_ON);
        client_insist_on_reply(call);
        reply_ok(call);
    } else if (arg_is(call, 2, "off") || arg_is(call, 2, "skip")) {
        bool is_off = arg_is(call, 2, "off") || client->reply_mode == REPLIES_OFF;
        client_set_reply_mode(client, is_off ? REPLIES_OFF : REPLIES_SKIP_NEXT);
    } else {
        reply_error(call, ERR_SYNTAX);
    }
}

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

static const char *or_empty(const char *label) { return label ? label : ""; }

static int64_t seconds_since(const struct call *call, int64_t unix_ms)
{
    return MAX(call->now_unix_ms - unix_ms, 0) / 1000;
}

/* Arguments are never copied out of the input, and replies have no fixed buffer or list; those fields stay 0. */
static void append_buffers(const struct client *client, struct buffer *text)
{
    const struct client_view *view = &client->view;
    int64_t input_size = counter_get(&view->input_size), output_size = counter_get(&view->output_size);

    buffer_printf(text, " qbuf=%ld qbuf-free=%ld argv-mem=0 multi-mem=%ld", input_size,
                  MAX(counter_get(&view->input_capacity) - input_size, 0), counter_get(&view->queued_size));
    buffer_printf(text, " rbs=0 rbp=0 obl=0 oll=0 omem=%ld tot-mem=%ld events=%s", output_size, client_memory(client),
                  output_size ? "rw" : "r");
}

static void append_fields(const struct call *call, const struct client *client, int64_t command_id, struct buffer *text)
{
    const struct client_view *view = &client->view;
    struct bytes user = login_name(client);

    buffer_printf(text, "id=%lu addr=", client->id);
    client_append_address(call->settings, &client->peer, text);
    buffer_printf(text, " laddr=");
    client_append_address(call->settings, &client->local, text);
    buffer_printf(text, " fd=%d name=%s age=%ld idle=%ld flags=", client->fd, or_empty(client->name),
                  seconds_since(call, client->created_unix_ms),
                  seconds_since(call, counter_get(&view->last_active_unix_ms)));
    append_flags(client, text);
    buffer_printf(text, " db=%ld sub=%ld psub=%ld ssub=%ld", counter_get(&view->database_index),
                  counter_get(&view->subscription_counts[CHANNEL]), counter_get(&view->subscription_counts[PATTERN]),
                  counter_get(&view->subscription_counts[SHARD_CHANNEL]));
    buffer_printf(text, " multi=%ld watch=%ld", counter_get(&view->queued_count), counter_get(&view->watch_count));
    append_buffers(client, text);
    buffer_printf(text, " cmd=%s user=%.*s redir=%ld resp=%ld lib-name=%s lib-ver=%s io-thread=%u",
                  command_id < 0 ? "NULL" : command_at((size_t)command_id)->name, BYTES_IN_FULL(user),
                  counter_get(&view->redirect_id), counter_get(&view->version), or_empty(client->library_name),
                  or_empty(client->library_version), client->worker->index);
    buffer_printf(text, " tot-net-in=%ld tot-net-out=%ld tot-cmds=%ld", counter_get(&view->received_size),
                  counter_get(&view->sent_size), counter_get(&view->command_count));
}

static void append_row(const struct call *call, const struct client *client, struct buffer *text)
{
    append_fields(call, client, counter_get(&client->view.command_id), text);
    buffer_append_char(text, '\n');
}

void session_describe(const struct call *call, const struct command *command, struct buffer *text)
{
    struct registry *registry = &call->client->worker->node->clients;

    pthread_mutex_lock(&registry->lock);
    append_fields(call, call->client, command->id, text);
    pthread_mutex_unlock(&registry->lock);
}

/* Zeroed, it matches every client. */
struct filter {
    const struct bytes *ids, *address, *local_address, *user;
    size_t id_count;
    bool has_class;
    enum client_class class;
    int64_t least_age_seconds;
    bool skips_caller;
};

static bool parse_type(struct call *call, int index, struct filter *filter)
{
    filter->has_class = true;
    filter->class = client_class_named(call->argv[index]);
    return filter->class != NO_CLIENT_CLASS ||
           reply_errorf(call, "ERR Unknown client type '%.*s'", BYTES_PRINTF(call->argv[index]));
}

static bool has_address(const struct call *call, const struct endpoint *endpoint, const struct bytes *wanted)
{
    struct buffer text = {0};

    if (!wanted) return true;
    client_append_address(call->settings, endpoint, &text);
    bool is_same = bytes_equal(buffer_bytes(&text), *wanted);
    buffer_free(&text);
    return is_same;
}

static bool matches(const struct call *call, const struct filter *filter, const struct client *client)
{
    bool has_id = !filter->id_count;

    for (size_t i = 0; i < filter->id_count; i++) has_id |= bytes_equal(filter->ids[i], I64_BYTES((int64_t)client->id));
    return has_id && (!filter->has_class || filter->class == client_class(client)) &&
           (!filter->user || bytes_equal(*filter->user, login_name(client))) &&
           !(filter->skips_caller && client == call->client) &&
           seconds_since(call, client->created_unix_ms) >= filter->least_age_seconds &&
           has_address(call, &client->peer, filter->address) &&
           has_address(call, &client->local, filter->local_address);
}

/* Calls `visit` with the registry locked. Returns how many clients matched. */
static size_t for_each_client(struct call *call, const struct filter *filter,
                              void (*visit)(const struct call *call, struct client *client, struct buffer *text),
                              struct buffer *text)
{
    struct registry *registry = &call->node->clients;
    size_t count = 0;

    client_show(call->client);
    pthread_mutex_lock(&registry->lock);
    CHAIN_FOR_EACH(link, &registry->clients) {
        struct client *client = CONTAINER_OF(link, struct client, registered);
        if (client->was_killed || !matches(call, filter, client)) continue;
        visit(call, client, text);
        count++;
    }
    pthread_mutex_unlock(&registry->lock);
    return count;
}

static void list_one(const struct call *call, struct client *client, struct buffer *text)
{
    append_row(call, client, text);
}

static void reply_rows(struct call *call, const struct filter *filter)
{
    struct buffer text = {0};

    for_each_client(call, filter, list_one, &text);
    reply_verbatim(call, buffer_bytes(&text));
    buffer_free(&text);
}

static void cmd_client_info(struct call *call)
{
    struct buffer text = {0};

    client_show(call->client);
    append_row(call, call->client, &text);
    reply_verbatim(call, buffer_bytes(&text));
    buffer_free(&text);
}

static bool parse_list_filter(struct call *call, struct filter *filter)
{
    if (call->argc == 4 && arg_is(call, 2, "type")) return parse_type(call, 3, filter);
    if (call->argc == 2) return true;
    if (call->argc == 3 || !arg_is(call, 2, "id")) return reply_error(call, ERR_SYNTAX);

    for (int i = 3; i < call->argc; i++)
        if (!bytes_to_i64(call->argv[i], &(int64_t){0})) return reply_error(call, "ERR Invalid client ID");
    filter->ids = &call->argv[3];
    filter->id_count = (size_t)call->argc - 3;
    return true;
}

static void cmd_client_list(struct call *call)
{
    struct filter filter = {0};
    if (parse_list_filter(call, &filter)) reply_rows(call, &filter);
}

static bool parse_user(struct call *call, const struct bytes *name, struct filter *filter)
{
    filter->user = name;
    return users_have(call->node->users, *name) || reply_errorf(call, "ERR No such user '%.*s'", BYTES_PRINTF(*name));
}

static bool parse_kill_option(struct call *call, int index, struct filter *filter)
{
    const struct bytes *value = &call->argv[index + 1];

    if (index + 1 == call->argc) return reply_error(call, ERR_SYNTAX);
    if (arg_is(call, index, "type")) return parse_type(call, index + 1, filter);
    if (arg_is(call, index, "maxage"))
        return arg_i64_between(call, index + 1, INT64_MIN, INT64_MAX, "ERR maxage is not an integer or out of range",
                               &filter->least_age_seconds) &&
               (filter->least_age_seconds > 0 || reply_error(call, "ERR maxage should be greater than 0"));
    if (arg_is(call, index, "user")) return parse_user(call, value, filter);
    if (arg_is(call, index, "id")) {
        filter->ids = value;
        filter->id_count = 1;
        return arg_i64_between(call, index + 1, 1, INT64_MAX, "ERR client-id should be greater than 0", &(int64_t){0});
    }
    if (arg_is(call, index, "addr"))
        filter->address = value;
    else if (arg_is(call, index, "laddr"))
        filter->local_address = value;
    else if (arg_is(call, index, "skipme") && (bytes_is(*value, "yes") || bytes_is(*value, "no")))
        filter->skips_caller = bytes_is(*value, "yes");
    else
        return reply_error(call, ERR_SYNTAX);
    return true;
}

static void kill_one(const struct call *call, struct client *client, UNUSED struct buffer *text)
{
    client->was_killed = true;
    if (client == call->client)
        client_close_after_reply(client);
    else
        client_kill(client);
}

static void cmd_client_kill(struct call *call)
{
    struct filter filter = {.skips_caller = true};

    if (call->argc == 3) {
        if (for_each_client(call, &(struct filter){.address = &call->argv[2]}, kill_one, NULL))
            reply_ok(call);
        else
            reply_error(call, "ERR No such client");
        return;
    }
    for (int i = 2; i < call->argc; i += 2)
        if (!parse_kill_option(call, i, &filter)) return;
    reply_integer(call, (int64_t)for_each_client(call, &filter, kill_one, NULL));
}

static void cmd_client_unblock(struct call *call)
{
    int64_t id;

    if (call->argc > 4) {
        reply_subcommand_syntax_error(call);
        return;
    }
    if (call->argc == 4 && !arg_is(call, 3, "timeout") && !arg_is(call, 3, "error")) {
        reply_error(call, "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
        return;
    }
    if (!arg_i64(call, 2, &id)) return;

    struct client *client = registry_find(&call->node->clients, (uint64_t)id);
    const char *error = arg_is(call, 3, "error") ? "UNBLOCKED client unblocked via CLIENT UNBLOCK" : NULL;
    reply_integer(call, client && (waiters_release(call, client, error) ||
                                   replication_end_wait(call->node->replication, client, error)));
    if (client) client_release(client);
}

enum { FLAGS = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE };

// clang-format off
static struct command commands[] = {
    {
        .name = "client", .arity = -2,
        .docs = {.since = "2.4.0", .summary = "Names, lists and ends connections."},
    },
    {
        .name = "client|id", .run = cmd_client_id, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "5.0.0", .complexity = "O(1)", .summary = "Returns the connection's number."},
    },
    {
        .name = "client|getname", .run = cmd_client_getname, .arity = 2, .scope = SCOPE_CONNECTION,
        .flags = FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "2.6.9", .complexity = "O(1)", .summary = "Returns the connection's name."},
    },
    {
        .name = "client|setname", .run = cmd_client_setname, .arity = 3, .scope = SCOPE_CONNECTION,
        .flags = FLAGS, .acl = ACL_CONNECTION, .tips = TIP_ASK_ALL_NODES | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "2.6.9", .complexity = "O(1)", .syntax = "connection-name", .summary = "Names the connection."},
    },
    {
        .name = "client|setinfo", .run = cmd_client_setinfo, .arity = 4, .scope = SCOPE_CONNECTION,
        .flags = FLAGS, .acl = ACL_CONNECTION, .tips = TIP_ASK_ALL_NODES | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "7.2.0", .complexity = "O(1)", .syntax = "<LIB-NAME libname | LIB-VER libver>",
                 .summary = "Records which client library the connection uses."},
    },
    {
        .name = "client|atomic", .run = cmd_client_atomic, .arity = 3, .scope = SCOPE_CONNECTION,
        .flags = FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "7.4.0", .complexity = "O(1)", .syntax = "<ON | OFF>",
                 .summary = "Has an error undo the whole of each of the connection's transactions and scripts."},
    },
    {
        .name = "client|no-touch", .run = cmd_client_no_touch, .arity = 3, .scope = SCOPE_CONNECTION,
        .flags = FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "7.2.0", .complexity = "O(1)", .syntax = "<ON | OFF>",
                 .summary = "Keeps the connection's commands from counting as use of a key."},
    },
    {
        .name = "client|no-evict", .run = cmd_client_no_evict, .arity = 3, .scope = SCOPE_CONNECTION,
        .flags = FLAGS | CMD_ADMIN, .acl = ACL_CONNECTION,
        .docs = {.since = "7.0.0", .complexity = "O(1)", .syntax = "<ON | OFF>",
                 .summary = "Exempts the connection from maxmemory-clients."},
    },
    {
        .name = "client|reply", .run = cmd_client_reply, .arity = 3, .scope = SCOPE_CONNECTION,
        .flags = FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "3.2.0", .complexity = "O(1)", .syntax = "<ON | OFF | SKIP>",
                 .summary = "Turns replies off, on, or off for the next command. Messages still arrive."},
    },
    {
        .name = "client|info", .run = cmd_client_info, .arity = 2, .scope = SCOPE_CONNECTION,
        .flags = FLAGS, .acl = ACL_CONNECTION, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "6.2.0", .complexity = "O(1)", .summary = "Describes the connection."},
    },
    {
        .name = "client|list", .run = cmd_client_list, .arity = -2, .scope = SCOPE_CONNECTION,
        .flags = FLAGS | CMD_ADMIN, .acl = ACL_CONNECTION, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "2.4.0", .complexity = "O(N) in the number of connections",
                 .syntax = "[TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [ID client-id [client-id ...]]",
                 .summary = "Describes connections, one to a line."},
    },
    {
        .name = "client|kill", .run = cmd_client_kill, .arity = -3, .scope = SCOPE_CONNECTION,
        .flags = FLAGS | CMD_ADMIN, .acl = ACL_CONNECTION,
        .docs = {.since = "2.4.0", .complexity = "O(N) in the number of connections",
                 .syntax = "[ip:port] [ID client-id] [TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [USER username] "
                           "[ADDR ip:port] [LADDR ip:port] [SKIPME <YES | NO>] [MAXAGE maxage]",
                 .summary = "Closes the connections that match."},
    },
    {
        .name = "client|unblock", .run = cmd_client_unblock, .arity = -3, .scope = SCOPE_NODE,
        .flags = FLAGS | CMD_ADMIN, .acl = ACL_CONNECTION,
        .docs = {.since = "5.0.0", .complexity = "O(N) in the number of connections", .syntax = "client-id [TIMEOUT | ERROR]",
                 .summary = "Ends another connection's blocking command."},
    },
    HELP_ROW("client", "5.0.0", ACL_CONNECTION),
};
// clang-format on
COMMAND_FAMILY("connection", commands);
