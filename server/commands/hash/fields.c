/* The commands that read and write the fields of a hash without naming a deadline. */
#include <math.h>

#include "net/real.h"
#include "server/commands/arguments.h"
#include "server/commands/hash/access.h"
#include "server/commands/sampling.h"
#include "server/commands/scan_reply.h"
#include "server/shard/effects.h"

static struct hash_field lasting_field(struct bytes name, struct bytes value)
{
    return (struct hash_field){name, value, NO_DEADLINE};
}

/* A false result has sent the error. */
static bool put_pairs(struct call *call, int *added)
{
    struct entry *entry;

    if (call->argc % 2) return reply_arity_error(call);
    if (!edit_hash(call, &entry)) return false;

    struct hash *hash = entry_object(ensure_hash(call, entry));
    for (int i = 2; i < call->argc; i += 2)
        *added += hash_put(hash, lasting_field(call->argv[i], call->argv[i + 1]), call->settings);
    announce_change(call, "hset");
    return true;
}

static void put_field(struct call *call, struct entry *entry, struct hash_field field, const char *event)
{
    hash_put(entry_object(ensure_hash(call, entry)), field, call->settings);
    announce_change(call, event);
}

static void cmd_hset(struct call *call)
{
    int added = 0;
    if (put_pairs(call, &added)) reply_integer(call, added);
}

static void cmd_hmset(struct call *call)
{
    int added = 0;
    if (put_pairs(call, &added)) reply_ok(call);
}

static void cmd_hsetnx(struct call *call)
{
    struct entry *entry;
    struct hash_field field;

    if (!edit_hash(call, &entry)) return;

    bool is_new = !hash_get(hash_of(entry), call->argv[2], &field);
    if (is_new) put_field(call, entry, lasting_field(call->argv[2], call->argv[3]), "hset");
    reply_integer(call, is_new);
}

static void cmd_hdel(struct call *call)
{
    struct entry *entry;
    int removed = 0;

    if (!edit_hash(call, &entry)) return;
    for (int i = 2; entry && i < call->argc; i++) removed += hash_remove(entry_object(entry), call->argv[i]);
    if (removed) announce_removal(call, entry);
    reply_integer(call, removed);
}

/* The field that an increment applies to, with its deadline; zero if it is absent. Its name outlives a change. */
static struct hash_field counter_field(const struct call *call, const struct entry *entry)
{
    struct hash_field field = lasting_field(call->argv[2], BYTES("0"));

    hash_get(hash_of(entry), call->argv[2], &field);
    field.name = call->argv[2];
    return field;
}

static void cmd_hincrby(struct call *call)
{
    struct entry *entry;
    int64_t delta, value;

    if (!arg_i64(call, 3, &delta) || !edit_hash(call, &entry)) return;

    struct hash_field field = counter_field(call, entry);
    if (!bytes_to_i64(field.value, &value)) {
        reply_error(call, "ERR hash value is not an integer");
    } else if (__builtin_add_overflow(value, delta, &value)) {
        reply_error(call, ERR_OVERFLOW);
    } else {
        field.value = I64_BYTES(value);
        put_field(call, entry, field, "hincrby");
        reply_integer(call, value);
    }
}

static bool parse_float_increment(struct call *call, long double *delta)
{
    if (!bytes_to_long_double(call->argv[3], delta)) return reply_error(call, ERR_NOT_FLOAT);
    return isfinite(*delta) || reply_error(call, "ERR value is NaN or Infinity");
}

/* The sum is logged, since another machine might round it differently. */
static void store_float(struct call *call, struct entry *entry, struct hash_field field, long double value)
{
    struct bytes key = call->argv[1];
    char text[LONG_DOUBLE_TEXT_MAX];

    field.value = (struct bytes){text, (size_t)(write_long_double(text, value) - text)};
    if (field.deadline_unix_ms == NO_DEADLINE)
        EFFECT(call, BYTES("HSET"), key, field.name, field.value);
    else
        EFFECT(call, BYTES("HSETEX"), key, BYTES("KEEPTTL"), BYTES("FIELDS"), BYTES("1"), field.name, field.value);
    put_field(call, entry, field, "hincrbyfloat");
    reply_bulk(call, field.value);
}

