/* release.c: XNACK, with which a consumer gives deliveries back to its group. */
#include "server/commands/stream/common.h"

enum { MODE = 3, FIRST_OPTION = 4 };

struct release {
    enum { MODE_SILENT, MODE_FAIL, MODE_FATAL } mode;
    int64_t delivery_count; /* Negative if the mode decides it. */
    bool forces;
    int first_id, end;
};

static bool parse_mode(struct call *call, struct release *release)
{
    if (arg_is(call, MODE, "silent"))
        release->mode = MODE_SILENT;
    else if (arg_is(call, MODE, "fail"))
        release->mode = MODE_FAIL;
    else if (arg_is(call, MODE, "fatal"))
        release->mode = MODE_FATAL;
    else
        return reply_error(call, "ERR mode must be SILENT, FAIL, or FATAL");
    return true;
}

static bool parse_options(struct call *call, struct release *release)
{
    for (int i = FIRST_OPTION; i < call->argc; i++) {
        bool has_value = i + 1 < call->argc;
        int64_t count;

        if (arg_is(call, i, "force")) {
            release->forces = true;
        } else if (has_value && arg_is(call, i, "retrycount")) {
            if (!arg_i64(call, ++i, &release->delivery_count)) return false;
            if (release->delivery_count < 0) return reply_error(call, "ERR Invalid RETRYCOUNT value, must be >= 0");
        } else if (has_value && arg_is(call, i, "ids")) {
            if (!arg_i64_between(call, ++i, 1, INT32_MAX, "ERR numids must be a positive integer", &count))
                return false;
            if (count >= call->argc - i) return reply_error(call, "ERR number of IDs doesn't match numids");
            release->first_id = i + 1;
            i += (int)count;
            release->end = i + 1;
        } else {
            return reply_errorf(call, "ERR Unrecognized XNACK option '%.*s'", BYTES_IN_FULL(call->argv[i]));
        }
    }
    return release->first_id || reply_error(call, "ERR syntax error, expected IDS keyword");
}

static uint64_t count_after(const struct release *release, uint64_t count)
{
    if (release->delivery_count >= 0) return (uint64_t)release->delivery_count;
    if (release->mode == MODE_FATAL) return DELIVERY_COUNT_MAX;
    return count - (release->mode == MODE_SILENT && count);
}

static bool release_entry(struct group *group, struct stream_id id, const struct release *release)
{
    const struct delivery *earlier = group_delivery(group, id);

    if (!earlier && !(release->forces && stream_find(group->stream, id, &(struct stream_entry){0}))) return false;
    group_deliver(group, (struct delivery){id, &group->nobody, 0, count_after(release, earlier ? earlier->count : 0)});
    return true;
}

static void cmd_xnack(struct call *call)
{
    struct release release = {.delivery_count = -1};
    struct stream *stream;
    int64_t released = 0;

    if (!stream_key_edit(call, call->argv[1], &stream)) return;

    struct group *group = arg_group(call, stream);
    if (!group || !parse_mode(call, &release) || !parse_options(call, &release)) return;
    if (!args_are_ids(call, release.first_id, release.end)) return;
    for (int i = release.first_id; i < release.end; i++)
        released += release_entry(group, checked_id(call, i), &release);
    if (released) call_made_progress(call);
    reply_integer(call, released);
}

// clang-format off
static struct command commands[] = {
    {
        .name = "xnack", .run = cmd_xnack, .arity = -7,
        .keys = KEY_AT(1, KEY_RW | KEY_UPDATE),
        .flags = CMD_WRITE | CMD_FAST, .acl = ACL_STREAM,
        .docs = {.since = "8.8.0", .complexity = "O(log N) for each ID",
                 .syntax = "key group <SILENT | FAIL | FATAL> IDS numids id [id ...] [RETRYCOUNT count] [FORCE]",
                 .summary = "Takes pending entries from their consumers, so that any may claim them at once. SILENT "
                            "takes the delivery off their count, and FATAL sets that to the maximum."},
    },
};
// clang-format on
COMMAND_FAMILY("stream", commands);
