/* users.h: the node's users.
 *
 * A change is made with every shard in hand, and gives the user a new profile. Each worker then reviews its clients,
 * and the change is answered once all have. Requests that were let through meanwhile are judged again on their
 * shards, for as long as BAR_USERS_CHANGED is set: until a second job has come after them.
 *
 * Thread:   any worker reads a profile without a lock. Another thread holds `lock` while it does.
 * Lifetime: a profile that was replaced lasts until the reviews are over, so a worker must not keep one while it takes
 *           mail. A user lasts while anybody has a share, and once deleted may do nothing. */
#pragma once

#include <pthread.h>

#include "server/access/profile.h"
#include "server/commands/call.h"

#define DEFAULT_USER BYTES("default")

struct user {
    _Atomic size_t owners;
    struct profile *_Atomic profile;
    _Atomic uint64_t changed_in_round;
    _Atomic bool is_deleted;
    struct bytes name;
};

struct users {
    struct user *default_user; /* Constant. */

    pthread_mutex_t lock; /* Whoever holds the node reads the list without it. */
    struct user **sorted;
    size_t count;

    /* Whoever holds the node. */
    _Atomic uint64_t round; /* The number of reviews so far. Anybody may read it. */
    unsigned open_review_count;
    struct chain retired;   /* The profiles replaced in this round. */
    struct buffer password; /* requirepass, as last applied. */
};

/* With the default user alone, as users_default_profile makes it. */
struct users *users_create(const struct settings *settings);

/* May do everything, and has requirepass as its password. */
struct profile *users_default_profile(const struct settings *settings);

/* Returns a share of the user, or NULL. */
struct user *users_find(struct users *users, struct bytes name);
void user_release(struct user *user);
bool users_have(struct users *users, struct bytes name);

/* Appends the user as a line of an ACL file, without the line's end. */
void user_describe(const struct user *user, struct buffer *text);
/* Appends all of an ACL file. */
void users_describe(struct users *users, struct buffer *text);

/* The rest is for whoever holds the node. */

/* Takes over the profile. */
void users_put(struct users *users, struct bytes name, struct profile *profile);
/* Not for the default user. Returns whether there was such a user. */
bool users_delete(struct users *users, struct bytes name);

/* Must follow those two once there are clients. Holds the call's reply back until the changes bind every client. */
void users_announce(struct call *call);

/* Applies a change of requirepass. */
void users_follow_settings(struct call *call);
