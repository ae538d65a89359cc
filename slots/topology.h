/* topology.h: the cluster as one node sees it: the members, their roles and their slots.
 *
 * Thread:     whoever has the agent.
 * Invariants: members are sorted by id; no slot has two owners; a replica owns none.
 * Lifetime:   a member stays where it is until it is removed. */
#pragma once

#include "slots/identity.h"
#include "slots/slot_set.h"

enum { MEMBERS_MAX = 4096, ROLL_MAX = 16 };

/* The replicas that may succeed a primary, because it has acknowledged no write that they lack. */
struct roll {
    uint64_t serial;         /* The primary raises it with each change. 0 for a node that is not slotd. */
    bool is_open;            /* It waits for nobody, so any replica may. */
    uint64_t conceded_epoch; /* Of the last election that its owner lost, which releases those who voted for it. */
    size_t count;
    struct node_id ids[ROLL_MAX];
};

/* A vote that a member was given, and may have won with. */
struct pledge {
    uint64_t epoch; /* 0 for none. */
    int slot;       /* One of those at stake. */
    int64_t since_ms;
};

enum greeting {
    GREETING_PING,  /* It asked to meet, or is known already. */
    GREETING_PROBE, /* Before a MEET, which cannot be taken back, a PING shows what it owns. */
    GREETING_MEET,
};

struct suspicion {
    const struct member *by;
    int64_t at_ms;
};

/* What this node has seen of a member since it started. A time of 0 is never. */
struct contact {
    uint64_t link; /* The one that this node opened, or 0. */
    bool is_connected, takes_extensions, claims_all;
    bool must_confirm; /* What it said last may have been overtaken on the other link, so it is pinged soon. */
    enum greeting greeting;
    int64_t added_ms, dialled_ms, heard_ms, pong_ms, failed_ms, voted_about_ms;
    int64_t ping_ms; /* Of the oldest unanswered ping. */
    uint64_t offset;
    uint64_t answered_offset; /* From an answer to a ping, and so not from before this node started. */
    struct suspicion *suspicions;
    size_t suspicion_count;

    uint64_t stored_serial; /* Of this node's roll. */
    int64_t roll_sent_ms;
    bool agrees, is_doubted; /* In the poll under way; see agent/quorum.c. */
};

/* How this node, as a primary, treats one of its replicas. */
enum standing {
    STANDING_OUT,     /* Not awaited. */
    STANDING_JOINING, /* Awaited, but it may still lack what was acknowledged before. */
    STANDING_IN_SYNC, /* Awaited, and on the roll. */
    STANDING_LEAVING, /* Off the roll, but awaited until a majority has stored that. */
};

struct feed {
    /* The host keeps these three up to date. */
    bool is_online;
    bool is_held_for;      /* The host has begun to hold replies for it, and read its own offset after that. */
    uint64_t acknowledged; /* An offset in the replication stream. */

    enum standing standing;
    bool has_goal;
    uint64_t goal;   /* An offset that it has yet to reach... */
    int64_t goal_ms; /* ...and since when. */
};

struct member {
    struct node_id id, shard_id;
    unsigned flags;
    int slot_count;
    struct member *primary; /* NULL also for a replica whose primary is unknown. */
    uint64_t config_epoch;
    struct node_address address;
    struct contact contact;
    struct feed feed;
    struct pledge pledge;
    struct roll roll;
    char hostname[NAME_SIZE], name[NAME_SIZE];
    struct slot_set slots;
    struct slot_set disowned; /* Those of its slots that it has stopped claiming, and that nobody else has claimed. */
};

/* A slot that CLUSTER SETSLOT has opened on this node. */
struct slot_move {
    int slot;
    bool is_import;
    struct member *peer;
};

struct topology {
    struct member *myself, **members;
    size_t count;
    uint64_t current_epoch, last_vote_epoch;
    struct slot_move *moves;
    size_t move_count;
    bool bus_has_tls; /* A setting, which says what kind each member's ports are. */
};

/* The body may remove `member_`, but may add or remove no other. */
#define FOR_EACH_MEMBER(member_, topology)                                                  \
    for (struct member * member_, **member_##_at = (topology)->members + (topology)->count; \
         member_##_at > (topology)->members && ((member_) = *--member_##_at, 1);)

void topology_free(struct topology *topology);

/* 0 if the member has no port of that kind. */
static inline uint16_t member_port(const struct topology *topology, const struct member *member, bool over_tls)
{
    return over_tls == topology->bus_has_tls ? member->address.port : member->address.other_port;
}

/* Where the id is among the members, or belongs. */
size_t topology_position(const struct topology *topology, const struct node_id *id);
struct member *topology_find(const struct topology *topology, const struct node_id *id);
/* The id must be new. */
struct member *topology_add(struct topology *topology, const struct node_id *id, unsigned flags);
void topology_rename(struct topology *topology, struct member *member, const struct node_id *id);
void topology_remove(struct topology *topology, struct member *member);

struct member *topology_owner(const struct topology *topology, int slot);
/* Takes the slots from whoever has them. Without an owner, they are left unassigned. */
void topology_assign(struct topology *topology, const struct slot_set *slots, struct member *owner);

const struct slot_move *topology_move(const struct topology *topology, int slot);
/* Without a peer, closes the slot. */
void topology_set_move(struct topology *topology, struct slot_move move);

/* Stays at the last epoch, since no peer would read a packet with a higher one. */
static inline uint64_t topology_next_epoch(struct topology *topology)
{
    return topology->current_epoch += topology->current_epoch < EPOCH_MAX;
}

size_t topology_voter_count(const struct topology *topology);
size_t topology_replica_count(const struct topology *topology, const struct member *primary);

static inline bool member_is_voter(const struct member *member) { return member->slot_count; }
static inline bool member_is_replica(const struct member *member) { return member->flags & NODE_REPLICA; }
static inline bool member_is_failing(const struct member *member)
{
    return member->flags & (NODE_SUSPECTED | NODE_FAILED);
}
static inline bool member_is_peer(const struct member *member)
{
    return !(member->flags & (NODE_MYSELF | NODE_HANDSHAKE));
}
static inline bool member_is_slotd(const struct member *member) { return member->roll.serial; }

/* The member's primary if it has one, else itself. */
static inline const struct member *member_leader(const struct member *member)
{
    return member->primary ? member->primary : member;
}

/* Whether the roll is a promise: its owner is slotd, and waits for its replicas. */
static inline bool roll_is_binding(const struct roll *roll) { return roll->serial && !roll->is_open; }
bool roll_admits(const struct roll *roll, const struct node_id *id);
