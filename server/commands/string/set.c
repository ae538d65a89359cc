/* The commands that replace a whole string, perhaps on a condition and with a deadline. */
#include <stdio.h>

#ifdef __x86_64__
#include <xxh_x86dispatch.h> /* Uses the widest vectors that the processor has. */
#else
#include <xxhash.h>
#endif

#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/shard/effects.h"
#include "server/shard/gate.h"

enum { DIGEST_SIZE = 16 };

enum condition { ALWAYS, IF_ABSENT, IF_PRESENT, IF_EQUAL, IF_UNEQUAL, IF_DIGEST_EQUAL, IF_DIGEST_UNEQUAL };

enum allowed_options {
    ALLOWS_NX_XX = 1,
    ALLOWS_COMPARISON = 2,
    ALLOWS_GET = 4,
    ALLOWS_KEEPTTL = 8,
    ALLOWS_PERSIST = 16
};

struct options {
    enum condition condition;
    struct bytes comparand;
    bool wants_old_value, keeps_deadline, persists;
    enum time_form time_form;
    int time_index;
    int64_t deadline_unix_ms;
};

static enum condition condition_named(struct bytes word)
{
    static const char *const names[] = {
        [IF_ABSENT] = "nx",    [IF_PRESENT] = "xx",         [IF_EQUAL] = "ifeq",
        [IF_UNEQUAL] = "ifne", [IF_DIGEST_EQUAL] = "ifdeq", [IF_DIGEST_UNEQUAL] = "ifdne"};

    for (enum condition condition = IF_ABSENT; condition < COUNT_OF(names); condition++)
        if (bytes_is(word, names[condition])) return condition;
    return ALWAYS;
}

/* Reads the option at `*index` and its value. An option may be repeated, but not contradicted. */
static bool parse_option(const struct call *call, int *index, unsigned allowed, struct options *options)
{
    struct bytes word = call->argv[*index];
    enum time_form form = time_form_named(word);
    bool has_value = *index + 1 < call->argc;

    if (form) {
        if (!has_value || options->keeps_deadline || options->persists ||
            (options->time_form && options->time_form != form))
            return false;
        options->time_form = form;
        options->time_index = ++*index;
        return true;
    }
    enum condition condition = condition_named(word);
    if (condition) {
        bool compares = condition >= IF_EQUAL;
        if (!(allowed & (compares ? ALLOWS_COMPARISON : ALLOWS_NX_XX)) || (compares && !has_value)) return false;
        if (options->condition && options->condition != condition) return false;
        options->condition = condition;
        if (compares) options->comparand = call->argv[++*index];
        return true;
    }
    if (allowed & ALLOWS_GET && bytes_is(word, "get")) return options->wants_old_value = true;
    if (allowed & ALLOWS_KEEPTTL && bytes_is(word, "keepttl")) return options->keeps_deadline = !options->time_form;
    if (allowed & ALLOWS_PERSIST && bytes_is(word, "persist")) return options->persists = !options->time_form;
    return false;
}

static bool parse_options(struct call *call, int first, unsigned allowed, struct options *options)
{
    *options = (struct options){0};
    for (int i = first; i < call->argc; i++)
        if (!parse_option(call, &i, allowed, options)) return reply_error(call, ERR_SYNTAX);
    return true;
}

static bool parse_deadline(struct call *call, struct options *options)
{
    options->deadline_unix_ms = options->keeps_deadline ? KEEP_DEADLINE : NO_DEADLINE;
    return !options->time_form ||
           arg_deadline(call, options->time_index, options->time_form, &options->deadline_unix_ms);
}

static void write_digest(const struct entry *entry, char digest[static DIGEST_SIZE + 1])
{
    struct bytes value = entry_string(entry);
    snprintf(digest, DIGEST_SIZE + 1, "%016lx", (uint64_t)XXH3_64bits(value.data, value.size));
}

