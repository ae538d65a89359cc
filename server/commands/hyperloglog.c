/* The HyperLogLog commands. A value is a string, which GET and SET can carry to and from Redis. */
#include "server/types/hyperloglog.h"

#include <math.h>

#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/node.h"
#include "server/shard/gate.h"

#define ERR_NOT_HLL "WRONGTYPE Key is not a valid HyperLogLog string value."
#define ERR_CORRUPT "INVALIDOBJ Corrupted HLL object detected"

static struct bytes hll_of(const struct entry *entry) { return entry ? entry_string(entry) : hll_empty(); }

/* Here and below, a false result has sent the error. */
static bool check_intact(struct call *call, bool is_intact) { return is_intact || reply_error(call, ERR_CORRUPT); }

static bool check_type(struct call *call, const struct entry *entry)
{
    if (entry && entry->type != TYPE_STRING) return reply_error(call, ERR_WRONG_TYPE);
    return hll_is_recognized(hll_of(entry)) || reply_error(call, ERR_NOT_HLL);
}

static bool raise_register(struct call *call, struct hll_draft *draft, struct hll_mark mark, bool *changed)
{
    enum hll_outcome outcome = hll_draft_raise(draft, mark, (size_t)call->settings->hll_sparse_max_bytes);
    *changed |= outcome == HLL_CHANGED;
    return check_intact(call, outcome != HLL_CORRUPT);
}

static void store_changed(struct call *call, struct entry *entry, struct hll_draft *draft)
{
    hll_forget_estimate(draft->data);
    key_put_string(call, call->argv[1], entry, hll_draft_bytes(draft), KEEP_DEADLINE);
}

static bool add_to_sparse(struct call *call, struct entry *entry, bool *changed)
{
    struct hll_draft draft;

    if (!check_intact(call, hll_draft_open(&draft, hll_of(entry)))) return false;
    for (int i = 2; i < call->argc; i++)
        if (!raise_register(call, &draft, hll_mark_of(call->argv[i]), changed)) return false;
    if (*changed) store_changed(call, entry, &draft);
    return true;
}

/* Works in place, and asks for a writable string only once a register changes. */
static void add_to_dense(struct call *call, struct entry *entry, bool *changed)
{
    char *writable = NULL;

    for (int i = 2; i < call->argc; i++) {
        struct hll_mark mark = hll_mark_of(call->argv[i]);
        if (hll_dense_get(entry_string(entry).data, mark.index) >= mark.value) continue;

        if (!writable) writable = key_patch_string(call, call->argv[1], &entry, 0, HLL_DENSE_SIZE);
        hll_dense_set(writable, mark);
        hll_forget_estimate(writable);
        *changed = true;
    }
}

static void cmd_pfadd(struct call *call)
{
    struct entry *entry = key_edit(call, call->argv[1]);
    bool changed = !entry;

    if (!check_type(call, entry)) return;
    if (entry && hll_is_dense(hll_of(entry)))
        add_to_dense(call, entry, &changed);
    else if (!add_to_sparse(call, entry, &changed))
        return;

    if (changed) call_changed(call, call->argv[1], NOTIFY_STRING, "pfadd");
    reply_integer(call, changed);
}

/* Merges every key that the command names. */
static bool merge_keys(struct call *call, struct hll_registers *registers, bool *any_dense)
{
    for (int i = 1; i < call->argc; i++) {
        const struct entry *entry = key_read(call, call->argv[i]);
        if (!check_type(call, entry) || !check_intact(call, hll_merge(registers, hll_of(entry)))) return false;
        *any_dense |= hll_is_dense(hll_of(entry));
    }
    return true;
}

static void count_union(struct call *call)
{
    struct hll_registers registers = {0};
    bool any_dense = false;

    if (merge_keys(call, &registers, &any_dense)) reply_integer(call, hll_registers_estimate(&registers));
}

/* The cached estimate is part of the string, so refreshing it is a change like any other. */
static void count_one(struct call *call, struct bytes key)
{
    const struct entry *entry = key_read(call, key);
    int64_t estimate;

    if (!check_type(call, entry)) return;

    bool is_cached = hll_cached_estimate(hll_of(entry), &estimate);
    if (!is_cached && !check_intact(call, hll_estimate(hll_of(entry), &estimate))) return;
    if (!is_cached && (!call->node->is_passive || call->flags & CALL_REPLAYED)) {
        struct entry *edited = key_edit(call, key);
        hll_cache_estimate(key_patch_string(call, key, &edited, 0, HLL_HEADER_SIZE), estimate);
        call_changed(call, key, NOTIFY_STRING, NULL);
    }
    reply_integer(call, estimate);
}

static void cmd_pfcount(struct call *call)
{
    if (call->argc == 2)
        count_one(call, call->argv[1]);
    else
        count_union(call);
}

static void cmd_pfmerge(struct call *call)
{
    struct hll_registers registers = {0};
    struct hll_draft draft;
    bool any_dense = false;

    if (!merge_keys(call, &registers, &any_dense)) return;

    struct entry *entry = key_edit(call, call->argv[1]);
    if (!check_intact(call, hll_draft_open(&draft, hll_of(entry)))) return;

    if (any_dense)
        hll_draft_set_dense(&draft, &registers);
    else
        hll_draft_raise_all(&draft, &registers, (size_t)call->settings->hll_sparse_max_bytes);
    store_changed(call, entry, &draft);
    call_changed(call, call->argv[1], NOTIFY_STRING, "pfadd");
    reply_ok(call);
}

