/* client.h: a connection as commands see it.
 *
 * Thread:   each group of fields says. A SCOPE_CONNECTION handler always runs on the client's own thread.
 * Lifetime: a client outlives every call made for it. Whatever keeps it for longer takes a share. */
#pragma once

#include "net/chain.h"
#include "net/counter.h"
#include "net/socket.h"
#include "net/tls.h"
#include "server/commands/call.h"

enum topic_kind { CHANNEL, PATTERN, SHARD_CHANNEL, TOPIC_KINDS };

/* What CLIENT LIST shows of the state that only the client's thread may read, as of its latest requests. */
struct client_view {
    struct counter database_index, version, call_flags, last_active_unix_ms;
    struct counter command_id;   /* -1 before the first command. */
    struct counter queued_count; /* -1 outside a transaction. */
    struct counter watch_count, input_size, output_size, command_count;
    struct counter input_capacity, queued_size, watched_size;
    /* These are always up to date. */
    struct counter received_size, sent_size;
    struct counter subscription_counts[TOPIC_KINDS], subscribed_size;
    struct counter redirect_id; /* -1 without tracking, 0 without a redirect. */
    struct counter is_redirect_broken, tracks_prefixes;
};

/* About what a watched key or a subscription takes beside its name. */
enum { INTEREST_OVERHEAD = 160 };

enum debug_mode { DEBUG_OFF, DEBUG_ON_SCRATCH, DEBUG_SYNC };

enum reply_mode { REPLIES_ON, REPLIES_OFF, REPLIES_SKIP_NEXT, REPLIES_SKIP_THIS };

struct client {
    /* Constant. */
    uint64_t id;
    int fd;
    struct tls *tls; /* NULL for plain text, and for the link to a primary. */
    struct worker *worker;
    int64_t created_unix_ms;
    struct endpoint peer, local;

    /* Any thread. */
    _Atomic size_t owners;
    _Atomic bool is_gone;     /* It has hung up or been killed, so nothing should be taken from a key for it. */
    _Atomic bool is_silenced; /* It gets no more replies, not even those under way. */
    _Atomic bool is_waiting;  /* For replicas, or for a pause to end. Hanging up ends that. */
    _Atomic bool is_monitor, shuns_eviction;
    _Atomic enum client_class link_class; /* CLIENT_NORMAL, unless it is a replica or the primary. */
    struct client_view view;

    /* Under the registry's lock. */
    struct link registered;
    char *name, *library_name, *library_version;
    struct user *user; /* Its own thread and its calls need no lock to read this. NULL for the link to a primary. */
    bool was_killed;   /* Listed no more, though it may take a moment to close. */

    /* The client's own thread. */
    int database_index;
    enum resp_version version;
    unsigned call_flags; /* Given to each of its calls. */
    bool has_logged_in;
    bool is_stranger; /* It has to log in before anything else. */
    enum debug_mode debug_mode;
    enum reply_mode reply_mode;
    struct replica_feed *feed;
    struct subscriptions *subscriptions;
    struct link monitor_link;
    struct tracker *tracker; /* Its calls may read this on a shard. */

    /* Belongs to the shard that it is blocked on; others may only compare it with NULL. */
    struct waiter *_Atomic waiter;
};

struct client *client_retain(struct client *client);
void client_release(struct client *client);

static inline bool client_is_subscriber(const struct client *client)
{
    const struct counter *counts = client->view.subscription_counts;
    return counter_get(&counts[CHANNEL]) || counter_get(&counts[PATTERN]) || counter_get(&counts[SHARD_CHANNEL]);
}

enum client_class client_class(const struct client *client);
enum client_class client_class_named(struct bytes name);

/* Roughly what the connection takes, going by its view. */
int64_t client_memory(const struct client *client);

/* Appends one end of a connection as CLIENT LIST shows it. */
void client_append_address(const struct settings *settings, const struct endpoint *endpoint, struct buffer *text);

/* For code that holds a shard. Takes over the reply that a blocked client waits for, and sends it once the worker has
 * published its changes. */
void client_wake(struct worker *from, struct client *client, struct output *reply);

/* Closes the connection soon, without waiting for its replies to leave. Any thread. */
void client_kill(struct client *client);

/* Answers the command that suspended the client. Any thread. */
void client_resume(struct client *client, struct bytes reply);

/* The rest is for the client's own thread. */

/* Runs no further request, and closes the connection when the replies so far have left. */
void client_close_after_reply(struct client *client);

/* Takes effect with the next request. */
void client_set_reply_mode(struct client *client, enum reply_mode mode);

/* Has the reply sent whatever the mode is. For a SCOPE_CONNECTION command that is not eager. */
void client_insist_on_reply(struct call *call);

/* Where to append a message that is outside the order of requests and replies, or NULL if the connection is closing.
 * The message follows the replies that are under way. */
struct output *client_message_output(struct client *client);

/* For a SCOPE_CONNECTION command whose reply comes from another thread: no further request runs until then. */
void client_suspend(struct client *client);

/* Brings the view up to date. */
void client_show(struct client *client);
