/* pacing.h: has the watchers of a contended slot take turns, by holding back the reply to WATCH. It is no lock: nothing
 * else waits, and EXEC checks the watches all the same. pacing_rule.h decides when it pays.
 *
 * Thread:     whoever holds the shard.
 * Invariants: a slot has a lane only after a conflict, or with `watch-pacing always`;
 *             a lane has a timer exactly while somebody waits in it;
 *             a client that waits is blocked, watches nothing yet, and is woken exactly once. */
#pragma once

#include "net/chain.h"
#include "server/commands/call.h"
#include "server/shard/pacing_rule.h"
#include "server/types/timers.h"

struct watcher;

struct pacing {
    struct lane **lanes;  /* By slot; NULL before the first conflict. */
    struct timers timers; /* In microseconds of the steady clock. */
};

/* A watcher's part in pacing. */
struct turn {
    int slot;         /* Of its first key, without clustering too. */
    int64_t since_us; /* When its watch began, if the slot had a lane by then. */
    struct held_watch *held;
};

void pacing_init(struct pacing *pacing);

/* Runs a client's first WATCH. Returns true if it is held back instead, and the client blocked. */
bool pacing_admit(struct call *call, struct watcher *watcher, bool may_wait);

/* Runs and answers the watcher's WATCH out of turn, if it is still held back. */
void pacing_hurry(const struct call *call, struct watcher *watcher);

/* The watcher is about to be freed. The next one's turn begins with pacing_serve, so that it can follow the writes. */
void pacing_leave(const struct call *call, struct watcher *watcher, enum attempt_outcome outcome);

/* Begins the turns that are due. Call it between units. */
void pacing_serve(const struct call *call);

/* For a shard that a script has made BUSY, and that still answers WATCH. */
void pacing_release_all(const struct call *call);

int64_t pacing_due_unix_ms(const struct pacing *pacing);
