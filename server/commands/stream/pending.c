/* pending.c: acknowledging, listing and claiming the entries that a group has delivered. */
#include "net/memory.h"
#include "server/commands/stream/common.h"

static bool arg_i64_or(struct call *call, int index, const char *error, int64_t *value)
{
    return bytes_to_i64(call->argv[index], value) || reply_error(call, error);
}

static int64_t idle_ms(const struct call *call, const struct delivery *delivery)
{
    return delivery_is_released(delivery) ? -1 : MAX(call->now_unix_ms - delivery->unix_ms, 0);
}

static bool is_idle_for(const struct call *call, const struct delivery *delivery, int64_t least_ms)
{
    return delivery_is_released(delivery) || idle_ms(call, delivery) >= least_ms;
}

static void cmd_xack(struct call *call)
{
    struct stream *stream;
    int64_t acknowledged = 0;

    if (!stream_key_edit(call, call->argv[1], &stream)) return;
    key_count_read(call, call->argv[1], stream);

    struct group *group = stream ? group_find(stream, call->argv[2]) : NULL;
    if (group && !args_are_ids(call, 3, call->argc)) return;
    for (int i = 3; group && i < call->argc; i++) acknowledged += group_acknowledge(group, checked_id(call, i));
    if (acknowledged) call_made_progress(call);
    reply_integer(call, acknowledged);
}

static void reply_pending_summary(struct call *call, const struct group *group)
{
    const struct delivery *first = id_tree_first(&group->pending), *last = id_tree_last(&group->pending);

    reply_array(call, 4);
    reply_integer(call, (int64_t)group->pending.count);
    if (!first) {
        reply_null(call);
        reply_null(call);
        reply_null_array(call);
        return;
    }
    reply_id(call, first->id);
    reply_id(call, last->id);

    void **consumers = sorted_by_name(&group->consumers);
    size_t mark = reply_open(call), count = 0;
    for (void **each = consumers; *each; each++) {
        const struct consumer *consumer = *each;
        if (!consumer->pending.count) continue;
        reply_array(call, 2);
        reply_bulk(call, consumer->name);
        reply_bulk(call, I64_BYTES((int64_t)consumer->pending.count));
        count++;
    }
    reply_close(call, mark, RESP_ARRAY, count);
    mem_free(consumers);
}

struct pending_query {
    struct id_range range;
    int64_t min_idle_ms, limit;
    const struct bytes *consumer_name;
};

static bool parse_pending_query(struct call *call, struct pending_query *query)
{
    int start = 3;

    if (call->argc < 6 || call->argc > 9) return reply_error(call, ERR_SYNTAX);
    if (arg_is(call, 3, "idle")) {
        if (!arg_i64(call, 4, &query->min_idle_ms)) return false;
        if (call->argc < 8) return reply_error(call, ERR_SYNTAX);
        start = 5;
    }
    if (start + 3 < call->argc) query->consumer_name = &call->argv[start + 3];
    return arg_i64(call, start + 2, &query->limit) && arg_low_id(call, start, &query->range.low) &&
           arg_high_id(call, start + 1, &query->range.high);
}

static void reply_pending_range(struct call *call, const struct group *group, const struct pending_query *query)
{
    const struct consumer *consumer = query->consumer_name ? consumer_find(group, *query->consumer_name) : NULL;
    if (query->consumer_name && !consumer) {
        reply_array(call, 0);
        return;
    }

    struct id_cursor cursor = id_tree_walk(consumer ? &consumer->pending : &group->pending, query->range.low);
    size_t mark = reply_open(call);
    int64_t count = 0;
    for (const void *item; count < query->limit && (item = id_tree_next(&cursor));) {
        const struct delivery *delivery = consumer ? group_delivery(group, *(const struct stream_id *)item) : item;
        if (id_less(query->range.high, delivery->id)) break;
        if (!is_idle_for(call, delivery, query->min_idle_ms)) continue;

        reply_array(call, 4);
        reply_id(call, delivery->id);
        reply_bulk(call, delivery->consumer->name);
        reply_integer(call, idle_ms(call, delivery));
        reply_integer(call, (int64_t)delivery->count);
        count++;
    }
    reply_close(call, mark, RESP_ARRAY, (size_t)count);
}

static void cmd_xpending(struct call *call)
{
    bool is_summary = call->argc == 3;
    struct pending_query query = {0};
    const struct stream *stream;

    if ((!is_summary && !parse_pending_query(call, &query)) || !stream_key_read(call, call->argv[1], &stream)) return;

    const struct group *group = arg_group(call, stream);
    if (!group) return;
    if (is_summary)
        reply_pending_summary(call, group);
    else
        reply_pending_range(call, group, &query);
}

/* What XCLAIM and XAUTOCLAIM ask of each entry. */
struct claim {
    struct membership member;
    int64_t min_idle_ms, delivery_unix_ms;
    int64_t delivery_count; /* Negative to count on from the last delivery. */
    bool forces, just_ids;
    bool changed;
};

