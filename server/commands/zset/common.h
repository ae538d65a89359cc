/* common.h: what the sorted set and geo commands share. A false result has sent the error.
 *
 * Thread: whoever holds call->shard. */
#pragma once

#include "server/commands/reply.h"
#include "server/shard/gate.h"
#include "server/types/zset.h"

/* A missing key reads as an empty set. */
static inline bool zset_key_read(struct call *call, struct bytes key, struct zset *zset)
{
    const struct entry *entry;

    if (!key_read_as(call, key, TYPE_ZSET, &entry)) return false;
    *zset = entry ? *(struct zset *)entry_object(entry) : (struct zset){0};
    return true;
}

static inline struct zset_limits zset_limits_of(const struct call *call) { return zset_limits_in(call->settings); }

/* Announces that elements were removed, and deletes the key if none is left. */
void zset_key_shrunk(struct call *call, struct bytes key, struct entry *entry, const char *event);

/* Gives `result` to the key in place of whatever it held, or deletes the key if it is empty. Replies with its size. */
void zset_key_store(struct call *call, struct bytes key, struct zset result, const char *event);

/* States the key's new contents as the effect, in place of the command that worked them out. */
void zset_state_stored(struct call *call, struct bytes key, const struct zset *result);

enum element_form {
    ELEMENT_MEMBER,
    ELEMENT_FLAT, /* The member, then the score. */
    ELEMENT_PAIR, /* The same in an array of their own. */
};

/* Starts the usual array of elements, and returns the form that they take in it. */
enum element_form reply_element_array(struct call *call, size_t count, bool with_scores);
void reply_element(struct call *call, struct zset_element element, enum element_form form);
void reply_elements(struct call *call, struct zset_iterator *iterator, enum element_form form);

enum zadd_option {
    ZADD_NX = 1 << 0,
    ZADD_XX = 1 << 1,
    ZADD_CH = 1 << 2,
    ZADD_GT = 1 << 3,
    ZADD_LT = 1 << 4,
    ZADD_INCR = 1 << 5,
};

/* The arguments of ZADD or GEOADD: `count` elements from `first_index` on, each of `stride` words. */
struct zadd {
    unsigned options;
    int first_index, stride, count;
    /* Reads the score of the element at `index`. The member is its last word. */
    bool (*read_score)(struct call *call, int index, double *score);
};

/* Reads those of the `allowed` options that follow the key, and counts the elements after them. */
bool zadd_parse(struct call *call, unsigned allowed, struct zadd *add);

/* Checks every score, then changes the key and replies. */
void zadd_run(struct call *call, const struct zadd *add);
