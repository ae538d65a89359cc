/* references.c: XDELEX, XACKDEL, and trimming by their rules. Effects are stated as older commands where they can be.
 */
#include "server/commands/stream/references.h"

bool arg_is_rule(const struct call *call, int index, enum reference_rule *rule)
{
    if (*rule != RULE_UNSTATED) return false;
    if (arg_is(call, index, "keepref")) *rule = RULE_KEEPREF;
    if (arg_is(call, index, "delref")) *rule = RULE_DELREF;
    if (arg_is(call, index, "acked")) *rule = RULE_ACKED;
    return *rule != RULE_UNSTATED;
}

/* The last ID that every group has read. */
static struct stream_id read_by_all(const struct stream *stream)
{
    struct table_iterator iterator = {0};
    struct stream_id least = STREAM_ID_MAX;

    for (const struct group *group; (group = table_next(&stream->groups, &iterator));)
        if (id_less(group->position.last_delivered_id, least)) least = group->position.last_delivered_id;
    return least;
}

static bool is_pending(const struct stream *stream, struct stream_id id)
{
    struct table_iterator iterator = {0};

    for (const struct group *group; (group = table_next(&stream->groups, &iterator));)
        if (group_delivery(group, id)) return true;
    return false;
}

static void acknowledge_everywhere(struct call *call, struct stream *stream, struct stream_id id)
{
    struct table_iterator iterator = {0};

    for (struct group *group; (group = table_next(&stream->groups, &iterator));)
        if (state_acknowledgement(call, group, id)) call_made_progress(call);
}

/* As in Redis, the pass ends with the first block that the threshold does not cover whole, and ~ only brings LIMIT. */
size_t trim_by_rule(struct call *call, struct stream *stream, const struct stream_trim *trim, enum reference_rule rule)
{
    struct id_range rest = {STREAM_ID_MIN, rule == RULE_ACKED ? read_by_all(stream) : STREAM_ID_MAX};
    struct stream_id block_end = STREAM_ID_MIN, last_removed = STREAM_ID_MIN;
    size_t removed = 0;

    for (struct stream_entry entry;;) {
        struct stream_cursor cursor = stream_walk(stream, rest, OLDEST_FIRST);

        if (!stream_next(&cursor, &entry)) break;
        if (stream->length <= trim->max_length && !id_less(entry.id, trim->min_id)) break;
        if (id_less(block_end, entry.id)) {
            if (trim->limit && removed + cursor.block->live_count > trim->limit) break;
            block_end = cursor.block->last_id;
            if (!stream_trim_covers(stream, trim, cursor.block) && id_less(block_end, rest.high)) rest.high = block_end;
        }
        if (rule == RULE_DELREF) acknowledge_everywhere(call, stream, entry.id);
        if (rule == RULE_DELREF || !is_pending(stream, entry.id))
            removed += stream_remove(stream, last_removed = entry.id);
        rest.low = entry.id;
        if (!id_increment(&rest.low)) break;
    }
    if (!removed) return 0;

    if (!stream->length || id_less(last_removed, stream->first_id))
        state_trimming(call, stream);
    else if (id_increment(&last_removed))
        EFFECT(call, BYTES("XTRIM"), call->argv[1], BYTES("MINID"), BYTES("="), ID_BYTES(last_removed), BYTES("ACKED"));
    else
        EFFECT(call, BYTES("XTRIM"), call->argv[1], BYTES("MAXLEN"), BYTES("="), BYTES("0"), BYTES("ACKED"));
    return removed;
}

struct deletion {
    enum reference_rule rule;
    int first_id, end;
};

