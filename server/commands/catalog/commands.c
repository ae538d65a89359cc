/* COMMAND and its subcommands, by which clients learn how to route each command and tools how to complete it. */
#include "net/glob.h"
#include "server/commands/arguments.h"
#include "server/commands/catalog/describe.h"
#include "server/commands/catalog/traits.h"
#include "server/commands/reply.h"

static size_t top_level_count(void)
{
    size_t count = 0;

    for (size_t id = 0; id < command_count(); id++) count += !command_at(id)->is_subcommand;
    return count;
}

/* Rows never change, so each reply is encoded when it is first asked for, and kept. Any thread may add one. */
struct catalog {
    void (*describe)(struct call *call, const struct command *command);
    enum resp_aggregate type;
    struct blob *_Atomic encoded[2][COMMANDS_MAX + 1]; /* In RESP2 and RESP3: each command, and then all. */
};

static struct catalog infos = {.describe = reply_command_info, .type = RESP_ARRAY};
static struct catalog docs = {.describe = reply_command_docs, .type = RESP_MAP};

static struct blob *encode(const struct catalog *catalog, const struct command *command, enum resp_version version)
{
    struct output output = {0};
    struct call call = {.reply = {.output = &output, .version = version}};

    if (command) {
        catalog->describe(&call, command);
    } else {
        resp_write_aggregate(&call.reply, catalog->type, top_level_count());
        for (size_t id = 0; id < command_count(); id++)
            if (!command_at(id)->is_subcommand) catalog->describe(&call, command_at(id));
    }
    struct blob *encoded = blob_create(buffer_bytes(&output.buffer));
    output_free(&output);
    return encoded;
}

/* Without a command, describes all. */
static void describe(struct call *call, struct catalog *catalog, const struct command *command)
{
    struct blob *_Atomic *place = &catalog->encoded[reply_is_resp3(call)][command ? command->id : COMMANDS_MAX];

    if (!*place) {
        struct blob *none = NULL, *made = encode(catalog, command, call->reply.version);
        if (!atomic_compare_exchange_strong(place, &none, made)) blob_release(made);
    }
    resp_write_raw(&call->reply, blob_bytes(*place));
}

static void cmd_command(struct call *call) { describe(call, &infos, NULL); }
static void cmd_command_count(struct call *call) { reply_integer(call, (int64_t)top_level_count()); }

static void cmd_command_info(struct call *call)
{
    if (call->argc == 2) {
        cmd_command(call);
        return;
    }
    reply_array(call, (size_t)call->argc - 2);
    for (int i = 2; i < call->argc && !resp_is_overfull(&call->reply); i++) {
        const struct command *command = command_named(call->argv[i]);

        if (command)
            describe(call, &infos, command);
        else
            reply_null(call);
    }
}

static void cmd_command_docs(struct call *call)
{
    if (call->argc == 2) {
        describe(call, &docs, NULL);
        return;
    }
    size_t mark = reply_open(call), count = 0;
    for (int i = 2; i < call->argc && !resp_is_overfull(&call->reply); i++) {
        const struct command *command = command_named(call->argv[i]);

        if (!command) continue;
        describe(call, &docs, command);
        count++;
    }
    reply_close(call, mark, RESP_MAP, count);
}

typedef bool command_filter(const struct command *command, struct bytes wanted);

static bool name_matches(const struct command *command, struct bytes pattern)
{
    return glob_matches_any_case(pattern, bytes_of(command->name));
}

static bool has_category(const struct command *command, struct bytes name)
{
    size_t category = category_named(name);
    return category < category_count() && command_in_category(command, category);
}

/* In Redis the JSON commands come from this module. */
static bool is_of_module(const struct command *command, struct bytes name)
{
    return (command->acl & ACL_JSON) && bytes_equal(name, BYTES("ReJSON"));
}

static command_filter *parse_filter(const struct call *call)
{
    if (call->argc != 5 || !arg_is(call, 2, "filterby")) return NULL;
    if (arg_is(call, 3, "pattern")) return name_matches;
    if (arg_is(call, 3, "aclcat")) return has_category;
    return arg_is(call, 3, "module") ? is_of_module : NULL;
}

static void cmd_command_list(struct call *call)
{
    command_filter *filter = parse_filter(call);
    if (!filter && call->argc > 2) {
        reply_error(call, ERR_SYNTAX);
        return;
    }

    size_t mark = reply_open(call), count = 0;
    for (size_t id = 0; id < command_count(); id++) {
        if (filter && !filter(command_at(id), call->argv[4])) continue;
        reply_text(call, command_at(id)->name);
        count++;
    }
    reply_close(call, mark, RESP_ARRAY, count);
}

static size_t range_size(struct key_range range)
{
    return range.last < range.first ? 0 : (size_t)((range.last - range.first) / range.step) + 1;
}

