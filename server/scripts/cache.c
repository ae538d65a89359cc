#include "server/scripts/cache.h"

#include "net/memory.h"

static struct bytes key_of(const void *script) { return digest_bytes(&((const struct script *)script)->digest); }

static struct script *find(const struct script_cache *cache, const struct digest *digest)
{
    return table_find(&cache->scripts, table_hash(digest_bytes(digest)), digest_bytes(digest), key_of);
}

void script_release(struct script *script)
{
    if (--script->owners == 0) mem_free(script);
}

static void enlist(struct script_cache *cache, struct script *script)
{
    chain_append(script->is_loaded ? &cache->loaded : &cache->evaled, &script->link);
    cache->evaled_count += !script->is_loaded;
}

static void delist(struct script_cache *cache, struct script *script)
{
    chain_remove(script->is_loaded ? &cache->loaded : &cache->evaled, &script->link);
    cache->evaled_count -= !script->is_loaded;
}

static void drop(struct script_cache *cache, struct script *script)
{
    uint64_t hash = table_hash(key_of(script));

    delist(cache, script);
    table_remove(&cache->scripts, hash, script);
    hints_forget(&cache->hints, hash);
    counter_add(&cache->count, -1);
    counter_add(&cache->memory, -(int64_t)mem_size(script));
    script->is_dropped = true;
    script_release(script);
}

static struct script *least_recently_used(const struct script_cache *cache)
{
    struct script *oldest = CONTAINER_OF(cache->evaled.first, struct script, link);

    CHAIN_FOR_EACH(link, &cache->evaled) {
        struct script *script = CONTAINER_OF(link, struct script, link);
        if (script->added >= counter_get(&oldest->last_used)) break; /* The rest are newer still. */
        if (counter_get(&script->last_used) < counter_get(&oldest->last_used)) oldest = script;
    }
    return oldest;
}

static struct script *insert(struct script_cache *cache, const struct digest *digest, struct bytes body, unsigned flags)
{
    struct script *script = mem_alloc(sizeof *script + body.size);

    *script = (struct script){.digest = *digest, .flags = flags, .owners = 1, .body_size = body.size};
    bytes_copy(script->body, body);
    enlist(cache, script);
    table_insert(&cache->scripts, table_hash(key_of(script)), script, key_of);
    counter_add(&cache->count, 1);
    counter_add(&cache->memory, (int64_t)mem_size(script));
    counter_add(&cache->clock, 1);
    script->added = counter_get(&cache->clock);
    return script;
}

struct script *cache_add(struct script_cache *cache, const struct digest *digest, struct bytes body, unsigned flags,
                         bool is_loaded, bool *evicted)
{
    pthread_mutex_lock(&cache->lock);
    struct script *script = find(cache, digest);
    *evicted = !script && !is_loaded && cache->evaled_count == EVALED_SCRIPTS_MAX;
    if (*evicted) drop(cache, least_recently_used(cache));
    if (!script) script = insert(cache, digest, body, flags);
    if (is_loaded) {
        delist(cache, script);
        script->is_loaded = true;
        enlist(cache, script);
    }
    cache_touch(cache, script);
    script->owners++;
    pthread_mutex_unlock(&cache->lock);
    return script;
}

struct script *cache_find(struct script_cache *cache, const struct digest *digest)
{
    pthread_mutex_lock(&cache->lock);
    struct script *script = find(cache, digest);
    if (script) script->owners++;
    pthread_mutex_unlock(&cache->lock);
    return script;
}

enum reach cache_reach(struct script_cache *cache, struct bytes text)
{
    enum reach reach = hints_find(&cache->hints, table_hash(text));
    struct digest digest;

    if (LIKELY(reach != REACH_UNKNOWN) || !digest_parse(text, &digest)) return reach;
    pthread_mutex_lock(&cache->lock);
    const struct script *script = find(cache, &digest);
    if (script) reach = hints_put(&cache->hints, table_hash(key_of(script)), reach_of(script->flags));
    pthread_mutex_unlock(&cache->lock);
    return reach;
}

void cache_clear(struct script_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    CHAIN_FOR_EACH(link, &cache->loaded) drop(cache, CONTAINER_OF(link, struct script, link));
    CHAIN_FOR_EACH(link, &cache->evaled) drop(cache, CONTAINER_OF(link, struct script, link));
    pthread_mutex_unlock(&cache->lock);
}
