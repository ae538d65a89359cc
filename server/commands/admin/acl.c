/* ACL: declares, shows and tries out users. server/access has the rules and their enforcement. */
#include "net/random.h"
#include "server/access/denials.h"
#include "server/access/guard.h"
#include "server/access/login.h"
#include "server/access/user_file.h"
#include "server/commands/arguments.h"
#include "server/commands/catalog/traits.h"
#include "server/commands/reply.h"
#include "server/node.h"

static bool has_one_argument_at_most(struct call *call)
{
    return call->argc <= 3 || reply_subcommand_syntax_error(call);
}

static void reply_fault(struct call *call, const struct rule_fault *fault)
{
    struct buffer text = {0};

    rule_fault_show(fault, &text);
    struct bytes rule = buffer_bytes(&text);
    if (fault->problem)
        reply_errorf(call, "ERR Error in ACL SETUSER modifier '%.*s': %s", BYTES_IN_FULL(rule), fault->problem);
    else
        reply_errorf(call, "ERR Unmatched parenthesis in acl selector starting at '%.*s'.", BYTES_IN_FULL(rule));
    buffer_free(&text);
}

static void cmd_acl_setuser(struct call *call)
{
    struct bytes name = call->argv[2];
    struct rule_fault fault;

    if (!is_one_word(name)) {
        reply_error(call, name.size ? "ERR Usernames can't contain spaces or null characters"
                                    : "ERR Usernames can't be empty");
        return;
    }
    struct user *user = users_find(call->node->users, name);
    struct profile *profile =
        profile_derive(user ? user->profile : NULL, call->argv + 3, (size_t)call->argc - 3, call->settings, &fault);

    user_release(user);
    if (profile) {
        users_put(call->node->users, name, profile);
        users_announce(call);
        reply_ok(call);
    } else {
        reply_fault(call, &fault);
    }
}

static void cmd_acl_deluser(struct call *call)
{
    int64_t count = 0;

    for (int i = 2; i < call->argc; i++) {
        if (!bytes_equal(call->argv[i], DEFAULT_USER)) continue;
        reply_error(call, "ERR The 'default' user cannot be removed");
        return;
    }
    for (int i = 2; i < call->argc; i++) count += users_delete(call->node->users, call->argv[i]);
    users_announce(call);
    reply_integer(call, count);
}

static void reply_selector_fields(struct call *call, const struct selector *selector)
{
    static const struct {
        const char *name;
        void (*describe)(const struct selector *selector, struct buffer *text);
    } fields[] = {{"commands", selector_describe_commands},
                  {"keys", selector_describe_keys},
                  {"channels", selector_describe_channels}};

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        struct buffer text = {0};
        fields[i].describe(selector, &text);
        reply_bulk_field(call, fields[i].name, bytes_slice(buffer_bytes(&text), text.size > 0, text.size));
        buffer_free(&text);
    }
}

static void reply_profile(struct call *call, const struct profile *profile)
{
    const char *flags[PROFILE_FLAGS_MAX];
    size_t flag_count = profile_flags(profile, flags);

    reply_map(call, 6);
    reply_text(call, "flags");
    reply_set(call, flag_count);
    for (size_t i = 0; i < flag_count; i++) reply_text(call, flags[i]);

    reply_text(call, "passwords");
    reply_array(call, table_count(&profile->passwords.by_text));
    CHAIN_FOR_EACH(link, &profile->passwords.in_order) reply_bulk(call, term_text(term_of(link)));

    reply_selector_fields(call, profile->selectors);
    reply_text(call, "selectors");
    reply_array(call, profile->selector_count - 1);
    for (size_t i = 1; i < profile->selector_count; i++) {
        reply_map(call, 3);
        reply_selector_fields(call, &profile->selectors[i]);
    }
}

static void cmd_acl_getuser(struct call *call)
{
    struct user *user = users_find(call->node->users, call->argv[2]);
    const struct profile *profile = user ? user->profile : NULL;

    if (profile && profile->selector_count) /* A user that was deleted just now has none. */
        reply_profile(call, profile);
    else
        reply_null(call);
    user_release(user);
}

static void reply_users(struct call *call, void (*describe)(const struct user *user, struct buffer *text))
{
    struct users *users = call->node->users;
    struct buffer text = {0};

    pthread_mutex_lock(&users->lock);
    reply_array(call, users->count);
    for (size_t i = 0; i < users->count; i++) {
        text.size = 0;
        describe(users->sorted[i], &text);
        reply_bulk(call, buffer_bytes(&text));
    }
    pthread_mutex_unlock(&users->lock);
    buffer_free(&text);
}

