#include "server/access/login.h"

#include "server/access/denials.h"
#include "server/access/users.h"
#include "server/commands/reply.h"
#include "server/messaging/pubsub.h"
#include "server/worker.h"

static bool is_open_to_all(const struct client *client)
{
    const struct profile *profile = client->worker->node->users->default_user->profile;
    return profile->is_enabled && profile->takes_any_password;
}

/* Sums up the client's standing, so that its requests need not look at the user. */
static void take_stock(struct client *client)
{
    client->is_stranger = !client->has_logged_in && !is_open_to_all(client);
    client->call_flags &= ~(unsigned)CALL_RESTRICTED;
    if (client->is_stranger || !client->user->profile->allows_everything) client->call_flags |= CALL_RESTRICTED;
}

/* Takes over a share of the user. */
static void become(struct client *client, struct user *user, bool has_logged_in)
{
    struct registry *registry = &client->worker->node->clients;

    pthread_mutex_lock(&registry->lock);
    SWAP(client->user, user);
    pthread_mutex_unlock(&registry->lock);
    user_release(user);
    client->has_logged_in = has_logged_in;
    take_stock(client);
}

void login_reset(struct client *client)
{
    if (client->tls) client->call_flags |= CALL_OVER_TLS;
    become(client, users_find(client->worker->node->users, DEFAULT_USER), is_open_to_all(client));
}

bool login_as(struct call *call, struct bytes name, struct bytes password)
{
    struct user *user = users_find(call->node->users, name);

    if (profile_admits(user ? user->profile : NULL, password)) {
        become(call->client, user, true);
        return true;
    }
    user_release(user);
    client_show(call->client);
    denials_add(call, (struct denial){DENIED_LOGIN, call->flags & CALL_IN_TRANSACTION ? "multi" : "toplevel",
                                      .object = call->argv[0], .user = name, .sent = call->command});
    return reply_error(call, "WRONGPASS invalid username-password pair or user is disabled.");
}

static bool may_stay_subscribed(enum topic_kind kind, struct bytes name, const void *profile)
{
    return profile_allows_channel(profile, name, kind == PATTERN);
}

bool login_review(struct client *client, uint64_t round)
{
    const struct user *user = client->user;

    take_stock(client);
    if (user->is_deleted) return false;
    return user->changed_in_round < round || pubsub_all_subscriptions(client, may_stay_subscribed, user->profile);
}

struct bytes login_name(const struct client *client)
{
    return client->user                          ? client->user->name
           : client->link_class == CLIENT_MASTER ? BYTES("(superuser)")
                                                 : DEFAULT_USER;
}

bool login_takes_any_password(struct node *node)
{
    pthread_mutex_lock(&node->users->lock);
    bool takes_any = node->users->default_user->profile->takes_any_password;
    pthread_mutex_unlock(&node->users->lock);
    return takes_any;
}

static bool is_local(const struct endpoint *peer)
{
    return !peer->host[0] || strncmp(peer->host, "127.", 4) == 0 || strcmp(peer->host, "::1") == 0;
}

const char *login_protection(struct node *node, const struct endpoint *peer)
{
    if (is_local(peer) || !node->settings->protected_mode || !login_takes_any_password(node)) return NULL;
    /* Clients recognize the start. */
    return "-DENIED Redis is running in protected mode because protected mode is enabled and no password is set for "
           "the default user. Only clients on the server's own machine may connect. To let others in, set "
           "requirepass; or, if nobody untrusted can reach the server, set protected-mode to no.\r\n";
}

bool login_passes(const struct client *client, enum opening opening)
{
    return opening == OPEN_TO_ALL || (opening == OPEN_TO_LOCAL && client && is_local(&client->peer));
}
