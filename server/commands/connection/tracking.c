/* CLIENT TRACKING and its kin: client-side caching. */
#include <stdlib.h>

#include "net/memory.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/messaging/tracking.h"
#include "server/node.h"

#define ERR_SWITCH(what)                                                                                       \
    "ERR You can't switch " what " before disabling tracking for this client, and then re-enabling it with a " \
    "different mode."

struct wish {
    bool has_bcast, has_optin, has_optout, has_noloop;
    struct client *redirect;
    struct bytes *prefixes;
    size_t prefix_count;
};

static bool parse_redirect(struct call *call, int index, struct wish *wish)
{
    int64_t id;

    if (wish->redirect) return reply_error(call, "ERR A client can only redirect to a single other client");
    if (!arg_i64(call, index, &id)) return false;
    wish->redirect = registry_find(&call->node->clients, (uint64_t)id);
    return wish->redirect || reply_error(call, "ERR The client ID you want redirect to does not exist");
}

static bool parse_wish(struct call *call, struct wish *wish)
{
    for (int i = 3; i < call->argc; i++) {
        if (arg_is(call, i, "redirect") && i + 1 < call->argc) {
            if (!parse_redirect(call, ++i, wish)) return false;
        } else if (arg_is(call, i, "prefix") && i + 1 < call->argc) {
            wish->prefixes[wish->prefix_count++] = call->argv[++i];
        } else if (arg_is(call, i, "bcast")) {
            wish->has_bcast = true;
        } else if (arg_is(call, i, "optin")) {
            wish->has_optin = true;
        } else if (arg_is(call, i, "optout")) {
            wish->has_optout = true;
        } else if (arg_is(call, i, "noloop")) {
            wish->has_noloop = true;
        } else {
            return reply_error(call, ERR_SYNTAX);
        }
    }
    return arg_is(call, 2, "on") || arg_is(call, 2, "off") || reply_error(call, ERR_SYNTAX);
}

static bool is_in_mode(const struct client *client, enum tracking_mode mode)
{
    return client->tracker && client->tracker->options.mode == mode;
}

static bool check_mode(struct call *call, const struct wish *wish)
{
    const struct client *client = call->client;

    if (wish->prefix_count && !wish->has_bcast)
        return reply_error(call, "ERR PREFIX option requires BCAST mode to be enabled");
    if (client->tracker && is_in_mode(client, TRACK_PREFIXES) != wish->has_bcast)
        return reply_error(call, ERR_SWITCH("BCAST mode on/off"));
    if (wish->has_bcast && (wish->has_optin || wish->has_optout))
        return reply_error(call, "ERR OPTIN and OPTOUT are not compatible with BCAST");
    if (wish->has_optin && wish->has_optout)
        return reply_error(call, "ERR You can't specify both OPTIN mode and OPTOUT mode");
    if ((wish->has_optin && is_in_mode(client, TRACK_OPTOUT)) || (wish->has_optout && is_in_mode(client, TRACK_OPTIN)))
        return reply_error(call, ERR_SWITCH("OPTIN/OPTOUT mode"));
    return true;
}

#define EXISTING SIZE_MAX

struct prefix {
    struct bytes text;
    size_t position; /* Among those given, or EXISTING. */
};

static int compare_prefixes(const void *one, const void *other)
{
    return bytes_compare(((const struct prefix *)one)->text, ((const struct prefix *)other)->text);
}

static bool reply_overlap(struct call *call, const struct prefix *earlier, const struct prefix *later)
{
    return reply_errorf(
        call, "ERR Prefix '%.*s' overlaps with %s prefix '%.*s'. Prefixes for a single client must not overlap.",
        BYTES_PRINTF(earlier->text), later->position == EXISTING ? "an existing" : "another provided",
        BYTES_PRINTF(later->text));
}

/* In sorted order, a prefix is directly followed by all that extend it. */
static bool check_overlaps(struct call *call, const struct wish *wish)
{
    const struct interests *existing =
        call->client->tracker ? &call->client->tracker->prefixes : &(struct interests){0};
    struct prefix *all = mem_alloc((wish->prefix_count + interests_count(existing) + 1) * sizeof *all);
    size_t count = 0;
    bool is_fine = true;

    for (; count < wish->prefix_count; count++) all[count] = (struct prefix){wish->prefixes[count], count};
    CHAIN_FOR_EACH(link, &existing->in_order)
        all[count++] = (struct prefix){interest_name(interest_of_owner(link)), EXISTING};
    qsort(all, count, sizeof *all, compare_prefixes);
    for (const struct prefix *stem = all, *next = all + 1; is_fine && next < all + count; next++) {
        if (!bytes_start_with(next->text, stem->text))
            stem = next;
        else if (stem->position != next->position)
            is_fine =
                stem->position < next->position ? reply_overlap(call, stem, next) : reply_overlap(call, next, stem);
    }
    mem_free(all);
    return is_fine;
}

/* The rest of a transaction goes by the flags of the call before it. */
static void pass_choice_on(struct call *call)
{
    call->flags = (call->flags & ~CALL_TRACKED) | (call->client->call_flags & CALL_TRACKED);
}