static struct key_range keys_of(const struct request *request, const struct key_spec *spec)
{
    return key_spec_range(spec, request->argv, request->argc);
}

/* A command's further keys may be left out, unless a count announces them. */
static bool lacks_keys(const struct request *request)
{
    const struct key_spec *keys = &request->command->keys, *more = &request->command->more_keys;

    return !range_size(keys_of(request, keys)) || (more->count_at && !range_size(keys_of(request, more)));
}

static bool parse_request(struct call *call, struct request *request)
{
    *request = (struct request){command_find(call->argv + 2, call->argc - 2), call->argv + 2, call->argc - 2};
    const struct command *command = request->command;

    if (!command) return reply_error(call, "ERR Invalid command specified");
    if (!command->keys.use || (command->keys.use & KEY_NOT_KEY))
        return reply_error(call, "ERR The command has no key arguments");
    if (!command_accepts(command, request->argc))
        return reply_error(call, "ERR Invalid number of arguments specified for command");
    if (lacks_keys(request) && !(command->flags & CMD_NO_MANDATORY_KEYS))
        return reply_error(call, "ERR Invalid arguments specified for command");
    return true;
}

struct key_listing {
    struct call *call;
    struct request request;
    bool with_flags;
    size_t count;
};

static void list_key(void *context, struct bytes key, const struct key_spec *spec)
{
    struct key_listing *listing = context;

    if (listing->with_flags) reply_array(listing->call, 2);
    reply_bulk(listing->call, key);
    if (listing->with_flags) reply_key_use(listing->call, request_key_use(&listing->request, spec));
    listing->count++;
}

static void reply_keys(struct call *call, bool with_flags)
{
    struct key_listing listing = {.call = call, .with_flags = with_flags};
    if (!parse_request(call, &listing.request)) return;

    size_t mark = reply_open(call);
    request_visit_keys(&listing.request, list_key, &listing);
    reply_close(call, mark, RESP_ARRAY, listing.count);
}

static void cmd_command_getkeys(struct call *call) { reply_keys(call, false); }
static void cmd_command_getkeysandflags(struct call *call) { reply_keys(call, true); }

#define CATALOG_ROW .flags = CMD_LOADING | CMD_STALE, .scope = SCOPE_ANYWHERE, .acl = ACL_CONNECTION

// clang-format off
static struct command commands[] = {
    {
        .name = "command", .run = cmd_command, .arity = -1, CATALOG_ROW, .tips = TIP_RANDOM_ORDER,
        .docs = {.since = "2.8.13", .complexity = "O(N) for N commands",
                 .summary = "Gives every command's arity, flags, categories and key positions."},
    },
    {
        .name = "command|count", .run = cmd_command_count, .arity = 2, CATALOG_ROW,
        .docs = {.since = "2.8.13", .complexity = "O(N) for N commands",
                 .summary = "Counts the commands, leaving out subcommands."},
    },
    {
        .name = "command|docs", .run = cmd_command_docs, .arity = -2, CATALOG_ROW, .tips = TIP_RANDOM_ORDER,
        .docs = {.since = "7.0.0", .complexity = "O(N) for N commands", .syntax = "[command-name [command-name ...]]",
                 .summary = "Gives the summary and arguments of the named commands, or of all."},
    },
    {
        .name = "command|getkeys", .run = cmd_command_getkeys, .arity = -3, CATALOG_ROW,
        .docs = {.since = "2.8.13", .complexity = "O(N) for N arguments", .syntax = "command [arg [arg ...]]",
                 .summary = "Picks the keys out of a command's arguments."},
    },
    {
        .name = "command|getkeysandflags", .run = cmd_command_getkeysandflags, .arity = -3, CATALOG_ROW,
        .docs = {.since = "7.0.0", .complexity = "O(N) for N arguments", .syntax = "command [arg [arg ...]]",
                 .summary = "Picks the keys out of a command's arguments, and says how it would use each."},
    },
    {
        .name = "command|help", .run = cmd_help, .arity = 2, CATALOG_ROW,
        .docs = {.since = "5.0.0", .complexity = "O(1)", .summary = "Lists the subcommands."},
    },
    {
        .name = "command|info", .run = cmd_command_info, .arity = -2, CATALOG_ROW, .tips = TIP_RANDOM_ORDER,
        .docs = {.since = "2.8.13", .complexity = "O(N) for N commands", .syntax = "[command-name [command-name ...]]",
                 .summary = "Gives the arity, flags, categories and key positions of the named commands, or of all."},
    },
    {
        .name = "command|list", .run = cmd_command_list, .arity = -2, CATALOG_ROW, .tips = TIP_RANDOM_ORDER,
        .docs = {.since = "7.0.0", .complexity = "O(N) for N commands",
                 .syntax = "[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]",
                 .summary = "Names the commands and subcommands, or those that pass a filter."},
    },
};
// clang-format on
COMMAND_FAMILY("server", commands);