/* Returns false after an error. */
static bool test_condition(struct call *call, const struct options *options, const struct entry *entry, bool *holds)
{
    enum condition condition = options->condition;
    char digest[DIGEST_SIZE + 1];

    if (condition < IF_EQUAL || !entry) {
        *holds = entry ? condition != IF_ABSENT
                       : condition != IF_PRESENT && condition != IF_EQUAL && condition != IF_DIGEST_EQUAL;
        return true;
    }
    if (entry->type != TYPE_STRING) return reply_error(call, ERR_WRONG_TYPE);
    if (condition <= IF_UNEQUAL) {
        *holds = bytes_equal(entry_string(entry), options->comparand) == (condition == IF_EQUAL);
        return true;
    }
    if (options->comparand.size != DIGEST_SIZE)
        return reply_error(call, "ERR must be exactly 16 hexadecimal characters");
    write_digest(entry, digest);
    *holds = bytes_is(options->comparand, digest) == (condition == IF_DIGEST_EQUAL);
    return true;
}

static void delete_key(struct call *call, struct bytes key, struct entry *entry)
{
    key_delete(call, entry);
    EFFECT(call, BYTES("DEL"), key);
    call_changed(call, key, NOTIFY_GENERIC, "del");
}

/* Redis announces a new deadline after "set" for one key, and before it for several. */
enum event_order { SET_FIRST, EXPIRE_FIRST };

static void store(struct call *call, struct bytes key, struct entry *old, struct bytes value, int64_t deadline_unix_ms,
                  enum event_order order)
{
    bool has_new_deadline = deadline_unix_ms != NO_DEADLINE && deadline_unix_ms != KEEP_DEADLINE;

    if (has_new_deadline && call_is_due(call, deadline_unix_ms)) {
        if (old) delete_key(call, key, old);
        return;
    }
    key_put_string(call, key, old, value, deadline_unix_ms);
    if (has_new_deadline && order == EXPIRE_FIRST) call_announce(call, key, NOTIFY_GENERIC, "expire");
    call_changed(call, key, NOTIFY_STRING, "set");
    if (has_new_deadline && order == SET_FIRST) call_announce(call, key, NOTIFY_GENERIC, "expire");

    if (!effects_wanted(call)) return;
    if (has_new_deadline)
        EFFECT(call, BYTES("SET"), key, value, BYTES("PXAT"), I64_BYTES(deadline_unix_ms));
    else if (deadline_unix_ms == KEEP_DEADLINE)
        EFFECT(call, BYTES("SET"), key, value, BYTES("KEEPTTL"));
    else
        EFFECT(call, BYTES("SET"), key, value);
}

static void set_with(struct call *call, struct bytes value, const struct options *options)
{
    struct bytes key = call->argv[1];
    struct entry *old = key_edit(call, key);
    bool holds = false;

    if (options->wants_old_value) key_count_read(call, key, old);
    if (options->wants_old_value && old && old->type != TYPE_STRING) {
        reply_error(call, ERR_WRONG_TYPE);
        return;
    }
    if (!test_condition(call, options, old, &holds)) return;
    if (options->wants_old_value)
        reply_string_value(call, old);
    else if (holds)
        reply_ok(call);
    else
        reply_null(call);
    if (holds) store(call, key, old, value, options->deadline_unix_ms, SET_FIRST);
}

static void cmd_set(struct call *call)
{
    struct options options;

    if (parse_options(call, 3, ALLOWS_NX_XX | ALLOWS_COMPARISON | ALLOWS_GET | ALLOWS_KEEPTTL, &options) &&
        parse_deadline(call, &options))
        set_with(call, call->argv[2], &options);
}

static void set_for(struct call *call, enum time_form form)
{
    struct options options = {.time_form = form, .time_index = 2};
    if (parse_deadline(call, &options)) set_with(call, call->argv[3], &options);
}

static void cmd_setex(struct call *call) { set_for(call, TIME_SECONDS); }
static void cmd_psetex(struct call *call) { set_for(call, TIME_MILLISECONDS); }

static void cmd_getset(struct call *call)
{
    set_with(call, call->argv[2], &(struct options){.wants_old_value = true, .deadline_unix_ms = NO_DEADLINE});
}