static bool parse_deletion(struct call *call, int first, struct deletion *deletion)
{
    for (int i = first; i < call->argc; i++) {
        int64_t count;

        if (arg_is_rule(call, i, &deletion->rule)) continue;
        if (!arg_is(call, i, "ids") || ++i == call->argc) return reply_error(call, ERR_SYNTAX);
        if (!arg_i64_between(call, i, 1, INT64_MAX, "ERR Number of IDs must be a positive integer", &count))
            return false;
        if (count >= call->argc - i)
            return reply_error(call, "ERR The `numids` parameter must match the number of arguments");
        deletion->first_id = i + 1;
        i += (int)count;
        deletion->end = i + 1;
    }
    return deletion->first_id || reply_error(call, "ERR IDS option is required");
}

enum outcome { OUTCOME_NOT_FOUND = -1, OUTCOME_DELETED = 1, OUTCOME_STILL_NEEDED = 2 };

static enum outcome delete_by_rule(struct call *call, struct stream *stream, struct stream_id id,
                                   enum reference_rule rule)
{
    if (rule == RULE_ACKED && (id_less(read_by_all(stream), id) || is_pending(stream, id))) return OUTCOME_STILL_NEEDED;
    if (rule == RULE_DELREF) acknowledge_everywhere(call, stream, id);
    if (!stream_delete(stream, id)) return OUTCOME_NOT_FOUND;
    EFFECT(call, BYTES("XDEL"), call->argv[1], ID_BYTES(id));
    return OUTCOME_DELETED;
}

/* What counts here is whether the entry was pending, and not whether the stream still had it. */
static enum outcome acknowledge_and_delete(struct call *call, struct group *group, struct stream_id id,
                                           enum reference_rule rule)
{
    if (!state_acknowledgement(call, group, id)) return OUTCOME_NOT_FOUND;
    call_made_progress(call);

    enum outcome outcome = delete_by_rule(call, group->stream, id, rule);
    return outcome == OUTCOME_NOT_FOUND ? OUTCOME_DELETED : outcome;
}

static void delete_each(struct call *call, bool acknowledges)
{
    struct deletion deletion = {0};
    struct stream *stream;

    if (!stream_key_edit(call, call->argv[1], &stream)) return;
    if (acknowledges) key_count_read(call, call->argv[1], stream);
    if (!parse_deletion(call, 2 + acknowledges, &deletion)) return;

    struct group *group = stream && acknowledges ? group_find(stream, call->argv[2]) : NULL;
    bool is_there = acknowledges ? group != NULL : stream != NULL;
    size_t old_length = stream ? stream->length : 0;

    if (is_there && !args_are_ids(call, deletion.first_id, deletion.end)) return;
    reply_array(call, (size_t)(deletion.end - deletion.first_id));
    for (int i = deletion.first_id; i < deletion.end; i++)
        reply_integer(call, !is_there ? OUTCOME_NOT_FOUND
                            : group   ? acknowledge_and_delete(call, group, checked_id(call, i), deletion.rule)
                                      : delete_by_rule(call, stream, checked_id(call, i), deletion.rule));
    if (stream && stream->length < old_length) call_changed(call, call->argv[1], NOTIFY_STREAM, "xdel");
}

static void cmd_xdelex(struct call *call) { delete_each(call, false); }
static void cmd_xackdel(struct call *call) { delete_each(call, true); }

// clang-format off
static struct command commands[] = {
    {
        .name = "xdelex", .run = cmd_xdelex, .arity = -5,
        .keys = KEY_AT(1, KEY_RW | KEY_DELETE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM,
        .docs = {.since = "8.2.0", .complexity = "O(log N) for each ID, and with DELREF or ACKED for each group",
                 .syntax = "key [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
                 .summary = "Removes entries from a stream; with DELREF also from the pending lists, and with ACKED "
                            "only if every group has acknowledged them."},
    },
    {
        .name = "xackdel", .run = cmd_xackdel, .arity = -6,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE | KEY_DELETE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM,
        .docs = {.since = "8.2.0", .complexity = "O(log N) for each ID, and with DELREF or ACKED for each group",
                 .syntax = "key group [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
                 .summary = "Acknowledges a group's pending entries, and removes them as XDELEX does."},
    },
};
// clang-format on
COMMAND_FAMILY("stream", commands);
