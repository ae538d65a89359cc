/* The commands that add, remove, test and list the members of a set. */
#include "server/commands/arguments.h"
#include "server/commands/sampling.h"
#include "server/commands/scan_reply.h"
#include "server/commands/set/access.h"
#include "server/shard/effects.h"

/* Keeps each logged SREM well within what a replica accepts as one command. */
enum { POPS_PER_EFFECT = 1024 };

/* `entry` is what key_edit gave for the key. Returns how many members were new. */
static int add_members(struct call *call, struct bytes key, struct entry *entry, const struct bytes *members, int count)
{
    struct set *set = entry_object(entry ? entry : key_create(call, key, NULL, TYPE_SET));
    int added = 0;

    for (int i = 0; i < count; i++) added += set_add(set, members[i], call->settings);
    if (added) call_changed(call, key, NOTIFY_SET, "sadd");
    return added;
}

static void announce_removal(struct call *call, struct entry *entry, const char *event)
{
    call_changed(call, call->argv[1], NOTIFY_SET, event);
    if (!set_count(entry_object(entry))) key_delete_emptied(call, call->argv[1], entry);
}

static void cmd_sadd(struct call *call)
{
    struct entry *entry;

    if (!key_edit_as(call, call->argv[1], TYPE_SET, &entry)) return;
    reply_integer(call, add_members(call, call->argv[1], entry, call->argv + 2, call->argc - 2));
}

static void cmd_srem(struct call *call)
{
    struct entry *entry;
    int removed = 0;

    if (!key_edit_as(call, call->argv[1], TYPE_SET, &entry)) return;
    for (int i = 2; entry && i < call->argc; i++) removed += set_remove(entry_object(entry), call->argv[i]);
    if (removed) announce_removal(call, entry, "srem");
    reply_integer(call, removed);
}

static void cmd_smove(struct call *call)
{
    struct bytes member = call->argv[3];
    struct entry *source, *destination;

    if (!key_edit_as(call, call->argv[1], TYPE_SET, &source)) return;
    if (source && !key_edit_as(call, call->argv[2], TYPE_SET, &destination)) return;

    bool is_member = source && set_contains(entry_object(source), member);
    if (is_member && source != destination) {
        set_remove(entry_object(source), member);
        announce_removal(call, source, "srem");
        add_members(call, call->argv[2], destination, &member, 1);
    }
    reply_integer(call, is_member);
}

struct popping {
    struct call *call;
    size_t count, done;
};

static void hand_out(struct bytes member, void *context)
{
    struct popping *popping = context;
    struct call *call = popping->call;

    if (popping->done % POPS_PER_EFFECT == 0) {
        effect_begin(call, 2 + MIN(popping->count - popping->done, POPS_PER_EFFECT));
        effect_word(call, BYTES("SREM"));
        effect_word(call, call->argv[1]);
    }
    effect_word(call, member);
    reply_bulk(call, member);
    popping->done++;
}

/* Replies with each member, but not with a header. */
static void pop_members(struct call *call, struct entry *entry, size_t count)
{
    set_pop(entry_object(entry), count, hand_out, &(struct popping){.call = call, .count = count});
    announce_removal(call, entry, "spop");
}

static void spop_with_count(struct call *call)
{
    struct bytes key = call->argv[1];
    struct entry *entry;
    int64_t count;

    if (!arg_i64_between(call, 2, 0, INT64_MAX, ERR_NOT_POSITIVE, &count)) return;
    if (!key_edit_as(call, key, TYPE_SET, &entry)) return;

    if (!entry || !count) {
        reply_set(call, 0);
    } else if ((size_t)count < set_count(entry_object(entry))) {
        reply_set(call, (size_t)count);
        pop_members(call, entry, (size_t)count);
    } else {
        reply_members(call, entry_object(entry));
        EFFECT(call, BYTES("DEL"), key);
        call_changed(call, key, NOTIFY_SET, "spop");
        key_delete_emptied(call, key, entry);
    }
}

static void spop_one(struct call *call)
{
    struct entry *entry;

    if (!key_edit_as(call, call->argv[1], TYPE_SET, &entry)) return;
    if (entry)
        pop_members(call, entry, 1);
    else
        reply_null(call);
}

static void cmd_spop(struct call *call)
{
    switch (call->argc) {
    case 2: spop_one(call); break;
    case 3: spop_with_count(call); break;
    default: reply_error(call, ERR_SYNTAX);
    }
}

static void cmd_scard(struct call *call)
{
    const struct set *set = read_set(call, call->argv[1]);
    if (set) reply_integer(call, (int64_t)set_count(set));
}

static void cmd_sismember(struct call *call)
{
    const struct set *set = read_set(call, call->argv[1]);
    if (set) reply_integer(call, set_contains(set, call->argv[2]));
}