/* Sets the pairs among the arguments from `first` up to `end`, if the condition holds for every key. */
static bool set_pairs(struct call *call, int first, int end, enum condition condition, int64_t deadline_unix_ms)
{
    for (int i = first; condition && i < end; i += 2)
        if ((key_edit(call, call->argv[i]) != NULL) != (condition == IF_PRESENT)) return false;
    for (int i = first; i < end; i += 2)
        store(call, call->argv[i], key_edit(call, call->argv[i]), call->argv[i + 1], deadline_unix_ms, EXPIRE_FIRST);
    return true;
}

static void cmd_mset(struct call *call)
{
    if (call->argc % 2 == 0)
        reply_arity_error(call);
    else if (set_pairs(call, 1, call->argc, ALWAYS, NO_DEADLINE))
        reply_ok(call);
}

static void cmd_msetnx(struct call *call)
{
    if (call->argc % 2 == 0)
        reply_arity_error(call);
    else
        reply_integer(call, set_pairs(call, 1, call->argc, IF_ABSENT, NO_DEADLINE));
}

static void cmd_msetex(struct call *call)
{
    struct options options;
    int64_t count;

    if (!arg_i64_between(call, 1, 1, INT32_MAX, "ERR invalid numkeys value", &count)) return;
    if (2 + 2 * count > call->argc) {
        reply_error(call, "ERR wrong number of key-value pairs");
        return;
    }
    int end = 2 + 2 * (int)count;
    if (parse_options(call, end, ALLOWS_NX_XX | ALLOWS_KEEPTTL, &options) && parse_deadline(call, &options))
        reply_integer(call, set_pairs(call, 2, end, options.condition, options.deadline_unix_ms));
}

static void cmd_getex(struct call *call)
{
    struct bytes key = call->argv[1];
    struct options options;
    struct entry *entry;

    if (!parse_options(call, 2, ALLOWS_PERSIST, &options) || !key_edit_as(call, key, TYPE_STRING, &entry)) return;
    key_count_read(call, key, entry);
    if (entry && !parse_deadline(call, &options)) return;
    reply_string_value(call, entry);
    if (entry && (options.time_form || options.persists))
        key_change_deadline(call, key, entry, options.deadline_unix_ms);
}

static void cmd_getdel(struct call *call)
{
    struct entry *entry;

    if (!key_edit_as(call, call->argv[1], TYPE_STRING, &entry)) return;
    key_count_read(call, call->argv[1], entry);
    reply_string_value(call, entry);
    if (entry) delete_key(call, call->argv[1], entry);
}