static void cmd_hincrbyfloat(struct call *call)
{
    struct entry *entry;
    long double delta, value;

    if (!parse_float_increment(call, &delta) || !edit_hash(call, &entry)) return;

    struct hash_field field = counter_field(call, entry);
    if (!bytes_to_long_double(field.value, &value))
        reply_error(call, "ERR hash value is not a float");
    else if (!isfinite(value + delta))
        reply_error(call, "ERR increment would produce NaN or Infinity");
    else
        store_float(call, entry, field, value + delta);
}

static void cmd_hget(struct call *call)
{
    const struct hash *hash = read_hash(call);
    struct hash_field field;

    if (hash) reply_value(call, hash, call->argv[2], &field);
}

static void cmd_hmget(struct call *call)
{
    const struct hash *hash = read_hash(call);
    struct hash_field field;

    if (!hash) return;
    reply_array(call, (size_t)call->argc - 2);
    for (int i = 2; i < call->argc; i++) reply_value(call, hash, call->argv[i], &field);
}

static void cmd_hexists(struct call *call)
{
    const struct hash *hash = read_hash(call);
    struct hash_field field;

    if (hash) reply_integer(call, get_live(call, hash, call->argv[2], &field));
}

static void cmd_hstrlen(struct call *call)
{
    const struct hash *hash = read_hash(call);
    struct hash_field field;

    if (hash) reply_integer(call, get_live(call, hash, call->argv[2], &field) ? (int64_t)field.value.size : 0);
}

static void cmd_hlen(struct call *call)
{
    const struct hash *hash = read_hash(call);
    if (hash) reply_integer(call, (int64_t)hash_count(hash));
}

static size_t live_count(const struct call *call, const struct hash *hash)
{
    struct hash_iterator iterator = {.hash = hash};
    size_t count = 0;

    if (LIKELY(!call_is_past(call, hash_next_deadline(hash)))) return hash_count(hash);
    for (struct hash_field field; hash_next(&iterator, &field);) count += field_is_live(call, &field);
    return count;
}

static void reply_all(struct call *call, bool names, bool values)
{
    struct hash_iterator iterator = {.hash = read_hash(call)};
    if (!iterator.hash) return;

    if (names && values)
        reply_map(call, live_count(call, iterator.hash));
    else
        reply_array(call, live_count(call, iterator.hash));
    for (struct hash_field field; hash_next(&iterator, &field);) {
        if (!field_is_live(call, &field)) continue;
        if (names) reply_bulk(call, field.name);
        if (values) reply_bulk(call, field.value);
    }
}

static void cmd_hgetall(struct call *call) { reply_all(call, true, true); }
static void cmd_hkeys(struct call *call) { reply_all(call, true, false); }
static void cmd_hvals(struct call *call) { reply_all(call, false, true); }

static union pick draw_field(const void *hash) { return (union pick){.place = hash_random_place(hash)}; }

static void list_fields(const void *hash, union pick *picks)
{
    struct hash_iterator iterator = {.hash = hash};
    for (struct hash_field field; hash_next(&iterator, &field);) picks++->place = iterator.place;
}

static void reply_picked_field(struct call *call, UNUSED const void *hash, union pick pick, bool with_value)
{
    struct hash_field field = hash_field_at(pick.place);

    reply_bulk(call, field.name);
    if (with_value) reply_bulk(call, field.value);
}

static void cmd_hrandfield(struct call *call)
{
    static const struct sampler sampler = {"withvalues", draw_field, list_fields, reply_picked_field};
    struct sample sample;

    if (!sample_parse(&sample, call, &sampler)) return;

    const struct hash *hash = read_hash(call);
    if (hash) sample_reply(&sample, (struct population){hash, hash_count(hash), records_are_packed(hash->records)});
}

static void scan_field(void *place, void *context)
{
    struct scan *scan = context;
    struct hash_field field = hash_field_at(place);

    if (!field_is_live(scan->call, &field) || !scan_matches(scan, field.name)) return;
    scan_add(scan, field.name);
    if (!scan->no_values) scan_add(scan, field.value);
}

static void cmd_hscan(struct call *call)
{
    struct scan scan;

    if (!scan_parse_cursor(&scan, call, 2)) return;

    const struct hash *hash = read_hash(call);
    if (!hash || (hash_count(hash) && !scan_parse_options(&scan, 3, SCAN_ALLOWS_NOVALUES))) return;
    scan_finish(&scan, hash_scan(hash, scan.cursor, scan.count, scan_field, &scan));
}

