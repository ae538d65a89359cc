/* CLIENT INFO, LIST, KILL and UNBLOCK, which show connections and end them or their waiting. */
#include "server/access/login.h"
#include "server/access/users.h"
#include "server/admin/client_row.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/node.h"
#include "server/replication/replication.h"
#include "server/shard/waiters.h"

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
           seconds_before(call, client->created_unix_ms) >= filter->least_age_seconds &&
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
    client_row_append(call, client, text);
    buffer_append_char(text, '\n');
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
    list_one(call, call->client, &text);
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
};
// clang-format on
COMMAND_FAMILY("connection", commands);
