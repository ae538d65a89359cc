/* DEBUG: a few probes for tests and for comparing nodes. Each holds up the whole node while it runs. */
#include <time.h>

#include "server/access/login.h"
#include "server/admin/fingerprint.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/node.h"
#include "server/rdb/write.h"
#include "server/shard/execute.h"
#include "server/shard/gate.h"
#include "server/shard/shard.h"
#include "server/shard/usage.h"
#include "server/types/value.h"

static const struct entry *peek_anywhere(struct call *call, struct bytes key)
{
    call_move_to_slot(call, key_slot(key));
    return key_peek(call, key);
}

static void debug_sleep(struct call *call)
{
    double seconds;

    if (!arg_double(call, 2, &seconds)) return;
    int64_t us = (int64_t)(MIN(MAX(seconds, 0), INT32_MAX) * 1e6);
    for (struct timespec left = {us / 1000000, us % 1000000 * 1000}; nanosleep(&left, &left);) continue;
    reply_ok(call);
}

static void debug_object(struct call *call)
{
    enum { PAYLOAD_FRAME_SIZE = 11 }; /* The type, the version and the checksum. */
    const struct entry *entry = peek_anywhere(call, call->argv[2]);
    struct buffer payload = {0}, text = {0};

    if (!entry) {
        reply_error(call, ERR_NO_SUCH_KEY);
        return;
    }
    rdb_write_payload(entry, (enum rdb_dialect)call->settings->rdb_dialect, &payload);
    buffer_printf(&text, "Value at:0x0 refcount:1 encoding:%s serializedlength:%zu lru:%d lru_seconds_idle:%ld",
                  value_encoding(entry), payload.size - PAYLOAD_FRAME_SIZE, (int)entry->usage,
                  usage_counts_frequency(call->settings) ? 0 : usage_idle_seconds(call, entry));
    resp_write_status(&call->reply, buffer_bytes(&text));
    buffer_free(&payload);
    buffer_free(&text);
}

static void reply_fingerprint(struct call *call, struct data_fingerprint fingerprint)
{
    char digits[2 * FINGERPRINT_SIZE];

    bytes_to_hex(digits, (struct bytes){(const char *)fingerprint.bytes, FINGERPRINT_SIZE});
    resp_write_status(&call->reply, (struct bytes){digits, sizeof digits});
}

static void debug_digest_value(struct call *call)
{
    reply_array(call, (size_t)call->argc - 2);
    for (int i = 2; i < call->argc; i++) {
        const struct entry *entry = peek_anywhere(call, call->argv[i]);
        reply_fingerprint(call, entry ? fingerprint_of_value(entry) : (struct data_fingerprint){0});
    }
}

static void add_keyspace(const struct call *call, const struct keyspace *keyspace, int database_index,
                         struct data_fingerprint *all)
{
    for (size_t i = 0; counter_get(&keyspace->key_count) && i < keyspace->table_count; i++) {
        struct table_iterator iterator = {0};
        for (const struct entry *entry; (entry = table_next(&keyspace->tables[i], &iterator));)
            if (entry_deadline(entry) >= call->now_unix_ms) fingerprint_add_key(all, database_index, entry);
    }
}

static void debug_digest(struct call *call)
{
    const struct node *node = call->node;
    struct data_fingerprint all = {0};

    for (unsigned shard = 0; shard < node->map.shard_count; shard++)
        for (int i = 0; i < node->database_count; i++)
            add_keyspace(call, &node->shards[shard]->databases[i].keyspace, i, &all);
    reply_fingerprint(call, all);
}

static void debug_help(struct call *call);

/* They are not rows of their own, since an ACL rule such as +debug|segfault must be valid for any word. */
static const struct probe {
    const char *name;
    void (*run)(struct call *call);
    int argc; /* 0 for any. */
    const char *syntax, *summary;
} probes[] = {
    {"digest", debug_digest, 2, "DIGEST", "    Returns a fingerprint of all keys and values."},
    {"digest-value", debug_digest_value, 0, "DIGEST-VALUE [key ...]", "    Returns a fingerprint of each key's value."},
    {"object", debug_object, 3, "OBJECT key", "    Tells how a key is stored."},
    {"sleep", debug_sleep, 3, "SLEEP seconds", "    Stops every shard for a time."},
    {"help", debug_help, 2, "HELP", "    Describes the subcommands."},
};

static void debug_help(struct call *call)
{
    reply_array(call, 1 + 2 * COUNT_OF(probes));
    reply_status(call, "DEBUG <subcommand> [<arg> [value] [opt] ...]. Subcommands are:");
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        reply_status(call, probes[i].syntax);
        reply_status(call, probes[i].summary);
    }
}

static void cmd_debug(struct call *call)
{
    if (!login_passes(call->client, (enum opening)call->settings->enable_debug_command)) {
        reply_error(call, "ERR DEBUG command not allowed. If the enable-debug-command option is set to \"local\", you "
                          "can run it from a local connection, otherwise you need to set this option in the "
                          "configuration file, and then restart the server.");
        return;
    }
    for (const struct probe *probe = probes; probe < probes + COUNT_OF(probes); probe++) {
        if (!arg_is(call, 1, probe->name) || (probe->argc && probe->argc != call->argc)) continue;
        probe->run(call);
        return;
    }
    reply_subcommand_syntax_error(call);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "debug", .run = cmd_debug, .arity = -2, .scope = SCOPE_NODE,
        .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE,
        .docs = {.since = "1.0.0", .complexity = "That of the subcommand", .syntax = "subcommand [arg [arg ...]]",
                 .summary = "DIGEST, DIGEST-VALUE, OBJECT or SLEEP, if enable-debug-command allows it."},
    },
};
// clang-format on
COMMAND_FAMILY("server", commands);
