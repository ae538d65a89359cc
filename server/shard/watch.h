/* watch.h: the keys that one client watches, from its first WATCH until EXEC, DISCARD or UNWATCH.
 *
 * Thread: the client's thread creates a watcher; from then on it belongs to the shard of its keys, which frees it. */
#pragma once

#include "server/commands/call.h"

struct keyspace;
struct slot_set;
struct watcher;

struct watcher *watcher_create(void);
void watcher_add(struct watcher *watcher, struct call *call, struct bytes key);
void watcher_free(struct watcher *watcher);

/* Whether no watched key has changed or expired. */
bool watcher_is_intact(const struct watcher *watcher, int64_t now_unix_ms);

void watch_touch(struct database *database, struct bytes key);
void watch_touch_slots(struct database *database, const struct slot_set *slots);

/* Touches those watched keys of `database` that exist in `keyspace`. */
void watch_touch_existing(struct database *database, const struct keyspace *keyspace, int64_t now_unix_ms);
