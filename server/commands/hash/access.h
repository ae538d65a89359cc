/* access.h: what the files of hash commands share. The key of every hash command is its first argument. */
#pragma once

#include "server/commands/reply.h"
#include "server/shard/gate.h"
#include "server/types/hash.h"

/* A missing key reads as an empty hash. */
static inline const struct hash *hash_of(const struct entry *entry)
{
    static const struct hash empty;
    return entry ? entry_object(entry) : &empty;
}

/* NULL, after sending WRONGTYPE, for a key of another type. */
static inline const struct hash *read_hash(struct call *call)
{
    const struct entry *entry;
    return key_read_as(call, call->argv[1], TYPE_HASH, &entry) ? hash_of(entry) : NULL;
}

static inline bool edit_hash(struct call *call, struct entry **entry)
{
    return key_edit_as(call, call->argv[1], TYPE_HASH, entry);
}

/* Takes what edit_hash gave, and creates the key if that was NULL. */
static inline struct entry *ensure_hash(struct call *call, struct entry *entry)
{
    return entry ? entry : key_create(call, call->argv[1], NULL, TYPE_HASH);
}

static inline void announce_change(struct call *call, const char *event)
{
    call_changed(call, call->argv[1], NOTIFY_HASH, event);
}

/* Also deletes the key if no field is left. */
static inline void announce_removal(struct call *call, struct entry *entry)
{
    announce_change(call, "hdel");
    if (!hash_count(hash_of(entry))) key_delete_emptied(call, call->argv[1], entry);
}

/* A passive node, such as a replica, keeps fields past their deadline, and must not show them. */
static inline bool field_is_live(const struct call *call, const struct hash_field *field)
{
    return !call_is_past(call, field->deadline_unix_ms);
}

static inline bool get_live(const struct call *call, const struct hash *hash, struct bytes name,
                            struct hash_field *field)
{
    return hash_get(hash, name, field) && field_is_live(call, field);
}

/* Replies with the field's value or null, and returns whether it exists. */
static inline bool reply_value(struct call *call, const struct hash *hash, struct bytes name, struct hash_field *field)
{
    bool exists = get_live(call, hash, name, field);

    if (exists)
        reply_bulk(call, field->value);
    else
        reply_null(call);
    return exists;
}
