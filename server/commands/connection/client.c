/* CLIENT, and its subcommands that name the caller's connection or set its switches. */
#include "server/front/client.h"
#include "server/commands/arguments.h"
#include "server/commands/connection/session.h"
#include "server/commands/reply.h"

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
    HELP_ROW("client", "5.0.0", ACL_CONNECTION),
};
// clang-format on
COMMAND_FAMILY("connection", commands);