// clang-format off
static struct command commands[] = {
    {
        .name = "hset", .run = cmd_hset, .arity = -4,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "2.0.0", .complexity = "O(1) for each field", .syntax = "key field value [field value ...]",
                 .summary = "Sets fields of a hash, dropping their deadlines, and counts those that were new."},
    },
    {
        .name = "hmset", .run = cmd_hmset, .arity = -4,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "2.0.0", .complexity = "O(1) for each field", .syntax = "key field value [field value ...]",
                 .summary = "Sets fields of a hash as HSET does, and replies OK."},
    },
    {
        .name = "hsetnx", .run = cmd_hsetnx, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "2.0.0", .complexity = "O(1)", .syntax = "key field value",
                 .summary = "Sets a field of a hash unless it exists."},
    },
    {
        .name = "hdel", .run = cmd_hdel, .arity = -3,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "2.0.0", .complexity = "O(1) for each field", .syntax = "key field [field ...]",
                 .summary = "Removes fields from a hash, and the key with the last of them."},
    },
    {
        .name = "hincrby", .run = cmd_hincrby, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "2.0.0", .complexity = "O(1)", .syntax = "key field increment",
                 .summary = "Adds to the integer in a field, counting from zero if it is absent."},
    },
    {
        .name = "hincrbyfloat", .run = cmd_hincrbyfloat, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "2.6.0", .complexity = "O(1)", .syntax = "key field increment",
                 .summary = "Adds to the real number in a field, counting from zero if it is absent."},
    },
    {
        .name = "hget", .run = cmd_hget, .arity = 3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "2.0.0", .complexity = "O(1)", .syntax = "key field",
                 .summary = "Reads one field of a hash."},
    },
    {
        .name = "hmget", .run = cmd_hmget, .arity = -3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "2.0.0", .complexity = "O(1) for each field", .syntax = "key field [field ...]",
                 .summary = "Reads several fields of a hash, with null for those that are absent."},
    },
    {
        .name = "hexists", .run = cmd_hexists, .arity = 3,
        .keys = KEY_AT(1, KEY_RO),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "2.0.0", .complexity = "O(1)", .syntax = "key field",
                 .summary = "Tells whether a hash has a field."},
    },
    {
        .name = "hstrlen", .run = cmd_hstrlen, .arity = 3,
        .keys = KEY_AT(1, KEY_RO),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "3.2.0", .complexity = "O(1)", .syntax = "key field",
                 .summary = "Counts the bytes in the value of a field."},
    },
    {
        .name = "hlen", .run = cmd_hlen, .arity = 2,
        .keys = KEY_AT(1, KEY_RO),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "2.0.0", .complexity = "O(1)", .syntax = "key", .summary = "Counts the fields of a hash."},
    },
    {
        .name = "hgetall", .run = cmd_hgetall, .arity = 2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_HASH, .tips = TIP_RANDOM_ORDER,
        .docs = {.since = "2.0.0", .complexity = "O(N) for N fields", .syntax = "key",
                 .summary = "Lists the fields of a hash with their values."},
    },
    {
        .name = "hkeys", .run = cmd_hkeys, .arity = 2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_HASH, .tips = TIP_RANDOM_ORDER,
        .docs = {.since = "2.0.0", .complexity = "O(N) for N fields", .syntax = "key",
                 .summary = "Lists the names of the fields of a hash."},
    },
    {
        .name = "hvals", .run = cmd_hvals, .arity = 2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_HASH, .tips = TIP_RANDOM_ORDER,
        .docs = {.since = "2.0.0", .complexity = "O(N) for N fields", .syntax = "key",
                 .summary = "Lists the values of the fields of a hash."},
    },
    {
        .name = "hrandfield", .run = cmd_hrandfield, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_HASH, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "6.2.0", .complexity = "O(1) for each field returned", .syntax = "key [count [WITHVALUES]]",
                 .summary = "Returns random fields of a hash; a negative count allows repeats."},
    },
    {
        .name = "hscan", .run = cmd_hscan, .arity = -3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_HASH, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "2.8.0", .complexity = "O(1) for each field visited",
                 .syntax = "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
                 .summary = "Walks the fields of a hash, a few with each call."},
    },
};
// clang-format on
COMMAND_FAMILY("hash", commands);
