/* watch.h: the keys that one client watches, from its first WATCH until EXEC, DISCARD or UNWATCH.
 *
 * Thread: the client's thread creates a watcher; from then on it belongs to the shard of its keys, which frees it. */
#pragma once

#include "server/commands/call.h"

struct keyspace;
struct slot_set;
struct turn;
struct txlog_key;
struct watcher;

struct watcher *watcher_create(struct bytes first_key, int slot);
/* The client's thread may go on reading this until it sends the watcher to be freed. */
const struct txlog_key *watcher_first_key(const struct watcher *watcher);

/* For the client's thread, once the shard has answered all its WATCH commands. Frees the watcher if the shard turned
 * every one of them away, and returns whether it did. */
bool watcher_free_if_unused(struct watcher *watcher);

struct turn *watcher_turn(struct watcher *watcher);

/* Watches the call's keys from now on, and replies. */
void watcher_run_watch(struct watcher *watcher, struct call *call);
void watcher_abandon(struct watcher *watcher, const struct call *call);

/* Frees the watcher, and returns whether no watched key has changed or expired. If one has, records how. */
bool watcher_settle(struct watcher *watcher, const struct call *exec);

/* Blames the call's command, or expiry if it has none. */
void watch_touch(const struct call *call, struct bytes key);
void watch_touch_evicted(const struct call *call, struct bytes key);
void watch_touch_slots(const struct call *call, const struct slot_set *slots);
/* Touches those watched keys of the slots that do not exist. */
void watch_touch_absent(const struct call *call, const struct slot_set *slots);

/* Touches those watched keys of `database` that exist in `keyspace`. */
void watch_touch_existing(const struct call *call, struct database *database, const struct keyspace *keyspace);
