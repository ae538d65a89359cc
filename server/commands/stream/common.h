/* common.h: the arguments, replies and effects that the stream commands share.
 * A function that takes a call and returns false or NULL has sent the error. */
#pragma once

#include "server/commands/arguments.h"
#include "server/commands/reply.h"
#include "server/shard/effects.h"
#include "server/shard/gate.h"
#include "server/types/stream/group.h"

#define ERR_STREAM_ID "ERR Invalid stream ID specified as stream command argument"

/* `*stream` is NULL if the key is absent. */
bool stream_key_read(struct call *call, struct bytes key, const struct stream **stream);
bool stream_key_edit(struct call *call, struct bytes key, struct stream **stream);
/* For a key that stream_key_edit found absent. */
struct stream *stream_key_create(struct call *call, struct bytes key);

/* The group named by argument 2, of the stream that argument 1 gave, which may be NULL. */
struct group *arg_group(struct call *call, const struct stream *stream);
/* The group named by argument 3, for a subcommand whose key exists. */
struct group *arg_subcommand_group(struct call *call, const struct stream *stream);

bool arg_id(struct call *call, int index, struct stream_id *id);
/* Checks the IDs from `first` up to `end`, for a command that changes nothing unless all are good. */
bool args_are_ids(struct call *call, int first, int end);
/* An ID that is known to be good. */
struct stream_id checked_id(const struct call *call, int index);
/* Also takes "-" and "+". */
bool arg_id_or_extreme(struct call *call, int index, uint64_t default_sequence, struct stream_id *id);
/* The ends of a range, where "(" excludes an ID. */
bool arg_low_id(struct call *call, int index, struct stream_id *id);
bool arg_high_id(struct call *call, int index, struct stream_id *id);

void reply_id(struct call *call, struct stream_id id);
void reply_entry(struct call *call, struct stream_entry entry);
/* An array of at most `limit` entries. */
void reply_entries(struct call *call, struct stream_cursor cursor, size_t limit);

/* A consumer at work in a group. */
struct membership {
    struct bytes key;
    const struct stream *stream;
    struct group *group;
    struct consumer *consumer;
};

/* Sets member->consumer, which it creates if need be, and notes that it was seen. */
void member_join(struct call *call, struct membership *member, struct bytes consumer_name);
void member_note_activity(struct call *call, const struct membership *member);

/* These change the group and state the effect. The caller announces the change, once for all. */
void member_deliver(struct call *call, const struct membership *member, struct stream_id id, int64_t unix_ms,
                    uint64_t count);
void member_move_group(struct call *call, const struct membership *member, struct group_position position);

/* For the stream at argument 1. The first acknowledges, and states nothing and returns false if the ID is not pending.
 */
bool state_acknowledgement(struct call *call, struct group *group, struct stream_id id);
/* As the length that is left, since a replica's blocks may end elsewhere. */
void state_trimming(struct call *call, const struct stream *stream);

/* Watchers do not hear of changes to groups. */
static inline void group_changed(struct call *call, struct bytes key, const char *event)
{
    call_changed_quietly(call, key, NOTIFY_STREAM, event);
}