static void reply_runs(struct call *call, struct bytes string)
{
    struct buffer text = {0};

    for (size_t offset = HLL_HEADER_SIZE; offset < string.size;) {
        struct hll_run run = hll_run_at(string, offset);
        if (text.size) buffer_append_char(&text, ' ');
        if (run.value)
            buffer_printf(&text, "v:%u,%u", run.value, run.length);
        else
            buffer_printf(&text, "%c:%u", run.size == 1 ? 'z' : 'Z', run.length);
        offset += run.size;
    }
    reply_bulk(call, buffer_bytes(&text));
    buffer_free(&text);
}

static bool make_key_dense(struct call *call, struct entry **entry)
{
    struct hll_draft draft;

    if (hll_is_dense(hll_of(*entry))) return true;
    if (!check_intact(call, hll_draft_open(&draft, hll_of(*entry)) && hll_draft_make_dense(&draft))) return false;

    *entry = key_put_string(call, call->argv[2], *entry, hll_draft_bytes(&draft), KEEP_DEADLINE);
    call_changed_quietly(call, call->argv[2], NOTIFY_STRING, NULL);
    return true;
}

static void cmd_pfdebug(struct call *call)
{
    struct entry *entry = key_edit(call, call->argv[2]);

    if (!entry) {
        reply_error(call, "ERR The specified key does not exist");
        return;
    }
    if (!check_type(call, entry)) return;

    bool was_dense = hll_is_dense(hll_of(entry));
    if (arg_is(call, 1, "encoding")) {
        reply_status(call, was_dense ? "dense" : "sparse");
    } else if (arg_is(call, 1, "decode") && was_dense) {
        reply_error(call, "ERR HLL encoding is not sparse");
    } else if (arg_is(call, 1, "decode")) {
        if (check_intact(call, hll_of(entry).size <= HLL_MAX_SIZE)) reply_runs(call, hll_of(entry));
    } else if (arg_is(call, 1, "todense")) {
        if (make_key_dense(call, &entry)) reply_integer(call, !was_dense);
    } else if (arg_is(call, 1, "getreg")) {
        if (!make_key_dense(call, &entry)) return;
        reply_array(call, HLL_REGISTERS);
        for (unsigned i = 0; i < HLL_REGISTERS; i++) reply_integer(call, hll_dense_get(hll_of(entry).data, i));
    } else {
        reply_errorf(call, "ERR Unknown PFDEBUG subcommand '%.*s'", BYTES_IN_FULL(call->argv[1]));
    }
}

/* Feeds the same elements to a string and to plain registers. At each power of ten the two must agree, and the estimate
 * must be within six standard errors. */
static void cmd_pfselftest(struct call *call)
{
    struct hll_registers plain = {0};
    struct hll_draft draft;
    bool changed = false;

    hll_draft_open(&draft, hll_empty());
    for (int64_t count = 1, checkpoint = 1; count <= 1000000; count++) {
        struct hll_mark mark = hll_mark_of(I64_BYTES(count));
        plain.values[mark.index] = MAX(plain.values[mark.index], mark.value);
        if (!raise_register(call, &draft, mark, &changed)) return;
        if (count < checkpoint) continue;

        struct hll_registers stored = {0};
        int64_t estimate;
        if (!hll_merge(&stored, hll_draft_bytes(&draft)) || memcmp(&stored, &plain, sizeof plain) != 0 ||
            !hll_estimate(hll_draft_bytes(&draft), &estimate) ||
            fabs((double)(estimate - count)) > ceil(6 * 1.04 / sqrt(HLL_REGISTERS) * (double)count)) {
            reply_errorf(call, "TESTFAILED Wrong registers or estimate after %lld elements", (long long)count);
            return;
        }
        checkpoint *= 10;
    }
    reply_ok(call);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "pfadd", .run = cmd_pfadd, .arity = -2,
        .keys = KEY_AT(1, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HYPERLOGLOG,
        .docs = {.since = "2.8.9", .complexity = "O(1) per element", .syntax = "key [element [element ...]]",
                 .summary = "Adds elements to a HyperLogLog, and tells whether it changed."},
    },
    {
        .name = "pfcount", .run = cmd_pfcount, .arity = -2,
        .keys = KEYS_FROM(1, KEY_RW | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_HYPERLOGLOG,
        .docs = {.since = "2.8.9", .complexity = "O(K) for K keys", .syntax = "key [key ...]",
                 .summary = "Estimates how many distinct elements the HyperLogLogs have seen between them."},
    },
    {
        .name = "pfmerge", .run = cmd_pfmerge, .arity = -2,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_INSERT),
        .more_keys = KEYS_FROM(2, KEY_RO | KEY_ACCESS),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_HYPERLOGLOG,
        .docs = {.since = "2.8.9", .complexity = "O(K) for K keys", .syntax = "destkey [sourcekey [sourcekey ...]]",
                 .summary = "Adds to one HyperLogLog all that the others have seen."},
    },
    {
        .name = "pfdebug", .run = cmd_pfdebug, .arity = 3,
        .keys = KEY_AT(2, KEY_RW | KEY_ACCESS),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_ADMIN, .acl = ACL_HYPERLOGLOG,
        .docs = {.since = "2.8.9", .complexity = "O(1)", .syntax = "<ENCODING | DECODE | TODENSE | GETREG> key",
                 .summary = "Shows a HyperLogLog's form, runs or registers, or makes it dense."},
    },
    {
        .name = "pfselftest", .run = cmd_pfselftest, .arity = 1,
        .flags = CMD_ADMIN, .acl = ACL_HYPERLOGLOG,
        .docs = {.since = "2.8.9", .complexity = "O(1)", .syntax = "",
                 .summary = "Checks the HyperLogLog encodings and the estimate's error on a million elements."},
    },
};
// clang-format on
COMMAND_FAMILY("hyperloglog", commands);
