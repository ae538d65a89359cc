/* DUMP and RESTORE: one value at a time, in the format that Redis and Valkey exchange. */
#include "net/log.h"
#include "net/number.h"
#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/node.h"
#include "server/persist/journal.h"
#include "server/rdb/read.h"
#include "server/rdb/write.h"
#include "server/shard/effects.h"
#include "server/shard/gate.h"
#include "server/shard/shard.h"

#define ERR_BAD_FORMAT "ERR Bad data format"

static void cmd_dump(struct call *call)
{
    const struct entry *entry = key_read(call, call->argv[1]);
    struct buffer payload = {0};

    if (!entry) {
        reply_null(call);
        return;
    }
    rdb_write_payload(entry, (enum rdb_dialect)call->settings->rdb_dialect, &payload);
    reply_bulk(call, buffer_bytes(&payload));
    buffer_free(&payload);
}

struct restore_request {
    bool replaces, is_absolute;
    struct rdb_key_facts facts;
};

static bool parse_usage(struct call *call, int index, int64_t most, const char *error, int32_t *usage)
{
    int64_t number;

    if (!arg_i64(call, index, &number)) return false;
    if (number < 0 || number > most) return reply_error(call, error);
    *usage = (int32_t)MIN(number, INT32_MAX);
    return true;
}

static bool parse_options(struct call *call, struct restore_request *request)
{
    struct rdb_key_facts *facts = &request->facts;
    bool is_valid = true;

    for (int i = 4; is_valid && i < call->argc; i++) {
        bool has_next = i + 1 < call->argc;

        if (arg_is(call, i, "replace"))
            request->replaces = true;
        else if (arg_is(call, i, "absttl"))
            request->is_absolute = true;
        else if (arg_is(call, i, "idletime") && has_next && facts->frequency < 0)
            is_valid =
                parse_usage(call, ++i, INT64_MAX, "ERR Invalid IDLETIME value, must be >= 0", &facts->idle_seconds);
        else if (arg_is(call, i, "freq") && has_next && facts->idle_seconds < 0)
            is_valid =
                parse_usage(call, ++i, UINT8_MAX, "ERR Invalid FREQ value, must be >= 0 and <= 255", &facts->frequency);
        else
            is_valid = reply_error(call, ERR_SYNTAX);
    }
    return is_valid;
}

static bool parse_deadline(struct call *call, struct restore_request *request)
{
    enum time_form form = request->is_absolute ? TIME_UNIX_MILLISECONDS : TIME_MILLISECONDS;
    int64_t number;

    if (!arg_i64(call, 2, &number)) return false;
    if (number < 0) return reply_error(call, "ERR Invalid TTL value, must be >= 0");
    return !number || deadline_from(call, number, form, &request->facts.deadline_unix_ms) ||
           reply_error(call, "ERR invalid expire time in 'restore' command");
}

static bool parse_payload(struct call *call, struct rdb_reader *reader, struct rdb_value *value)
{
    uint8_t type = RDB_STRING; /* An empty payload then fails as a string that ends too soon. */
    unsigned version;

    if (!rdb_open_payload(call->argv[3], &reader->input, &version))
        return reply_error(call, "ERR DUMP payload version or checksum are wrong");
    reader->dialect = version == RDB_VERSION_VALKEY ? RDB_FOR_VALKEY : RDB_FOR_REDIS;
    rdb_read_byte(&reader->input, &type);
    if (rdb_read_value(reader, type, value)) return true;

    /* Redis's reply gives no reason. One is added where Redis might have taken the payload. */
    log_line(LOG_VERBOSE, "RESTORE refused a payload: %s", reader->reason);
    if (reader->failure == RDB_UNSUPPORTED) return reply_errorf(call, ERR_BAD_FORMAT ": %s", reader->reason);
    return reply_error(call, ERR_BAD_FORMAT);
}

/* A replica may be older than the server that made the payload. */
static void state_payload(struct call *call)
{
    struct buffer rewritten = {0};
    unsigned version = 0;

    if (call->node->journal->is_tapped && rdb_open_payload(call->argv[3], &(struct bytes){0}, &version) &&
        version > RDB_VERSION_WRITTEN)
        rdb_write_payload(keyspace_find(&call->database->keyspace, call->slot, call->argv[1]),
                          version == RDB_VERSION_VALKEY ? RDB_FOR_VALKEY : RDB_FOR_REDIS, &rewritten);
    effect_word(call, rewritten.size ? buffer_bytes(&rewritten) : call->argv[3]);
    buffer_free(&rewritten);
}

static void state_restore(struct call *call, int64_t deadline_unix_ms)
{
    bool expires = deadline_unix_ms != NO_DEADLINE;

    effect_begin(call, (size_t)call->argc + expires);
    effect_word(call, BYTES("RESTORE"));
    effect_word(call, call->argv[1]);
    effect_word(call, I64_BYTES(expires ? deadline_unix_ms : 0));
    state_payload(call);
    for (int i = 4; i < call->argc; i++) effect_word(call, call->argv[i]);
    if (expires) effect_word(call, BYTES("ABSTTL"));
}

static void restore(struct call *call, struct entry *old, struct rdb_value *value, struct rdb_key_facts facts)
{
    struct bytes key = call->argv[1];

    if (call_is_due(call, facts.deadline_unix_ms)) {
        rdb_value_free(value);
        if (old) key_change_deadline(call, key, old, facts.deadline_unix_ms);
    } else {
        if (old) key_delete(call, old);
        rdb_install(call, key, value, facts);
        state_restore(call, facts.deadline_unix_ms);
        call_changed(call, key, NOTIFY_GENERIC, "restore");
    }
    reply_ok(call);
}

static void cmd_restore(struct call *call)
{
    struct restore_request request = {.facts = RDB_NO_KEY_FACTS};
    struct rdb_reader reader = {.settings = call->settings};
    struct rdb_value value = {0};

    if (!parse_options(call, &request)) return;
    struct entry *old = key_edit(call, call->argv[1]);
    if (old && !request.replaces)
        reply_error(call, "BUSYKEY Target key name already exists.");
    else if (parse_deadline(call, &request) && parse_payload(call, &reader, &value))
        restore(call, old, &value, request.facts);
    rdb_reader_free(&reader);
}

#define RESTORE_SYNTAX "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]"

// clang-format off
static struct command commands[] = {
    {
        .name = "dump", .run = cmd_dump, .arity = 2, .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_KEYSPACE, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "2.6.0", .complexity = "O(N) in the size of the value", .syntax = "key",
                 .summary = "Returns a key's value in the form that RESTORE takes."},
    },
    {
        .name = "restore", .run = cmd_restore, .arity = -4, .keys = KEY_AT(1, KEY_OW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_KEYSPACE | ACL_DANGEROUS,
        .docs = {.since = "2.6.0", .complexity = "O(N) in the size of the value", .syntax = RESTORE_SYNTAX,
                 .summary = "Creates a key from what DUMP gave on slotd, Redis or Valkey."},
    },
    {
        .name = "restore-asking", .run = cmd_restore, .arity = -4, .keys = KEY_AT(1, KEY_OW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_ASKING, .acl = ACL_KEYSPACE | ACL_DANGEROUS,
        .docs = {.since = "3.0.0", .complexity = "O(N) in the size of the value", .syntax = RESTORE_SYNTAX,
                 .summary = "RESTORE as MIGRATE sends it in a cluster."},
    },
};
// clang-format on
COMMAND_FAMILY("generic", commands);
