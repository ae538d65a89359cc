/* MEMORY: what a key takes, and what the node does. */
#include "server/admin/footprint.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/node.h"
#include "server/scripts/scripts.h"
#include "server/shard/gate.h"
#include "server/shard/shard.h"

static bool parse_samples(struct call *call, int64_t *samples)
{
    for (int i = 3; i < call->argc; i += 2) {
        if (!arg_is(call, i, "samples") || i + 1 == call->argc) return reply_error(call, ERR_SYNTAX);
        if (!arg_i64(call, i + 1, samples)) return false;
        if (*samples < 0) return reply_error(call, ERR_SYNTAX);
    }
    return true;
}

static void cmd_memory_usage(struct call *call)
{
    enum { TABLE_BYTES_PER_KEY = 10 };
    int64_t samples = 5;

    if (!parse_samples(call, &samples)) return;
    const struct entry *entry = key_peek(call, call->argv[2]);
    if (entry)
        reply_integer(call, (int64_t)(entry_memory(entry, (size_t)samples) + TABLE_BYTES_PER_KEY +
                                      (entry->has_timer ? sizeof(struct timer) : 0)));
    else
        reply_null(call);
}

static int64_t all_keys(const struct node *node)
{
    int64_t count = 0;

    for (unsigned i = 0; i < node->map.shard_count; i++)
        for (int j = 0; j < node->database_count; j++)
            count += counter_get(&node->shards[i]->databases[j].keyspace.key_count);
    return count;
}

static void cmd_memory_stats(struct call *call)
{
    const struct node *node = call->node;
    struct footprint now = footprint_measure();
    int64_t key_count = all_keys(node), grown = MAX(now.used - node->startup_memory, 0);
    const struct {
        const char *name;
        int64_t value;
    } counts[] = {
        {"peak.allocated", now.peak},
        {"total.allocated", now.used},
        {"startup.allocated", node->startup_memory},
        {"lua.caches", counter_get(&node->scripts->cache.memory)},
        {"script.VMs",
         scripts_engine_memory(node, ENGINE_FOR_EVAL) + scripts_engine_memory(node, ENGINE_FOR_FUNCTIONS)},
        {"keys.count", key_count},
        {"keys.bytes-per-key", key_count ? grown / key_count : 0},
        {"allocator.allocated", now.allocator_allocated},
        {"allocator.active", now.allocator_active},
        {"allocator.resident", now.allocator_resident},
        {"fragmentation.bytes", now.resident - now.used},
    };

    reply_map(call, COUNT_OF(counts) + 2);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        reply_integer_field(call, counts[i].name, counts[i].value);
    }
    reply_text(call, "peak.percentage");
    reply_double(call, 100 * footprint_ratio(now.used, now.peak));
    reply_text(call, "fragmentation");
    reply_double(call, footprint_ratio(now.resident, now.used));
}

static void reply_report(struct call *call, struct buffer *text)
{
    reply_verbatim(call, buffer_bytes(text));
    buffer_free(text);
}

static void cmd_memory_doctor(struct call *call)
{
    enum { MB = 1 << 20, NOTABLE_BYTES = 32 * MB };
    struct footprint now = footprint_measure();
    int64_t limit = call->settings->maxmemory, notable = MAX(now.used / 2, NOTABLE_BYTES);
    struct buffer text = {0};

    if (limit && now.used > limit / 10 * 9 && call->settings->maxmemory_policy == EVICT_NOTHING)
        buffer_printf(&text, "%ld of %ld MB are in use. At maxmemory, the policy noeviction refuses writes.\n",
                      now.used / MB, limit / MB);
    if (now.peak - now.used > notable)
        buffer_printf(&text, "Use has fallen from a peak of %ld MB to %ld MB. Size the machine for the peak.\n",
                      now.peak / MB, now.used / MB);
    if (now.resident - now.used > notable)
        buffer_printf(&text, "%ld MB are resident for %ld MB in use. MEMORY PURGE gives unused pages back.\n",
                      now.resident / MB, now.used / MB);
    if (!text.size) buffer_printf(&text, "No memory problem was found.\n");
    reply_report(call, &text);
}

static void cmd_memory_malloc_stats(struct call *call)
{
    struct buffer text = {0};

    footprint_describe_allocator(&text);
    reply_report(call, &text);
}

static void cmd_memory_purge(struct call *call)
{
    footprint_purge();
    reply_ok(call);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "memory", .arity = -2,
        .docs = {.since = "4.0.0", .summary = "Reports on memory."},
    },
    {
        .name = "memory|usage", .run = cmd_memory_usage, .arity = -3, .keys = KEY_AT(2, KEY_RO), .flags = CMD_READONLY,
        .docs = {.since = "4.0.0", .complexity = "O(N) in the number of samples", .syntax = "key [SAMPLES count]",
                 .summary = "Estimates the bytes of a key and its value, from 5 elements by default or from all with 0."},
    },
    {
        .name = "memory|stats", .run = cmd_memory_stats, .arity = 2, .scope = SCOPE_ANYWHERE,
        .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_SHARDS | TIP_JOIN_SPECIALLY,
        .docs = {.since = "4.0.0", .complexity = "O(1)", .summary = "Returns the node's memory figures."},
    },
    {
        .name = "memory|doctor", .run = cmd_memory_doctor, .arity = 2, .scope = SCOPE_ANYWHERE,
        .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_SHARDS | TIP_JOIN_SPECIALLY,
        .docs = {.since = "4.0.0", .complexity = "O(1)", .summary = "Names memory problems, in words."},
    },
    {
        .name = "memory|malloc-stats", .run = cmd_memory_malloc_stats, .arity = 2, .scope = SCOPE_ANYWHERE,
        .tips = TIP_RANDOM_OUTPUT | TIP_ASK_ALL_SHARDS | TIP_JOIN_SPECIALLY,
        .docs = {.since = "4.0.0", .complexity = "O(1)", .summary = "Returns the allocator's own report."},
    },
    {
        .name = "memory|purge", .run = cmd_memory_purge, .arity = 2, .scope = SCOPE_ANYWHERE,
        .tips = TIP_ASK_ALL_SHARDS | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "4.0.0", .complexity = "O(1)",
                 .summary = "Has the allocator give unused pages back to the system, in the background."},
    },
    HELP_ROW("memory", "4.0.0", 0),
};
// clang-format on
COMMAND_FAMILY("server", commands);
