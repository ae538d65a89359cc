#include "server/access/users.h"

#include "net/memory.h"
#include "server/access/login.h"
#include "server/front/connection.h"
#include "server/worker.h"

/* Where the name is, or would be. */
static size_t position_of(const struct users *users, struct bytes name)
{
    size_t low = 0;

    for (size_t high = users->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (bytes_compare(users->sorted[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct user *look_up(const struct users *users, struct bytes name)
{
    size_t position = position_of(users, name);
    return position < users->count && bytes_equal(users->sorted[position]->name, name) ? users->sorted[position] : NULL;
}

struct user *users_find(struct users *users, struct bytes name)
{
    pthread_mutex_lock(&users->lock);
    struct user *user = look_up(users, name);
    if (user) user->owners++;
    pthread_mutex_unlock(&users->lock);
    return user;
}

void user_release(struct user *user)
{
    if (!user || --user->owners) return;
    profile_free(user->profile);
    mem_free(user);
}

bool users_have(struct users *users, struct bytes name)
{
    pthread_mutex_lock(&users->lock);
    bool is_there = look_up(users, name) != NULL;
    pthread_mutex_unlock(&users->lock);
    return is_there;
}

void user_describe(const struct user *user, struct buffer *text)
{
    buffer_append(text, BYTES("user "));
    buffer_append(text, user->name);
    profile_describe(user->profile, text);
}

void users_describe(struct users *users, struct buffer *text)
{
    pthread_mutex_lock(&users->lock);
    for (size_t i = 0; i < users->count; i++) {
        user_describe(users->sorted[i], text);
        buffer_append_char(text, '\n');
    }
    pthread_mutex_unlock(&users->lock);
}

/* Changes */

static struct user *insert(struct users *users, struct bytes name)
{
    struct user *user = mem_alloc(sizeof *user + name.size);
    size_t position = position_of(users, name);

    *user = (struct user){.owners = 1, .name = {(const char *)(user + 1), name.size}};
    bytes_copy(user + 1, name);
    users->sorted = mem_realloc(users->sorted, (users->count + 1) * sizeof(struct user *));
    memmove(users->sorted + position + 1, users->sorted + position,
            (users->count++ - position) * sizeof(struct user *));
    return users->sorted[position] = user;
}

static void replace_profile(struct users *users, struct user *user, struct profile *profile)
{
    if (user->profile) chain_append(&users->retired, &user->profile->link);
    user->profile = profile;
    user->changed_in_round = users->round;
}

void users_put(struct users *users, struct bytes name, struct profile *profile)
{
    pthread_mutex_lock(&users->lock);
    replace_profile(users, look_up(users, name) ?: insert(users, name), profile);
    pthread_mutex_unlock(&users->lock);
}

bool users_delete(struct users *users, struct bytes name)
{
    struct user *user = look_up(users, name);
    size_t position = position_of(users, name);

    if (!user) return false;
    pthread_mutex_lock(&users->lock);
    memmove(users->sorted + position, users->sorted + position + 1,
            (--users->count - position) * sizeof(struct user *));
    replace_profile(users, user, mem_zalloc(sizeof(struct profile)));
    user->is_deleted = true;
    pthread_mutex_unlock(&users->lock);
    user_release(user);
    return true;
}

/* The reviews */

struct review {
    struct mail ending;
    struct job lifting;
    struct client *caller; /* Its window is held open, which keeps it alive. */
    uint64_t round;
    struct chain retired;
    _Atomic unsigned workers_left;
    struct visit {
        struct mail mail;
        struct review *review;
    } visits[];
};

static void lift_bar(struct job *job, struct call *call)
{
    node_set_bar(call->node, BAR_USERS_CHANGED, --call->node->users->open_review_count);
    mem_free(CONTAINER_OF(job, struct review, lifting));
}

static void end_review(struct mail *mail)
{
    struct review *review = CONTAINER_OF(mail, struct review, ending);

    CHAIN_FOR_EACH(link, &review->retired) profile_free(CONTAINER_OF(link, struct profile, link));
    if (review->caller) window_release(connection_of(review->caller));
    job_submit(mail->to, &review->lifting);
}

static void review_clients(struct mail *mail)
{
    struct review *review = CONTAINER_OF(mail, struct visit, mail)->review;
    struct registry *registry = &mail->to->node->clients;

    pthread_mutex_lock(&registry->lock);
    CHAIN_FOR_EACH(link, &registry->clients) {
        struct client *client = CONTAINER_OF(link, struct client, registered);

        if (client->worker != mail->to || !client->user || login_review(client, review->round)) continue;
        client->was_killed = true;
        client_close_after_reply(client);
        if (client != review->caller) client_kill(client);
    }
    pthread_mutex_unlock(&registry->lock);
    if (--review->workers_left == 0) mail_post(&review->ending);
}

void users_announce(struct call *call)
{
    struct node *node = call->node;
    struct review *review = mem_alloc(sizeof *review + node->worker_count * sizeof *review->visits);

    *review = (struct review){
        .ending = {.to = call->worker, .deliver = end_review},
        .lifting.run = lift_bar,
        .caller = call->flags & CALL_REPLAYED ? NULL : call->client,
        .round = node->users->round++,
        .retired = node->users->retired,
        .workers_left = node->worker_count,
    };
    node->users->retired = (struct chain){0};
    node->users->open_review_count++;
    node_set_bar(node, BAR_USERS_CHANGED, true);
    if (review->caller) window_hold(connection_of(review->caller));
    for (unsigned i = 0; i < node->worker_count; i++) {
        review->visits[i] = (struct visit){{.to = node->workers[i], .deliver = review_clients}, review};
        mail_post(&review->visits[i].mail);
    }
}

/* The default user */

static struct profile *with_required_password(const struct profile *base, const struct settings *settings)
{
    struct buffer rule = {0};

    buffer_append_char(&rule, '>');
    setting_read_secret(&settings->requirepass, &rule);

    struct bytes rules[] = {BYTES("resetpass"), rule.size > 1 ? buffer_bytes(&rule) : BYTES("nopass")};
    struct profile *profile = profile_derive(base, rules, COUNT_OF(rules), settings, &(struct rule_fault){0});
    buffer_free(&rule);
    return profile;
}

struct profile *users_default_profile(const struct settings *settings)
{
    struct bytes rules[] = {BYTES("on"), BYTES("allcommands"), BYTES("allkeys"), BYTES("allchannels")};
    struct profile *mighty = profile_derive(NULL, rules, COUNT_OF(rules), settings, &(struct rule_fault){0});
    struct profile *profile = with_required_password(mighty, settings);

    profile_free(mighty);
    return profile;
}

struct users *users_create(const struct settings *settings)
{
    struct users *users = mem_zalloc(sizeof *users);

    pthread_mutex_init(&users->lock, NULL);
    buffer_append(&users->password, buffer_bytes(&settings->requirepass));
    users_put(users, DEFAULT_USER, users_default_profile(settings));
    users->default_user = users->sorted[0];
    return users;
}

void users_follow_settings(struct call *call)
{
    struct users *users = call->node->users;
    struct bytes password = buffer_bytes(&call->settings->requirepass);

    if (bytes_equal(password, buffer_bytes(&users->password))) return;
    users->password.size = 0;
    buffer_append(&users->password, password);
    users_put(users, DEFAULT_USER, with_required_password(users->default_user->profile, call->settings));
    users_announce(call);
}
