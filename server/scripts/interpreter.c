#include "server/scripts/interpreter.h"

#include "net/memory.h"
#include "server/commands/reply.h"
#include "server/scripts/scripts.h"
#include "server/shard/janitor.h"
#include "server/worker.h"

enum { SWEEP_SLACK = 64 };

struct engine *interpreter_engine(struct interpreter *interpreter, enum engine_kind kind,
                                  const struct settings *settings)
{
    if (UNLIKELY(!interpreter->engines[kind])) interpreter->engines[kind] = engine_create(kind);
    engine_limit_memory(interpreter->engines[kind], (size_t)settings->script_memory_limit);
    return interpreter->engines[kind];
}

void interpreter_measure(struct interpreter *interpreter, enum engine_kind kind)
{
    struct engine *engine = interpreter->engines[kind];

    counter_set(&interpreter->memory[kind], engine ? (int64_t)engine_memory(engine) : 0);
}

static struct bytes key_of(const void *compiled)
{
    return digest_bytes(&((const struct compiled *)compiled)->script->digest);
}

static void forget(struct interpreter *interpreter, struct compiled *compiled)
{
    table_remove(&interpreter->compiled, table_hash(key_of(compiled)), compiled);
    chain_remove(&interpreter->compiled_in_order, &compiled->link);
    engine_forget(interpreter->engines[ENGINE_FOR_EVAL], compiled->routine);
    script_release(compiled->script);
    mem_free(compiled);
}

static void destroy_engine(void *engine) { engine_destroy(engine); }

void interpreter_reset(struct interpreter *interpreter, enum engine_kind kind, bool at_once)
{
    struct engine *engine = interpreter->engines[kind];

    if (!engine) return;
    if (kind == ENGINE_FOR_EVAL)
        CHAIN_FOR_EACH(link, &interpreter->compiled_in_order)
            forget(interpreter, CONTAINER_OF(link, struct compiled, link));
    at_once ? engine_destroy(engine) : janitor_dispose(destroy_engine, engine, 0);
    interpreter->engines[kind] = NULL;
    interpreter_measure(interpreter, kind);
}

/* The cache does not tell shards what it evicts. They look whenever they have gathered half as much again. */
static void sweep(struct interpreter *interpreter)
{
    if (table_count(&interpreter->compiled) < interpreter->sweep_at_count) return;
    CHAIN_FOR_EACH(link, &interpreter->compiled_in_order) {
        struct compiled *compiled = CONTAINER_OF(link, struct compiled, link);
        if (compiled->script->is_dropped) forget(interpreter, compiled);
    }
    interpreter->sweep_at_count = table_count(&interpreter->compiled) * 3 / 2 + SWEEP_SLACK;
}

static inline const struct compiled *find(struct call *call, struct bytes digest)
{
    struct interpreter *interpreter = call_interpreter(call);
    struct compiled *compiled = table_find(&interpreter->compiled, table_hash(digest), digest, key_of);

    if (UNLIKELY(!compiled)) return NULL;
    if (UNLIKELY(compiled->script->is_dropped)) {
        forget(interpreter, compiled);
        return NULL;
    }
    cache_touch(&call->node->scripts->cache, compiled->script);
    return compiled;
}

static int compile(struct call *call, struct bytes body, struct buffer *error)
{
    struct interpreter *interpreter = call_interpreter(call);

    sweep(interpreter);
    return engine_compile(interpreter_engine(interpreter, ENGINE_FOR_EVAL, call->settings), body, error);
}

/* Takes over the share of the script. */
static const struct compiled *keep(struct interpreter *interpreter, struct script *script, int routine)
{
    struct compiled *compiled = mem_alloc(sizeof *compiled);

    *compiled = (struct compiled){.script = script, .routine = routine};
    table_insert(&interpreter->compiled, table_hash(key_of(compiled)), compiled, key_of);
    chain_append(&interpreter->compiled_in_order, &compiled->link);
    return compiled;
}

const struct compiled *interpreter_prepare_digest(struct call *call, struct bytes text)
{
    const struct compiled *compiled = find(call, text);
    struct script *script = NULL;
    struct digest digest;

    if (LIKELY(compiled)) return compiled;
    if (digest_parse(text, &digest)) {
        if ((compiled = find(call, digest_bytes(&digest)))) return compiled;
        script = cache_find(&call->node->scripts->cache, &digest);
    }
    if (!script) {
        reply_error(call, ERR_NO_SCRIPT);
        return NULL;
    }
    cache_touch(&call->node->scripts->cache, script);

    struct buffer error = {0};
    int routine = compile(call, (struct bytes){script->body, script->body_size}, &error);
    if (routine != NO_ROUTINE) return keep(call_interpreter(call), script, routine);
    script_release(script);
    reply_and_free_error(call, &error);
    return NULL;
}

const struct compiled *interpreter_prepare_source(struct call *call, struct bytes source)
{
    struct digest digest = digest_of(source);
    const struct compiled *compiled = find(call, digest_bytes(&digest));

    if (LIKELY(compiled)) return compiled;

    struct bytes body = shebang_skip(source);
    struct buffer error = {0};
    unsigned flags;
    int routine = shebang_parse_script(source, &flags, &error) ? compile(call, body, &error) : NO_ROUTINE;
    if (routine == NO_ROUTINE) {
        reply_and_free_error(call, &error);
        return NULL;
    }

    bool evicted;
    struct script *script = cache_add(&call->node->scripts->cache, &digest, body, flags, false, &evicted);
    counter_add(&call->worker->stats.counts[STAT_EVICTED_SCRIPTS], evicted);
    return keep(call_interpreter(call), script, routine);
}