static void cmd_smismember(struct call *call)
{
    const struct set *set = read_set(call, call->argv[1]);
    if (!set) return;

    reply_array(call, (size_t)call->argc - 2);
    for (int i = 2; i < call->argc; i++) reply_integer(call, set_contains(set, call->argv[i]));
}

static void cmd_smembers(struct call *call)
{
    const struct set *set = read_set(call, call->argv[1]);
    if (set) reply_members(call, set);
}

static union pick draw_member(const void *set) { return (union pick){.place = set_random_place(set)}; }

static void list_members(const void *set, union pick *picks)
{
    struct set_iterator iterator = {.set = set};
    while (set_next_place(&iterator)) picks++->place = iterator.place;
}

static void reply_picked_member(struct call *call, const void *set, union pick pick, UNUSED bool with_value)
{
    char digits[INTEGER_TEXT_MAX];
    reply_bulk(call, set_member_at(set, pick.place, digits));
}

static void cmd_srandmember(struct call *call)
{
    static const struct sampler sampler = {.draw = draw_member, .list = list_members, .reply = reply_picked_member};
    struct sample sample;

    if (!sample_parse(&sample, call, &sampler)) return;

    const struct set *set = read_set(call, call->argv[1]);
    if (set) sample_reply(&sample, (struct population){set, set_count(set), records_are_packed(set->records)});
}

static void scan_member(struct bytes member, void *scan)
{
    if (scan_matches(scan, member)) scan_add(scan, member);
}

static void cmd_sscan(struct call *call)
{
    struct scan scan;

    if (!scan_parse_cursor(&scan, call, 2)) return;

    const struct set *set = read_set(call, call->argv[1]);
    if (!set || (set_count(set) && !scan_parse_options(&scan, 3, 0))) return;
    scan_finish(&scan, set_scan(set, scan.cursor, scan.count, scan_member, &scan));
}

// clang-format off
static struct command commands[] = {
    {
        .name = "sadd", .run = cmd_sadd, .arity = -3,
        .keys = KEY_AT(1, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_SET,
        .docs = {.since = "1.0.0", .complexity = "O(1) for each member", .syntax = "key member [member ...]",
                 .summary = "Adds members to a set, creating it if needed, and counts those that were new."},
    },
    {
        .name = "srem", .run = cmd_srem, .arity = -3,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_SET,
        .docs = {.since = "1.0.0", .complexity = "O(1) for each member", .syntax = "key member [member ...]",
                 .summary = "Removes members from a set, and the key with the last of them."},
    },
    {
        .name = "smove", .run = cmd_smove, .arity = 4,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE), .more_keys = KEY_AT(2, KEY_RW | KEY_INSERT),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_SET,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "source destination member",
                 .summary = "Takes a member out of one set and puts it into another."},
    },
    {
        .name = "spop", .run = cmd_spop, .arity = -2,
        .keys = KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_SET, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "1.0.0", .complexity = "O(1) for each member removed", .syntax = "key [count]",
                 .summary = "Removes random members from a set and returns them."},
    },
    {
        .name = "scard", .run = cmd_scard, .arity = 2,
        .keys = KEY_AT(1, KEY_RO),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SET,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key", .summary = "Counts the members of a set."},
    },
    {
        .name = "sismember", .run = cmd_sismember, .arity = 3,
        .keys = KEY_AT(1, KEY_RO),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SET,
        .docs = {.since = "1.0.0", .complexity = "O(1)", .syntax = "key member",
                 .summary = "Tells whether a set holds a member."},
    },
    {
        .name = "smismember", .run = cmd_smismember, .arity = -3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SET,
        .docs = {.since = "6.2.0", .complexity = "O(1) for each member", .syntax = "key member [member ...]",
                 .summary = "Tells for each of several members whether a set holds it."},
    },
    {
        .name = "smembers", .run = cmd_smembers, .arity = 2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SET, .tips = TIP_RANDOM_ORDER,
        .docs = {.since = "1.0.0", .complexity = "O(N) for N members", .syntax = "key",
                 .summary = "Lists the members of a set."},
    },
    {
        .name = "srandmember", .run = cmd_srandmember, .arity = -2,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SET, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "1.0.0", .complexity = "O(1) for each member returned", .syntax = "key [count]",
                 .summary = "Returns random members of a set; a negative count allows repeats."},
    },
    {
        .name = "sscan", .run = cmd_sscan, .arity = -3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_SET, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "2.8.0", .complexity = "O(1) for each member visited",
                 .syntax = "key cursor [MATCH pattern] [COUNT count]",
                 .summary = "Walks the members of a set, a few with each call."},
    },
};
// clang-format on
COMMAND_FAMILY("set", commands);
