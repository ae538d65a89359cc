#include "server/admin/slot_usage.h"

#include "net/memory.h"
#include "net/number.h"
#include "server/node.h"

static size_t slots_per_shard(const struct node *node) { return howmany(SLOT_COUNT, node->map.shard_count); }

static size_t size_of_all(const struct node *node)
{
    return node->map.shard_count * slots_per_shard(node) * sizeof *node->slot_usage;
}

/* A shard's slots lie together, so that shards do not write to one cache line. */
struct slot_usage *slot_usage_of(const struct node *node, int slot)
{
    size_t index = shard_map_owner(&node->map, slot) * slots_per_shard(node) + shard_map_position(&node->map, slot);
    return node->slot_usage ? &node->slot_usage[index] : NULL;
}

void slot_usage_keep(struct node *node, bool is_wanted)
{
    if (is_wanted == (node->slot_usage != NULL)) return;
    mem_free(node->slot_usage);
    node->slot_usage = is_wanted ? mem_zalloc(size_of_all(node)) : NULL;
}

void slot_usage_reset(struct node *node)
{
    if (node->slot_usage) memset(node->slot_usage, 0, size_of_all(node));
}

static size_t header_size(size_t number) { return I64_BYTES((int64_t)number).size + strlen("*\r\n"); }

static size_t size_in_resp(const struct call *call)
{
    size_t size = header_size((size_t)call->argc);

    for (int i = 0; i < call->argc; i++) size += header_size(call->argv[i].size) + call->argv[i].size + strlen("\r\n");
    return size;
}

void slot_usage_add(const struct call *call, int64_t ns, size_t reply_bytes)
{
    struct key_range keys = key_spec_range(&call->command->keys, call->argv, call->argc);

    if (!call->node->slot_usage || keys.last < keys.first || call->command->keys.use & KEY_UNROUTED) return;
    /* A node-wide transaction may stand on another slot than its commands' keys. */
    struct slot_usage *usage =
        slot_usage_of(call->node, call->flags & CALL_HOLDS_NODE ? key_slot(call->argv[keys.first]) : call->slot);
    usage->cpu_ns += ns;
    if (call->blocked) return;
    usage->input_bytes += (int64_t)size_in_resp(call);
    usage->output_bytes += call->client ? (int64_t)reply_bytes : 0;
}
