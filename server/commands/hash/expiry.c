/* The commands that name their fields after FIELDS, most of which read or set deadlines; and the removal of fields
 * whose deadline has passed. */
#include "net/memory.h"
#include "server/commands/hash/access.h"
#include "server/commands/hash/field_clause.h"
#include "server/shard/effects.h"
#include "server/types/value.h"
#include "server/worker.h"

/* What HEXPIRE, HPERSIST and HTTL say about one field. */
enum outcome { FIELD_MISSING = -2, FIELD_LASTING = -1, FIELD_SKIPPED = 0, FIELD_RETIMED = 1, FIELD_REMOVED = 2 };

static void expire_fields(struct call *call, struct entry *entry, size_t limit)
{
    struct bytes key = entry_key(entry);
    struct hash *hash = entry_object(entry);
    size_t removed = 0;

    for (; removed < limit && call_is_past(call, hash_next_deadline(hash)); removed++) {
        struct bytes name = hash_next_to_expire(hash);
        EFFECT(call, BYTES("HDEL"), key, name);
        hash_remove(hash, name);
    }
    if (!removed) return;
    counter_add(&call->worker->stats.counts[STAT_EXPIRED_FIELDS], (int64_t)removed);
    call_changed(call, key, NOTIFY_HASH, "hexpired");
    if (hash_count(hash)) return;

    /* The key's name lies in the entry, and has to outlive it. */
    char *name = mem_duplicate(key.data, key.size);
    key_delete_emptied(call, (struct bytes){name, key.size}, entry);
    mem_free(name);
}

static int64_t next_deadline(const void *hash) { return hash_next_deadline(hash); }

const struct value_class hash_class = {
    .name = "hash",
    .encoding = hash_encoding,
    .free = hash_free,
    .allocations = hash_allocations,
    .copy = hash_copy,
    .memory = hash_memory,
    .is_small = hash_is_packed,
    .next_deadline = next_deadline,
    .expire_parts = expire_fields,
};

/* States the command `name` on the key, with its options and then the words of the clause. */
static void state_with_words(struct call *call, const char *name, const struct bytes *options, size_t option_count,
                             const struct field_clause *clause)
{
    if (!effects_wanted(call)) return;

    effect_begin(call, 2 + option_count + clause->word_count);
    effect_word(call, bytes_of(name));
    effect_word(call, call->argv[1]);
    for (size_t i = 0; i < option_count; i++) effect_word(call, options[i]);
    for (size_t i = 0; i < clause->word_count; i++) effect_word(call, clause->words[i]);
}

/* For a deadline that is due already. Whoever replays the log has another clock, so it is told to delete. */
static void remove_due_field(struct call *call, struct entry *entry, struct bytes name)
{
    if (hash_remove(entry_object(entry), name)) EFFECT(call, BYTES("HDEL"), call->argv[1], name);
}

static bool deadline_meets(unsigned condition, int64_t old_unix_ms, int64_t new_unix_ms)
{
    unsigned met = (old_unix_ms == NO_DEADLINE ? IF_NO_DEADLINE : IF_DEADLINE) |
                   (new_unix_ms > old_unix_ms ? IF_LATER : 0) | (new_unix_ms < old_unix_ms ? IF_EARLIER : 0);
    return (condition & met) == condition;
}

/* Gives a field that exists the deadline of the clause, which may be NO_DEADLINE. */
static enum outcome retime_field(struct call *call, struct entry *entry, const struct field_clause *clause,
                                 struct bytes name, int64_t old_unix_ms)
{
    if (old_unix_ms == NO_DEADLINE && clause->deadline_unix_ms == NO_DEADLINE) return FIELD_LASTING;
    if (!deadline_meets(clause->condition, old_unix_ms, clause->deadline_unix_ms)) return FIELD_SKIPPED;
    if (call_is_due(call, clause->deadline_unix_ms)) {
        remove_due_field(call, entry, name);
        return FIELD_REMOVED;
    }
    hash_set_deadline(entry_object(entry), name, clause->deadline_unix_ms);
    return FIELD_RETIMED;
}