static void append_name(const struct user *user, struct buffer *text) { buffer_append(text, user->name); }

static void cmd_acl_list(struct call *call) { reply_users(call, user_describe); }
static void cmd_acl_users(struct call *call) { reply_users(call, append_name); }
static void cmd_acl_whoami(struct call *call) { reply_bulk(call, login_name(call->client)); }

static void cmd_acl_cat(struct call *call)
{
    if (!has_one_argument_at_most(call)) return;
    if (call->argc == 2) {
        reply_array(call, category_count());
        for (size_t i = 0; i < category_count(); i++) reply_text(call, category_name(i));
        return;
    }
    size_t category = category_named(call->argv[2]), count = 0;
    if (category == category_count()) {
        reply_errorf(call, "ERR Unknown category '%.*s'", BYTES_PRINTF(call->argv[2]));
        return;
    }
    size_t mark = reply_open(call);
    for (size_t id = 0; id < command_count(); id++) {
        if (!command_in_category(command_at(id), category)) continue;
        reply_text(call, command_at(id)->name);
        count++;
    }
    reply_close(call, mark, RESP_ARRAY, count);
}

static void cmd_acl_genpass(struct call *call)
{
    enum { BITS_MAX = 4096, BITS_PER_DIGIT = 4 };
    char password[BITS_MAX / BITS_PER_DIGIT + 1];
    int64_t bits = 256;

    if (!has_one_argument_at_most(call) || (call->argc == 3 && !arg_i64(call, 2, &bits))) return;
    if (bits < 1 || bits > BITS_MAX) {
        reply_error(call, "ERR ACL GENPASS argument must be the number of bits for the output password, a positive "
                          "number up to 4096");
        return;
    }
    random_hex(password, (size_t)howmany(bits, BITS_PER_DIGIT));
    reply_text(call, password);
}

static void cmd_acl_log(struct call *call)
{
    int64_t count = 10;

    if (!has_one_argument_at_most(call)) return;
    if (arg_is(call, 2, "reset")) {
        denials_clear(call->node->denials);
        reply_ok(call);
    } else if (call->argc == 2 || arg_i64(call, 2, &count)) {
        denials_reply(call, count);
    }
}

static void reply_verdict(struct call *call, const struct user *user, const struct request *request)
{
    struct verdict verdict = profile_judge(user->profile, request, false);
    struct buffer text = {0};

    if (verdict.reason == NOT_DENIED) {
        reply_ok(call);
        return;
    }
    guard_explain(verdict, user->name, request, true, &text);
    reply_bulk(call, buffer_bytes(&text));
    buffer_free(&text);
}

static void cmd_acl_dryrun(struct call *call)
{
    struct user *user = users_find(call->node->users, call->argv[2]);
    struct request request = {command_find(call->argv + 3, call->argc - 3), call->argv + 3, call->argc - 3};

    if (!user)
        reply_errorf(call, "ERR User '%.*s' not found", BYTES_PRINTF(call->argv[2]));
    else if (!request.command)
        reply_errorf(call, "ERR Command '%.*s' not found", BYTES_PRINTF(call->argv[3]));
    else if (!command_accepts(request.command, request.argc))
        reply_errorf(call, "ERR wrong number of arguments for '%s' command", request.command->name);
    else
        reply_verdict(call, user, &request);
    user_release(user);
}

static bool has_file(struct call *call)
{
    return call->settings->aclfile[0] ||
           reply_error(call, "ERR This Redis instance is not configured to use an ACL file. You may want to specify "
                             "users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a "
                             "Redis configuration file set) in order to store users in the Redis configuration.");
}

static void cmd_acl_load(struct call *call)
{
    struct buffer problem = {0};

    if (!has_file(call)) return;
    if (user_file_load(call->node->users, call->settings, &problem)) {
        users_announce(call);
        reply_ok(call);
    } else {
        reply_errorf(
            call, "ERR %.*s. WARNING: ACL errors detected, no change to the previously active ACL rules was performed",
            (int)problem.size, problem.data);
    }
    buffer_free(&problem);
}

static void cmd_acl_save(struct call *call)
{
    if (!has_file(call)) return;
    if (user_file_save(call->node->users, call->settings))
        reply_ok(call);
    else
        reply_error(
            call, "ERR There was an error trying to save the ACLs. Please check the server logs for more information");
}