enum claim_outcome { CLAIM_REFUSED, CLAIM_GRANTED, CLAIM_ENTRY_GONE };

static struct claim default_claim(const struct call *call)
{
    return (struct claim){.member.key = call->argv[1], .delivery_unix_ms = call->now_unix_ms, .delivery_count = -1};
}

static bool open_group(struct call *call, struct membership *member)
{
    struct stream *stream;

    if (!stream_key_edit(call, member->key, &stream)) return false;
    key_count_read(call, member->key, stream);
    member->stream = stream;
    member->group = arg_group(call, stream);
    return member->group;
}

/* A delivery whose entry has left the stream is dropped. `*entry` is set if the claim is granted. */
static enum claim_outcome try_claim(struct call *call, struct claim *claim, struct stream_id id,
                                    struct stream_entry *entry)
{
    const struct membership *member = &claim->member;
    const struct delivery *earlier = group_delivery(member->group, id);

    if (!stream_find(member->stream, id, entry)) {
        if (!state_acknowledgement(call, member->group, id)) return CLAIM_REFUSED;
        claim->changed = true;
        return CLAIM_ENTRY_GONE;
    }
    if (earlier ? !is_idle_for(call, earlier, claim->min_idle_ms) : !claim->forces) return CLAIM_REFUSED;

    uint64_t count = earlier ? earlier->count : 1;
    if (!claim->just_ids) count = delivery_count_after(count);
    if (claim->delivery_count >= 0) count = (uint64_t)claim->delivery_count;
    member_deliver(call, member, id, claim->delivery_unix_ms, count);
    member_note_activity(call, member);
    claim->changed = true;
    return CLAIM_GRANTED;
}

/* The record of each claim repeats the names, which may be long. */
static bool is_cut_short(const struct call *call, const struct claim *claim)
{
    return claim->changed && effects_unit_is_full(call);
}

static void reply_claimed(struct call *call, const struct claim *claim, struct stream_entry entry)
{
    if (claim->just_ids)
        reply_id(call, entry.id);
    else
        reply_entry(call, entry);
}

static bool parse_claim_options(struct call *call, int first, struct claim *claim, struct stream_id *last_id)
{
    int64_t now = call->now_unix_ms, number;

    for (int i = first; i < call->argc; i++) {
        bool has_value = i + 1 < call->argc;

        if (arg_is(call, i, "force")) {
            claim->forces = true;
        } else if (arg_is(call, i, "justid")) {
            claim->just_ids = true;
        } else if (has_value && arg_is(call, i, "idle")) {
            if (!arg_i64_or(call, ++i, "ERR Invalid IDLE option argument for XCLAIM", &number)) return false;
            claim->delivery_unix_ms = number >= 0 && number <= now ? now - number : now;
        } else if (has_value && arg_is(call, i, "time")) {
            if (!arg_i64_or(call, ++i, "ERR Invalid TIME option argument for XCLAIM", &number)) return false;
            claim->delivery_unix_ms = number >= 0 && number <= now ? number : now;
        } else if (has_value && arg_is(call, i, "retrycount")) {
            if (!arg_i64_or(call, ++i, "ERR Invalid RETRYCOUNT option argument for XCLAIM", &claim->delivery_count))
                return false;
        } else if (has_value && arg_is(call, i, "lastid")) {
            if (!arg_id(call, ++i, last_id)) return false;
        } else {
            return reply_errorf(call, "ERR Unrecognized XCLAIM option '%.*s'", BYTES_IN_FULL(call->argv[i]));
        }
    }
    return true;
}

static void cmd_xclaim(struct call *call)
{
    enum { FIRST_ID = 5 };
    struct claim claim = default_claim(call);
    struct stream_id id, last_id = STREAM_ID_MIN;
    int first_option = FIRST_ID;

    if (!open_group(call, &claim.member)) return;
    if (!arg_i64_or(call, 4, "ERR Invalid min-idle-time argument for XCLAIM", &claim.min_idle_ms)) return;
    while (first_option < call->argc && bytes_to_id(call->argv[first_option], 0, &id)) first_option++;
    if (!parse_claim_options(call, first_option, &claim, &last_id)) return;

    struct group_position position = claim.member.group->position;
    if (id_less(position.last_delivered_id, last_id)) {
        member_move_group(call, &claim.member, (struct group_position){last_id, position.entries_read});
        claim.changed = true;
    }
    member_join(call, &claim.member, call->argv[3]);

    size_t mark = reply_open(call), count = 0;
    for (int i = FIRST_ID; i < first_option && !is_cut_short(call, &claim); i++) {
        struct stream_entry entry;
        if (try_claim(call, &claim, checked_id(call, i), &entry) != CLAIM_GRANTED) continue;
        reply_claimed(call, &claim, entry);
        count++;
    }
    reply_close(call, mark, RESP_ARRAY, count);
    if (claim.changed) call_made_progress(call);
}