static void turn_on(struct call *call, struct wish *wish)
{
    struct tracking_options options = {
        .mode = wish->has_bcast    ? TRACK_PREFIXES
                : wish->has_optin  ? TRACK_OPTIN
                : wish->has_optout ? TRACK_OPTOUT
                                   : TRACK_READS,
        .skips_own_writes = wish->has_noloop,
        .redirect = wish->redirect,
    };

    if (wish->has_bcast && !wish->prefix_count) wish->prefixes[wish->prefix_count++] = BYTES("");
    tracking_start(call->client, options, wish->prefixes, wish->prefix_count);
    wish->redirect = NULL;
}

static void cmd_client_tracking(struct call *call)
{
    struct wish wish = {.prefixes = mem_alloc((size_t)call->argc * sizeof *wish.prefixes)};
    bool is_on = arg_is(call, 2, "on");

    if (parse_wish(call, &wish) && (!is_on || (check_mode(call, &wish) && check_overlaps(call, &wish)))) {
        if (is_on)
            turn_on(call, &wish);
        else
            tracking_stop(call->client);
        pass_choice_on(call);
        reply_ok(call);
    }
    if (wish.redirect) client_release(wish.redirect);
    mem_free(wish.prefixes);
}

static bool check_caching(struct call *call)
{
    if (!call->client->tracker)
        return reply_error(call, "ERR CLIENT CACHING can be called only when the client is in tracking mode with "
                                 "OPTIN or OPTOUT mode enabled");
    if (arg_is(call, 2, "yes"))
        return is_in_mode(call->client, TRACK_OPTIN) ||
               reply_error(call, "ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.");
    if (arg_is(call, 2, "no"))
        return is_in_mode(call->client, TRACK_OPTOUT) ||
               reply_error(call, "ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.");
    return reply_error(call, ERR_SYNTAX);
}

static void cmd_client_caching(struct call *call)
{
    if (!check_caching(call)) return;
    tracking_choose(call->client, true);
    pass_choice_on(call);
    if (call->flags & CALL_IN_TRANSACTION) tracking_choose(call->client, false); /* It ends with the transaction. */
    reply_ok(call);
}

static void cmd_client_getredir(struct call *call)
{
    reply_integer(call, counter_get(&call->client->view.redirect_id));
}

static void reply_flags(struct call *call)
{
    const struct client *client = call->client;
    bool is_tracked = call->flags & CALL_TRACKED;
    const struct {
        const char *name;
        bool is_set;
    } flags[] = {
        {client->tracker ? "on" : "off", true},
        {"bcast", is_in_mode(client, TRACK_PREFIXES)},
        {"optin", is_in_mode(client, TRACK_OPTIN)},
        {"caching-yes", is_in_mode(client, TRACK_OPTIN) && is_tracked},
        {"optout", is_in_mode(client, TRACK_OPTOUT)},
        {"caching-no", is_in_mode(client, TRACK_OPTOUT) && !is_tracked},
        {"noloop", client->tracker && client->tracker->options.skips_own_writes},
        {"broken_redirect", counter_get(&client->view.is_redirect_broken)},
    };
    size_t mark = reply_open(call), count = 0;

    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i].is_set) reply_text(call, flags[i].name);
        count += flags[i].is_set;
    }
    reply_close(call, mark, RESP_SET, count);
}

static void cmd_client_trackinginfo(struct call *call)
{
    const struct interests *prefixes =
        call->client->tracker ? &call->client->tracker->prefixes : &(struct interests){0};

    reply_map(call, 3);
    reply_text(call, "flags");
    reply_flags(call);
    reply_text(call, "redirect");
    cmd_client_getredir(call);
    reply_text(call, "prefixes");
    reply_array(call, interests_count(prefixes));
    CHAIN_FOR_EACH(link, &prefixes->in_order) reply_bulk(call, interest_name(interest_of_owner(link)));
}

enum { FLAGS = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE };

// clang-format off
static struct command commands[] = {
    {
        .name = "client|tracking", .run = cmd_client_tracking, .arity = -3, .scope = SCOPE_CONNECTION,
        .flags = FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "6.0.0", .complexity = "O(N log N) in the connection's prefixes",
                 .syntax = "<ON | OFF> [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
                 .summary = "Asks to be told when keys that the client may have cached change."},
    },
    {
        .name = "client|caching", .run = cmd_client_caching, .arity = 3, .scope = SCOPE_CONNECTION,
        .flags = FLAGS | CMD_EAGER, .acl = ACL_CONNECTION,
        .docs = {.since = "6.0.0", .complexity = "O(1)", .syntax = "<YES | NO>",
                 .summary = "Says whether to track the keys of the next command or transaction."},
    },
    {
        .name = "client|getredir", .run = cmd_client_getredir, .arity = 2, .scope = SCOPE_CONNECTION,
        .flags = FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "6.0.0", .complexity = "O(1)",
                 .summary = "Returns the connection that gets the invalidations: 0 for this one, -1 without tracking."},
    },
    {
        .name = "client|trackinginfo", .run = cmd_client_trackinginfo, .arity = 2, .scope = SCOPE_CONNECTION,
        .flags = FLAGS, .acl = ACL_CONNECTION,
        .docs = {.since = "6.2.0", .complexity = "O(N) in the connection's prefixes",
                 .summary = "Describes the connection's tracking."},
    },
};
// clang-format on
COMMAND_FAMILY("connection", commands);