/* For a clause that changed at least one field. The effect names all of them, and skips the same ones on replay. */
static void announce_retiming(struct call *call, struct entry *entry, const struct field_clause *clause)
{
    struct bytes count = I64_BYTES((int64_t)clause->word_count);

    if (clause->deadline_unix_ms == NO_DEADLINE) {
        state_with_words(call, "HPERSIST", (struct bytes[]){BYTES("FIELDS"), count}, 2, clause);
        announce_change(call, "hpersist");
    } else if (call_is_due(call, clause->deadline_unix_ms)) {
        announce_removal(call, entry);
    } else {
        struct bytes options[4] = {I64_BYTES(clause->deadline_unix_ms)}, *next = options + 1;

        if (clause->condition) *next++ = clause->condition_word;
        *next++ = BYTES("FIELDS");
        *next++ = count;
        /* Several conditions come only from a Valkey primary, in a command that can be logged as it is. */
        if (__builtin_popcount(clause->condition) <= 1)
            state_with_words(call, "HPEXPIREAT", options, (size_t)(next - options), clause);
        key_schedule_parts(call, entry);
        announce_change(call, "hexpire");
    }
}

static void retime_and_reply_outcomes(struct call *call, struct entry *entry, const struct field_clause *clause)
{
    bool changed = false;

    reply_array(call, clause->word_count);
    for (const struct bytes *name = clause->words; name < clause->words + clause->word_count; name++) {
        enum outcome outcome = FIELD_MISSING;
        struct hash_field field;

        if (hash_get(hash_of(entry), *name, &field))
            outcome = retime_field(call, entry, clause, *name, field.deadline_unix_ms);
        changed |= outcome >= FIELD_RETIMED;
        reply_integer(call, outcome);
    }
    if (changed) announce_retiming(call, entry, clause);
}

static void set_deadlines(struct call *call, enum time_form form)
{
    struct field_clause clause;
    struct entry *entry;

    if (edit_hash(call, &entry) && parse_hexpire(call, form, &clause)) retime_and_reply_outcomes(call, entry, &clause);
}

static void cmd_hexpire(struct call *call) { set_deadlines(call, TIME_SECONDS); }
static void cmd_hpexpire(struct call *call) { set_deadlines(call, TIME_MILLISECONDS); }
static void cmd_hexpireat(struct call *call) { set_deadlines(call, TIME_UNIX_SECONDS); }
static void cmd_hpexpireat(struct call *call) { set_deadlines(call, TIME_UNIX_MILLISECONDS); }

static void cmd_hpersist(struct call *call)
{
    struct field_clause clause;
    struct entry *entry;

    if (!edit_hash(call, &entry) || !parse_plain_clause(call, &clause)) return;
    clause.deadline_unix_ms = NO_DEADLINE;
    retime_and_reply_outcomes(call, entry, &clause);
}

/* Reports each deadline in whole units after `origin_unix_ms`, rounded up. */
static void reply_deadlines(struct call *call, int64_t origin_unix_ms, int64_t unit_ms)
{
    const struct hash *hash = read_hash(call);
    struct field_clause clause;
    struct hash_field field;

    if (!hash || !parse_plain_clause(call, &clause)) return;
    reply_array(call, clause.word_count);
    for (size_t i = 0; i < clause.word_count; i++) {
        if (!get_live(call, hash, clause.words[i], &field))
            reply_integer(call, FIELD_MISSING);
        else if (field.deadline_unix_ms == NO_DEADLINE)
            reply_integer(call, FIELD_LASTING);
        else
            reply_integer(call, (MAX(field.deadline_unix_ms - origin_unix_ms, 0) + unit_ms - 1) / unit_ms);
    }
}

static void cmd_httl(struct call *call) { reply_deadlines(call, call->now_unix_ms, 1000); }
static void cmd_hpttl(struct call *call) { reply_deadlines(call, call->now_unix_ms, 1); }
static void cmd_hexpiretime(struct call *call) { reply_deadlines(call, 0, 1000); }
static void cmd_hpexpiretime(struct call *call) { reply_deadlines(call, 0, 1); }

