/* tracking.h: tells clients that cache values when their keys change.
 *
 * Each shard remembers which trackers have read its keys, and forgets a key when it tells them. Trackers in broadcast
 * mode name prefixes instead, which the node keeps. As in Redis, keys are known by name alone, in whichever database.
 *
 * Thread:    a tracker's options are written by its client's thread, under a lock that shards share to read them.
 * Invariant: client->tracker changes only while none of the client's calls is on another thread. */
#pragma once

#include "server/front/client.h"
#include "server/messaging/interests.h"

enum tracking_mode { TRACK_READS, TRACK_OPTIN, TRACK_OPTOUT, TRACK_PREFIXES };

struct tracking_options {
    enum tracking_mode mode;
    bool skips_own_writes;
    struct client *redirect; /* A share, or NULL. */
};

struct tracker {
    struct client *client;
    struct tracking_options options;
    struct interests prefixes;
    bool is_off;
    struct link link;
    unsigned unswept_shards;  /* The client's thread counts them down once the tracker is off. */
    struct interests reads[]; /* Each belongs to its shard. */
};

struct tracking *tracking_create(unsigned worker_count);

/* For the client's thread. */

/* Turns tracking on, or changes its options and adds to its prefixes. */
void tracking_start(struct client *client, struct tracking_options options, const struct bytes *prefixes, size_t count);
/* Does nothing if it is off. The shards forget the client's keys soon after. */
void tracking_stop(struct client *client);
/* Sets CALL_TRACKED among the client's call flags as its mode says, or the other way round after CLIENT CACHING. */
void tracking_choose(struct client *client, bool is_exception);

/* For code that holds a shard. */

/* Follows a call that has CALL_TRACKED. */
void tracking_note_reads(const struct call *call);
void tracking_note_change(const struct call *call, struct bytes key);
/* Tells trackers in broadcast mode of the unit's changes. */
void tracking_end_unit(const struct call *call);
/* Tells every tracker to drop its whole cache. Every shard must be in hand. */
void tracking_invalidate_all(const struct call *call);
/* Starts to invalidate keys if more are tracked than tracking-table-max-keys allows. */
void tracking_enforce_limit(struct worker *worker);

struct tracking_counts {
    int64_t clients, keys, items, prefixes;
};

/* Any thread. */
struct tracking_counts tracking_counts(struct node *node);