/* XAUTOCLAIM's pass over the pending list. Its reply starts with where the pass ended, so the results are kept. */
struct sweep {
    struct stream_id next; /* 0-0 after the last delivery. */
    int64_t limit;
    struct buffer granted; /* Of struct stream_entry. */
    struct buffer gone;    /* Of struct stream_id. */
};

enum { SWEEP_DEFAULT_LIMIT = 100, SWEEP_TRIES_PER_RESULT = 10 };

static bool parse_sweep(struct call *call, struct claim *claim, struct sweep *sweep)
{
    if (!arg_i64_or(call, 4, "ERR Invalid min-idle-time argument for XAUTOCLAIM", &claim->min_idle_ms)) return false;
    if (!arg_low_id(call, 5, &sweep->next)) return false;

    for (int i = 6; i < call->argc; i++) {
        if (arg_is(call, i, "justid"))
            claim->just_ids = true;
        else if (!arg_is(call, i, "count") || ++i == call->argc)
            return reply_error(call, ERR_SYNTAX);
        else if (!arg_i64_between(call, i, 1, INT64_MAX / sizeof(struct stream_id), "ERR COUNT must be > 0",
                                  &sweep->limit))
            return false;
    }
    return true;
}

static void run_sweep(struct call *call, struct claim *claim, struct sweep *sweep)
{
    const struct id_tree *pending = &claim->member.group->pending;
    const struct delivery *delivery = id_tree_at_least(pending, sweep->next);
    int64_t results = 0;

    for (int64_t tries = sweep->limit * SWEEP_TRIES_PER_RESULT; delivery && tries && results < sweep->limit; tries--) {
        struct stream_id id = delivery->id;
        struct stream_entry entry;
        enum claim_outcome outcome = try_claim(call, claim, id, &entry);

        if (outcome == CLAIM_GRANTED) buffer_append(&sweep->granted, BYTES_OF_OBJECT(entry));
        if (outcome == CLAIM_ENTRY_GONE) buffer_append(&sweep->gone, BYTES_OF_OBJECT(id));
        results += outcome != CLAIM_REFUSED;
        delivery = id_increment(&id) ? id_tree_at_least(pending, id) : NULL;
        if (is_cut_short(call, claim)) break;
    }
    sweep->next = delivery ? delivery->id : STREAM_ID_MIN;
}

static void reply_sweep(struct call *call, const struct claim *claim, const struct sweep *sweep)
{
    const struct stream_entry *granted = (void *)sweep->granted.data;
    const struct stream_id *gone = (void *)sweep->gone.data;
    size_t granted_count = sweep->granted.size / sizeof *granted, gone_count = sweep->gone.size / sizeof *gone;

    reply_array(call, 3);
    reply_id(call, sweep->next);
    reply_array(call, granted_count);
    for (size_t i = 0; i < granted_count; i++) reply_claimed(call, claim, granted[i]);
    reply_array(call, gone_count);
    for (size_t i = 0; i < gone_count; i++) reply_id(call, gone[i]);
}

static void cmd_xautoclaim(struct call *call)
{
    struct claim claim = default_claim(call);
    struct sweep sweep = {.limit = SWEEP_DEFAULT_LIMIT};

    if (!parse_sweep(call, &claim, &sweep) || !open_group(call, &claim.member)) return;

    member_join(call, &claim.member, call->argv[3]);
    run_sweep(call, &claim, &sweep);
    if (claim.changed) call_made_progress(call);
    reply_sweep(call, &claim, &sweep);
    buffer_free(&sweep.granted);
    buffer_free(&sweep.gone);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "xack", .run = cmd_xack, .arity = -4,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM,
        .docs = {.since = "5.0.0", .complexity = "O(log N) for each ID", .syntax = "key group id [id ...]",
                 .summary = "Takes entries off a group's pending list, and returns how many were on it."},
    },
    {
        .name = "xpending", .run = cmd_xpending, .arity = -3,
        .keys = KEY_AT(1, KEY_RO | KEY_ACCESS),
        .flags = CMD_READONLY, .acl = ACL_STREAM, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "5.0.0",
                 .complexity = "O(log N) for each entry examined; the summary takes O(C log C) for C consumers",
                 .syntax = "key group [[IDLE min-idle-time] start end count [consumer]]",
                 .summary = "Sums up or lists the entries that a group has delivered and not had acknowledged."},
    },
    {
        .name = "xclaim", .run = cmd_xclaim, .arity = -6,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "5.0.0", .complexity = "O(log N) for each ID",
                 .syntax = "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] "
                           "[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]",
                 .summary = "Hands the named pending entries to a consumer, if they have been idle long enough."},
    },
    {
        .name = "xautoclaim", .run = cmd_xautoclaim, .arity = -6,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM, .tips = TIP_RANDOM_OUTPUT,
        .docs = {.since = "6.2.0", .complexity = "O(count * log N)",
                 .syntax = "key group consumer min-idle-time start [COUNT count] [JUSTID]",
                 .summary = "Scans a group's pending list from an ID, and hands idle entries to a consumer."},
    },
};
// clang-format on
COMMAND_FAMILY("stream", commands);