static void cmd_hgetex(struct call *call)
{
    struct field_clause clause;
    struct entry *entry;
    struct hash_field field;
    bool changed = false;

    if (!edit_hash(call, &entry) || !parse_hgetex(call, &clause)) return;
    reply_array(call, clause.word_count);
    for (size_t i = 0; i < clause.word_count; i++)
        if (reply_value(call, hash_of(entry), clause.words[i], &field) && clause.deadline_unix_ms != KEEP_DEADLINE)
            changed |= retime_field(call, entry, &clause, clause.words[i], field.deadline_unix_ms) >= FIELD_RETIMED;
    if (changed) announce_retiming(call, entry, &clause);
}

static void cmd_hgetdel(struct call *call)
{
    struct field_clause clause;
    struct entry *entry;
    struct hash_field field;
    bool changed = false;

    if (!edit_hash(call, &entry) || !parse_plain_clause(call, &clause)) return;
    reply_array(call, clause.word_count);
    for (size_t i = 0; i < clause.word_count; i++)
        if (reply_value(call, hash_of(entry), clause.words[i], &field))
            changed |= hash_remove(entry_object(entry), clause.words[i]);
    if (!changed) return;
    state_with_words(call, "HDEL", NULL, 0, &clause);
    announce_removal(call, entry);
}

static bool fields_meet_condition(const struct hash *hash, const struct field_clause *clause)
{
    struct hash_field field;

    for (size_t i = 0; clause->condition && i < clause->word_count; i += 2)
        if (hash_get(hash, clause->words[i], &field) != (clause->condition == IF_ALL_EXIST)) return false;
    return true;
}

static void put_fields(struct call *call, struct hash *hash, const struct field_clause *clause)
{
    for (size_t i = 0; i < clause->word_count; i += 2) {
        struct hash_field field = {clause->words[i], clause->words[i + 1], clause->deadline_unix_ms}, old;

        if (field.deadline_unix_ms == KEEP_DEADLINE)
            field.deadline_unix_ms = hash_get(hash, field.name, &old) ? old.deadline_unix_ms : NO_DEADLINE;
        hash_put(hash, field, call->settings);
    }
    announce_change(call, "hset");
}

static void set_with_deadline(struct call *call, struct entry *entry, struct field_clause clause)
{
    struct hash *hash = entry_object(entry);
    struct bytes count = I64_BYTES((int64_t)clause.word_count / 2);

    /* With nothing to keep, HSET says the same, and every replica knows it. */
    if (clause.deadline_unix_ms == KEEP_DEADLINE && hash_next_deadline(hash) == NO_DEADLINE)
        clause.deadline_unix_ms = NO_DEADLINE;

    put_fields(call, hash, &clause);
    if (clause.deadline_unix_ms == NO_DEADLINE) {
        state_with_words(call, "HSET", NULL, 0, &clause);
    } else if (clause.deadline_unix_ms == KEEP_DEADLINE) {
        state_with_words(call, "HSETEX", (struct bytes[]){BYTES("KEEPTTL"), BYTES("FIELDS"), count}, 3, &clause);
    } else if (call_is_due(call, clause.deadline_unix_ms)) {
        for (size_t i = 0; i < clause.word_count; i += 2) remove_due_field(call, entry, clause.words[i]);
        announce_removal(call, entry);
    } else {
        struct bytes options[] = {BYTES("PXAT"), I64_BYTES(clause.deadline_unix_ms), BYTES("FIELDS"), count};

        state_with_words(call, "HSETEX", options, COUNT_OF(options), &clause);
        key_schedule_parts(call, entry);
        announce_change(call, "hexpire");
    }
}

