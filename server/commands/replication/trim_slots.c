/* TRIMSLOTS, with which a Redis 8 primary has its replicas drop the keys of slots that it has given away. */
#include "net/memory.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/node.h"
#include "server/shard/effects.h"
#include "server/shard/execute.h"
#include "server/shard/gate.h"
#include "server/shard/shard.h"

enum { FIRST_RANGE_AT = 3 };

static void delete_key(struct call *call, const struct entry *entry)
{
    struct bytes key = {mem_duplicate(entry_key(entry).data, entry_key(entry).size), entry_key(entry).size};

    EFFECT(call, BYTES("DEL"), key);
    key_delete_emptied(call, key, key_edit(call, key));
    mem_free((void *)key.data);
}

/* Deleting reshapes the table, so the keys are gathered first. */
static void trim_table(struct call *call, const bool *is_trimmed)
{
    const struct table *table = keyspace_table(&call->database->keyspace, call->slot);
    struct table_iterator iterator = {0};
    struct buffer found = {0};

    for (const struct entry *entry; (entry = table_next(table, &iterator));)
        if (is_trimmed[key_slot(entry_key(entry))]) buffer_append(&found, BYTES_OF_OBJECT(entry));
    for (size_t i = 0; i < found.size / sizeof(struct entry *); i++)
        delete_key(call, ((const struct entry **)(void *)found.data)[i]);
    buffer_free(&found);
}

static bool parse_ranges(struct call *call, bool *is_trimmed)
{
    int64_t first, last;

    if (!(call->flags & CALL_REPLAYED)) return reply_error(call, "ERR slotd takes TRIMSLOTS only from its primary");
    if (!arg_is(call, 1, "ranges") || call->argc % 2 == 0) return reply_error(call, ERR_SYNTAX);
    for (int i = FIRST_RANGE_AT; i < call->argc; i += 2) {
        if (!arg_i64_between(call, i, 0, SLOT_COUNT - 1, NULL, &first) ||
            !arg_i64_between(call, i + 1, first, SLOT_COUNT - 1, NULL, &last))
            return false;
        memset(is_trimmed + first, true, (size_t)(last + 1 - first));
    }
    return true;
}

static void cmd_trimslots(struct call *call)
{
    bool is_trimmed[SLOT_COUNT] = {0};

    if (!parse_ranges(call, is_trimmed)) return;
    for (int slot = 0; slot < (call->node->is_clustered ? SLOT_COUNT : 1); slot++) {
        call_move_to_slot(call, slot);
        if (is_trimmed[slot] || !call->node->is_clustered) trim_table(call, is_trimmed);
    }
    reply_ok(call);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "trimslots", .run = cmd_trimslots, .arity = -5, .scope = SCOPE_NODE, .flags = CMD_WRITE,
        .acl = ACL_KEYSPACE | ACL_DANGEROUS,
        .docs = {.since = "8.4.0", .complexity = "O(N) in the number of keys in the slots",
                 .syntax = "RANGES numranges startslot endslot [startslot endslot ...]",
                 .summary = "Deletes the keys of slots that a Redis primary has given away. Clients cannot use it."},
    },
};
// clang-format on
COMMAND_FAMILY("server", commands);
