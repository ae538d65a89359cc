#include "server/scripts/scripts.h"

#include "net/memory.h"
#include "server/commands/reply.h"

struct scripts *scripts_create(unsigned shard_count)
{
    struct scripts *scripts = mem_zalloc_isolated(sizeof *scripts + shard_count * sizeof *scripts->interpreters);

    pthread_mutex_init(&scripts->cache.lock, NULL);
    pthread_mutex_init(&scripts->functions.lock, NULL);
    pthread_mutex_init(&scripts->long_runs.lock, NULL);
    pthread_mutex_init(&scripts->checker_lock, NULL);
    return scripts;
}

static bool compiles(const struct call *call, struct bytes body, struct buffer *error)
{
    struct scripts *scripts = call->node->scripts;

    pthread_mutex_lock(&scripts->checker_lock);
    struct engine *engine = interpreter_engine(&scripts->checker, ENGINE_FOR_EVAL, call->settings);
    int routine = engine_compile(engine, body, error);
    if (routine != NO_ROUTINE) engine_forget(engine, routine);
    pthread_mutex_unlock(&scripts->checker_lock);
    return routine != NO_ROUTINE;
}

bool scripts_load(const struct call *call, struct bytes source, struct digest *digest, struct buffer *error)
{
    struct script_cache *cache = &call->node->scripts->cache;
    struct bytes body = shebang_skip(source);
    unsigned flags;
    bool evicted;

    *digest = digest_of(source);
    if (!shebang_parse_script(source, &flags, error)) return false;
    if (cache_reach(cache, digest_bytes(digest)) == REACH_UNKNOWN && !compiles(call, body, error)) return false;
    script_release(cache_add(cache, digest, body, flags, true, &evicted));
    return true;
}

int64_t scripts_engine_memory(const struct node *node, enum engine_kind kind)
{
    int64_t total = 0;

    for (unsigned i = 0; i < node->map.shard_count; i++)
        total += counter_get(&node->scripts->interpreters[i].memory[kind]);
    return total;
}

void scripts_flush(struct node *node, bool at_once)
{
    cache_clear(&node->scripts->cache);
    for (unsigned i = 0; i < node->map.shard_count; i++)
        interpreter_reset(&node->scripts->interpreters[i], ENGINE_FOR_EVAL, at_once);
}

void reply_and_free_error(struct call *call, struct buffer *error)
{
    reply_error_bytes(call, buffer_bytes(error));
    buffer_free(error);
}
