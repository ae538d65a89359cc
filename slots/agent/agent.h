/* agent.h: one node's part in the cluster: membership, failure detection, failover, and which replicas it waits for.
 * It does no I/O. Events and the time go in, and an agenda comes out, which a server or a simulator carries out.
 * docs/cluster.md gives the argument for why no acknowledged write is lost.
 *
 * Thread:    any, one at a time.
 * Invariant: disk before wire. If the agenda says `must_save`, the host saves the topology before it acts on anything
 *            else. A node that forgot a vote or a roll in a crash could contradict it. */
#pragma once

#include "net/log.h"
#include "slots/packet.h"
#include "slots/topology.h"

/* The host may change these between steps. */
struct agent_options {
    int64_t node_timeout_ms;
    int64_t validity_factor; /* Node timeouts without its primary that make a replica too old, unless on a roll. */
    bool is_auto;            /* See merge.c. */
    bool awaits_replicas, requires_full_coverage, never_fails_over, follows_when_emptied;
    struct node_address address; /* With an ip only if one is announced. */
    const char *hostname, *name;
};

/* What the host knows of the data. It brings these, and each member's feed, up to date before a step. */
struct readings {
    uint64_t offset;
    struct node_id copy_of; /* The primary that the data is a whole copy of, as received since this process started. */
    bool is_linked;         /* To that primary. */
    bool is_paused;         /* The offset stands still, as agent_wants_pause asked. */
    bool holds_keys;        /* Must be exact for a packet that agent_weighs_keys. */
};

enum event_kind { EVENT_TICK, EVENT_PACKET, EVENT_LINK_LOST, EVENT_LINK_REFUSED };

/* The agent numbers the links that it opens with even numbers; the host gives odd ones to those that it accepts. */
struct event {
    enum event_kind kind;
    uint64_t link;
    const struct packet *packet;
    const char *peer_ip, *local_ip;
};

enum action_kind { ACTION_DIAL, ACTION_SEND, ACTION_CLOSE, ACTION_LOG };

/* A link takes packets from the moment it is dialled. An action on a link that is gone does nothing. */
struct action {
    enum action_kind kind;
    enum log_level level;
    uint64_t link;
    size_t start, size; /* In the agenda's bytes: a packet, a line for the log, or a struct node_address. */
};

struct agenda {
    bool must_save;
    bool must_reroute; /* Where keys are served has changed, or whether they are. */
    struct buffer actions, bytes;
};

/* How sure a primary is that it may acknowledge writes. */
enum tenure {
    TENURE_CONFIRMED,
    TENURE_NEW,       /* It serves, but acknowledges nothing until a majority has stored its roll. */
    TENURE_RESUMING,  /* The same after a restart, but it serves neither clients nor replicas. */
    TENURE_RESTARTED, /* Before that: it does not know yet whether it has lost writes. */
};

struct election {
    int64_t earliest_ms, starts_ms, ends_ms, retry_ms;
    uint64_t epoch; /* 0 unless it is asking for votes. */
    int attempts;
    bool has_missed_primary; /* There was no link to it when the votes were asked for. */
};

/* A manual failover, on either side. */
struct handover {
    int64_t ends_ms;          /* 0 if there is none. */
    struct member *successor; /* On the primary. */
    bool has_offset;          /* The primary has paused, and has said where. */
    uint64_t offset;
    bool is_forced;
};

/* The asking of the voters to store this node's roll. */
struct roll_call {
    bool is_under_way, is_spoilt;
    uint64_t round;
    int64_t since_ms;
};

struct ban {
    struct node_id id;
    int64_t until_ms;
};

struct agent {
    struct agent_options options;
    struct readings readings;
    struct topology topology;
    struct agenda agenda;
    struct slot_set lost; /* Slots that others have taken from this primary. The host drops their keys and clears it. */
    struct slot_set kept; /* Set by the host: slots that a transfer brings here, which no claim takes away again. */
    bool is_up;           /* Whether keys are served. */
    enum tenure tenure;

    /* The rest is the agent's own. */
    int64_t now_ms, ticked_ms, linked_ms, yielded_ms, complained_ms, refused_ms;
    int64_t disputed_ms; /* When a voter first declined to vouch for this primary, which still needs that; or 0. */
    uint64_t random_state, last_link;
    bool must_review, must_announce, must_introduce, must_accuse;
    struct election election;
    struct handover handover;
    struct roll_call roll_call;
    struct ban *bans;
    size_t ban_count;
};

/* The caller has set the options, and either loaded the topology or left it empty, for a new node. Times are those of
 * a steady clock that started at about the Unix time. */
void agent_start(struct agent *agent, uint64_t seed, const struct node_id *id_if_new, int64_t now_ms);
void agent_free(struct agent *agent);

void agent_step(struct agent *agent, const struct event *event, int64_t now_ms);

/* When the next tick is due. INT64_MAX for a node that is alone. */
int64_t agent_due_ms(const struct agent *agent);

/* Whether this packet may make the node give its slots up for having no keys. */
bool agent_weighs_keys(const struct agent *agent, const struct packet *packet);

static inline bool agent_wants_pause(const struct agent *agent) { return agent->handover.successor; }
static inline bool agent_may_feed(const struct agent *agent) { return agent->tenure < TENURE_RESUMING; }

/* A write may be acknowledged if the first holds, and once every member for which the second holds has it. */
static inline bool agent_may_acknowledge(const struct agent *agent) { return agent->tenure == TENURE_CONFIRMED; }
static inline bool member_is_awaited(const struct member *member) { return member->feed.standing != STANDING_OUT; }

/* The replication offset that this node tells its peers. */
uint64_t agent_offset(const struct agent *agent);

/* To every peer, or with PACKET_PUBLISH_SHARD to those of this node's shard. */
void agent_publish(struct agent *agent, enum packet_type type, struct bytes channel, struct bytes message);

/* Like any packet, it is lost if the link breaks. */
void agent_send_addition(struct agent *agent, const struct member *to, enum addition addition, struct bytes payload);

static inline size_t agenda_count(const struct agenda *agenda) { return agenda->actions.size / sizeof(struct action); }

static inline const struct action *agenda_action(const struct agenda *agenda, size_t index)
{
    return (const struct action *)(const void *)agenda->actions.data + index;
}

static inline struct bytes agenda_bytes(const struct agenda *agenda, const struct action *action)
{
    return bytes_slice(buffer_bytes(&agenda->bytes), action->start, action->start + action->size);
}

void agenda_free(struct agenda *agenda);