static void cmd_hsetex(struct call *call)
{
    struct field_clause clause;
    struct entry *entry;

    if (!parse_hsetex(call, &clause) || !edit_hash(call, &entry)) return;

    bool allowed = fields_meet_condition(hash_of(entry), &clause);
    if (allowed) set_with_deadline(call, ensure_hash(call, entry), clause);
    reply_integer(call, allowed);
}

#define FIELDS "FIELDS numfields field [field ...]"
#define TIMES "EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds"
#define RETIMING_COST "O(log N) for each field, where N fields have deadlines"

// clang-format off
static struct command commands[] = {
    {
        .name = "hexpire", .run = cmd_hexpire, .arity = -6,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "7.4.0", .complexity = RETIMING_COST, .syntax = "key seconds [NX | XX | GT | LT] " FIELDS,
                 .summary = "Has fields of a hash expire after a number of seconds."},
    },
    {
        .name = "hpexpire", .run = cmd_hpexpire, .arity = -6,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "7.4.0", .complexity = RETIMING_COST,
                 .syntax = "key milliseconds [NX | XX | GT | LT] " FIELDS,
                 .summary = "Has fields of a hash expire after a number of milliseconds."},
    },
    {
        .name = "hexpireat", .run = cmd_hexpireat, .arity = -6,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "7.4.0", .complexity = RETIMING_COST,
                 .syntax = "key unix-time-seconds [NX | XX | GT | LT] " FIELDS,
                 .summary = "Has fields of a hash expire at a Unix time in seconds."},
    },
    {
        .name = "hpexpireat", .run = cmd_hpexpireat, .arity = -6,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "7.4.0", .complexity = RETIMING_COST,
                 .syntax = "key unix-time-milliseconds [NX | XX | GT | LT] " FIELDS,
                 .summary = "Has fields of a hash expire at a Unix time in milliseconds."},
    },
    {
        .name = "hpersist", .run = cmd_hpersist, .arity = -5,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "7.4.0", .complexity = RETIMING_COST, .syntax = "key " FIELDS,
                 .summary = "Drops the deadlines of fields of a hash."},
    },
    {
        .name = "httl", .run = cmd_httl, .arity = -5,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "7.4.0", .complexity = "O(1) for each field", .syntax = "key " FIELDS,
                 .summary = "Tells how many seconds fields of a hash have left."},
    },
    {
        .name = "hpttl", .run = cmd_hpttl, .arity = -5,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "7.4.0", .complexity = "O(1) for each field", .syntax = "key " FIELDS,
                 .summary = "Tells how many milliseconds fields of a hash have left."},
    },
    {
        .name = "hexpiretime", .run = cmd_hexpiretime, .arity = -5,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "7.4.0", .complexity = "O(1) for each field", .syntax = "key " FIELDS,
                 .summary = "Tells when fields of a hash expire, as Unix times in seconds."},
    },
    {
        .name = "hpexpiretime", .run = cmd_hpexpiretime, .arity = -5,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "7.4.0", .complexity = "O(1) for each field", .syntax = "key " FIELDS,
                 .summary = "Tells when fields of a hash expire, as Unix times in milliseconds."},
    },
    {
        .name = "hgetex", .run = cmd_hgetex, .arity = -5,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "8.0.0", .complexity = RETIMING_COST, .syntax = "key [" TIMES " | PERSIST] " FIELDS,
                 .summary = "Reads fields of a hash, and sets or drops their deadlines."},
    },
    {
        .name = "hgetdel", .run = cmd_hgetdel, .arity = -5,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "8.0.0", .complexity = "O(1) for each field", .syntax = "key " FIELDS,
                 .summary = "Reads fields of a hash and removes them."},
    },
    {
        .name = "hsetex", .run = cmd_hsetex, .arity = -6,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HASH,
        .docs = {.since = "8.0.0", .complexity = RETIMING_COST,
                 .syntax = "key [FNX | FXX] [" TIMES " | KEEPTTL] FIELDS numfields field value [field value ...]",
                 .summary = "Sets fields of a hash with a deadline; FNX and FXX require that none or all exist."},
    },
};
// clang-format on
COMMAND_FAMILY("hash", commands);