enum { FLAGS = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE, ADMIN_FLAGS = FLAGS | CMD_ADMIN };

// clang-format off
static struct command commands[] = {
    {
        .name = "acl", .arity = -2,
        .docs = {.since = "6.0.0", .summary = "Declares users and what they may do."},
    },
    {
        .name = "acl|setuser", .run = cmd_acl_setuser, .arity = -3, .scope = SCOPE_NODE, .flags = ADMIN_FLAGS,
        .tips = TIP_ASK_ALL_NODES | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "6.0.0", .complexity = "O(N) in the user's rules and the number of connections",
                 .syntax = "username [rule [rule ...]]", .summary = "Creates a user or applies rules to one, all or none."},
    },
    {
        .name = "acl|deluser", .run = cmd_acl_deluser, .arity = -3, .scope = SCOPE_NODE, .flags = ADMIN_FLAGS,
        .tips = TIP_ASK_ALL_NODES | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "6.0.0", .complexity = "O(N) in the number of connections", .syntax = "username [username ...]",
                 .summary = "Deletes users and closes their connections."},
    },
    {
        .name = "acl|getuser", .run = cmd_acl_getuser, .arity = 3, .scope = SCOPE_ANYWHERE, .flags = ADMIN_FLAGS,
        .docs = {.since = "6.0.0", .complexity = "O(N) in the user's rules", .syntax = "username",
                 .summary = "Describes a user."},
    },
    {
        .name = "acl|list", .run = cmd_acl_list, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = ADMIN_FLAGS,
        .docs = {.since = "6.0.0", .complexity = "O(N) in the number of users",
                 .summary = "Returns the users as the lines of an ACL file."},
    },
    {
        .name = "acl|users", .run = cmd_acl_users, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = ADMIN_FLAGS,
        .docs = {.since = "6.0.0", .complexity = "O(N) in the number of users", .summary = "Lists the users' names."},
    },
    {
        .name = "acl|whoami", .run = cmd_acl_whoami, .arity = 2, .scope = SCOPE_CONNECTION, .flags = FLAGS,
        .docs = {.since = "6.0.0", .complexity = "O(1)", .summary = "Returns the name of the connection's user."},
    },
    {
        .name = "acl|cat", .run = cmd_acl_cat, .arity = -2, .scope = SCOPE_ANYWHERE, .flags = FLAGS,
        .docs = {.since = "6.0.0", .complexity = "O(N) in the number of commands", .syntax = "[category]",
                 .summary = "Lists the categories, or the commands in one."},
    },
    {
        .name = "acl|genpass", .run = cmd_acl_genpass, .arity = -2, .scope = SCOPE_ANYWHERE, .flags = FLAGS,
        .docs = {.since = "6.0.0", .complexity = "O(1)", .syntax = "[bits]",
                 .summary = "Returns a random password, of 256 bits by default."},
    },
    {
        .name = "acl|log", .run = cmd_acl_log, .arity = -2, .scope = SCOPE_ANYWHERE, .flags = ADMIN_FLAGS,
        .docs = {.since = "6.0.0", .complexity = "O(N) in the entries returned", .syntax = "[count | RESET]",
                 .summary = "Returns the latest denials and failed logins, or forgets them."},
    },
    {
        .name = "acl|dryrun", .run = cmd_acl_dryrun, .arity = -4, .scope = SCOPE_ANYWHERE, .flags = ADMIN_FLAGS,
        .docs = {.since = "7.0.0", .complexity = "O(N) in the user's rules", .syntax = "username command [arg [arg ...]]",
                 .summary = "Tells whether a user could run a command, without running it."},
    },
    {
        .name = "acl|load", .run = cmd_acl_load, .arity = 2, .scope = SCOPE_NODE, .flags = ADMIN_FLAGS,
        .docs = {.since = "6.0.0", .complexity = "O(N) in the number of users",
                 .summary = "Replaces the users by those in the ACL file, all or none."},
    },
    {
        .name = "acl|save", .run = cmd_acl_save, .arity = 2, .scope = SCOPE_ANYWHERE, .flags = ADMIN_FLAGS,
        .tips = TIP_ASK_ALL_NODES | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "6.0.0", .complexity = "O(N) in the number of users",
                 .summary = "Writes the users to the ACL file."},
    },
    HELP_ROW("acl", "6.0.0", 0),
};
// clang-format on
COMMAND_FAMILY("server", commands);