static bool test_delex_condition(struct call *call, const struct entry *entry, bool *holds)
{
    struct options options = {.condition = condition_named(call->argv[2]), .comparand = call->argv[3]};

    if (entry->type != TYPE_STRING)
        return reply_error(call, "ERR Key should be of string type if conditions are specified");
    if (options.condition < IF_EQUAL)
        return reply_error(call, "ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
    return test_condition(call, &options, entry, holds);
}

static void cmd_delex(struct call *call)
{
    if (call->argc != 2 && call->argc != 4) {
        reply_arity_error(call);
        return;
    }
    struct entry *entry = key_edit(call, call->argv[1]);
    bool holds = entry;

    if (call->argc == 4) key_count_read(call, call->argv[1], entry);
    if (entry && call->argc == 4 && !test_delex_condition(call, entry, &holds)) return;
    if (holds) delete_key(call, call->argv[1], entry);
    reply_integer(call, holds);
}

static void cmd_digest(struct call *call)
{
    const struct entry *entry;
    char digest[DIGEST_SIZE + 1];

    if (!key_read_as(call, call->argv[1], TYPE_STRING, &entry)) return;
    if (!entry) {
        reply_null(call);
        return;
    }
    write_digest(entry, digest);
    reply_text(call, digest);
}

#define TIME_SYNTAX "EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds"
#define COMPARISON_SYNTAX "IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | IFDNE ifdne-digest"

static unsigned use_without_get(const struct request *set)
{
    return request_has_word(set, 3, "get") ? 0 : KEY_OW | KEY_UPDATE;
}

static unsigned use_without_comparison(const struct request *delex)
{
    return delex->argc > 2 ? 0 : KEY_RM | KEY_DELETE;
}

// clang-format off
static struct command commands[] = {
    {
        .name = "set", .run = cmd_set, .arity = -3, .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE | KEY_VARIABLE_FLAGS),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING, .lesser_use = use_without_get,
        .docs = {.since = "1.0.0", .complexity = "O(1)",
                 .syntax = "key value [NX | XX | " COMPARISON_SYNTAX "] [GET] [" TIME_SYNTAX " | KEEPTTL]",
                 .summary = "Gives a key a string, whatever it held, if the condition holds."},
    },
    {
        .name = "setnx", .run = cmd_msetnx, .arity = 3, .keys = KEY_AT(1, KEY_OW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STRING,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key value", .summary = "Sets a key if it is absent."},
    },
    {
        .name = "setex", .run = cmd_setex, .arity = 4, .keys = KEY_AT(1, KEY_OW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING,
        .docs = {.since = "2.0.0", .complexity = "O(1)", .syntax = "key seconds value",
                 .summary = "Sets a key that expires after some seconds."},
    },
    {
        .name = "psetex", .run = cmd_psetex, .arity = 4, .keys = KEY_AT(1, KEY_OW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING,
        .docs = {.since = "2.6.0", .complexity = "O(1)", .syntax = "key milliseconds value",
                 .summary = "Sets a key that expires after some milliseconds."},
    },
    {
        .name = "getset", .run = cmd_getset, .arity = 3, .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STRING,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key value", .summary = "Sets a key and returns its old string."},
    },
    {
        .name = "mset", .run = cmd_mset, .arity = -3, .keys = {.first = 1, .last = -1, .step = 2, .use = KEY_OW | KEY_UPDATE},
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING, .tips = TIP_ASK_BY_KEYS | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "1.0.1", .complexity = "O(N) in the number of keys", .syntax = "key value [key value ...]",
                 .summary = "Sets several keys at once."},
    },
    {
        .name = "msetnx", .run = cmd_msetnx, .arity = -3, .keys = {.first = 1, .last = -1, .step = 2, .use = KEY_OW | KEY_INSERT},
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING,
        .docs = {.since = "1.0.1", .complexity = "O(N) in the number of keys", .syntax = "key value [key value ...]",
                 .summary = "Sets several keys if all are absent."},
    },
    {
        .name = "msetex", .run = cmd_msetex, .arity = -4, .keys = {.count_at = 1, .step = 2, .use = KEY_OW | KEY_UPDATE},
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_STRING, .tips = TIP_ASK_BY_KEYS | TIP_ALL_MUST_SUCCEED,
        .docs = {.since = "8.4.0", .complexity = "O(N) in the number of keys",
                 .syntax = "numkeys key value [key value ...] [NX | XX] [" TIME_SYNTAX " | KEEPTTL]",
                 .summary = "Sets several keys with one deadline, if the condition holds for all."},
    },
    {
        .name = "getex", .run = cmd_getex, .arity = -2, .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STRING,
        .docs = {.since = "6.2.0", .complexity = "O(1)", .syntax = "key [" TIME_SYNTAX " | PERSIST]",
                 .summary = "Returns a key's string and changes its deadline."},
    },
    {
        .name = "getdel", .run = cmd_getdel, .arity = 2, .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STRING,
        .docs = {.since = "6.2.0", .complexity = "O(1)", .syntax = "key", .summary = "Returns a key's string and deletes the key."},
    },
    {
        .name = "delex", .run = cmd_delex, .arity = -2, .keys = KEY_AT(1, KEY_RW | KEY_DELETE | KEY_VARIABLE_FLAGS),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STRING, .lesser_use = use_without_comparison,
        .docs = {.since = "8.4.0", .complexity = "O(N) in the string's length", .syntax = "key [" COMPARISON_SYNTAX "]",
                 .summary = "Deletes a key if its string meets the condition."},
    },
    {
        .name = "digest", .run = cmd_digest, .arity = 2, .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_STRING,
        .docs = {.since = "8.4.0", .complexity = "O(N) in the string's length", .syntax = "key",
                 .summary = "Returns the XXH3 hash of a key's string, for IFDEQ and IFDNE."},
    },
};
// clang-format on
COMMAND_FAMILY("string", commands);
