/* cache.h: the source of every script that the node knows, by digest.
 *
 * Scripts from SCRIPT LOAD stay until SCRIPT FLUSH. Of those that only EVAL brought, the most recently used stay.
 *
 * Thread:    any. Running a script that a shard has compiled before takes no lock.
 * Invariant: every script in the cache has compiled. */
#pragma once

#include <pthread.h>

#include "net/chain.h"
#include "net/counter.h"
#include "scripting/digest.h"
#include "server/scripts/hints.h"
#include "server/types/table.h"

enum { EVALED_SCRIPTS_MAX = 500 };

struct script {
    struct digest digest;
    unsigned flags;
    atomic_bool is_dropped; /* From the cache. Its owners should let go of it. */
    int64_t added;          /* By the cache's clock. */
    struct counter last_used;
    _Atomic size_t owners;
    bool is_loaded;
    struct link link;
    size_t body_size;
    char body[];
};

struct script_cache {
    pthread_mutex_t lock;
    struct table scripts;
    struct chain loaded, evaled;
    size_t evaled_count;
    struct counter count, memory;
    struct counter clock; /* Only a new script moves it, so that using an old one rarely writes a shared line. */
    struct hints hints;
};

/* These two return a share of the script, for script_release. The first returns NULL if there is none. */
struct script *cache_find(struct script_cache *cache, const struct digest *digest);
/* Sets `*evicted` if another script had to go. */
struct script *cache_add(struct script_cache *cache, const struct digest *digest, struct bytes body, unsigned flags,
                         bool is_loaded, bool *evicted);

void script_release(struct script *script);

/* `text` is a digest as a client wrote it. */
enum reach cache_reach(struct script_cache *cache, struct bytes text);
void cache_clear(struct script_cache *cache);

static inline void cache_touch(const struct script_cache *cache, struct script *script)
{
    int64_t now = counter_get(&cache->clock);

    if (counter_get(&script->last_used) != now) counter_set(&script->last_used, now);
}
