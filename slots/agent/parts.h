/* parts.h: what the files of the agent call of each other. A `review` draws conclusions from the state as it is, and
 * runs on each tick and after each change.
 *
 * Thread: whoever has the agent. */
#pragma once

#include "slots/agent/orders.h"

enum { TICK_MS = 100, HURRIED_TICK_MS = 5 };

/* How long a candidate counts votes. */
enum { ELECTION_MS = 1500 };

/* How long one of Redis's does. */
static inline int64_t longest_election_ms(const struct agent *agent)
{
    return MAX(2 * agent->options.node_timeout_ms, 2000);
}

static inline struct member *myself(const struct agent *agent) { return agent->topology.myself; }
static inline int64_t elapsed_ms(const struct agent *agent, int64_t since_ms) { return agent->now_ms - since_ms; }
static inline size_t majority(const struct agent *agent) { return topology_voter_count(&agent->topology) / 2 + 1; }
static inline void must_save(struct agent *agent) { agent->agenda.must_save = agent->must_review = true; }

static inline void must_save_and_reroute(struct agent *agent)
{
    must_save(agent);
    agent->agenda.must_reroute = true;
}

static inline bool has_copy(const struct agent *agent)
{
    return myself(agent)->primary && node_id_equal(&agent->readings.copy_of, &myself(agent)->primary->id);
}

/* agenda.c. A packet is drafted, given its body in agenda.bytes, and sent any number of times. */
struct draft {
    size_t start, size;
};

struct packet_header own_header(const struct agent *agent, enum packet_type type);
struct draft draft_with(struct agent *agent, const struct packet_header *header);
struct draft draft_packet(struct agent *agent, enum packet_type type);
struct draft draft_addition(struct agent *agent, enum addition addition);
void send_on(struct agent *agent, struct draft *draft, uint64_t link);
void send_to_peers(struct agent *agent, struct draft *draft);
void link_dial(struct agent *agent, struct member *member);
void link_close(struct agent *agent, struct member *member);
PRINTF_LIKE(3) void agent_log(struct agent *agent, enum log_level level, const char *format, ...);
uint64_t agent_random(struct agent *agent, uint64_t limit);

/* heartbeat.c */
void heartbeat_send(struct agent *agent, const struct packet_header *header, const struct member *to, uint64_t link);
void heartbeat_tell(struct agent *agent, const struct member *to);
void heartbeat_ping(struct agent *agent, struct member *member);
void heartbeat_absorb(struct agent *agent, struct member *sender, const struct packet *packet);
void heartbeat_tick(struct agent *agent);
void heartbeat_review(struct agent *agent);

/* membership.c */
struct member *member_on_link(const struct agent *agent, uint64_t link);
void membership_receive(struct agent *agent, struct member *sender, const struct event *event);
void membership_hear_of(struct agent *agent, const struct gossip *gossip);
void membership_move(struct agent *agent, struct member *member, const struct node_address *address);
void membership_ban(struct agent *agent, const struct node_id *id, int64_t duration_ms);
void membership_remove(struct agent *agent, struct member *member);
void membership_tick(struct agent *agent);

/* merge.c */
bool merge_accepts(struct agent *agent, const struct event *event);
void merge_disguise(const struct agent *agent, const struct packet *stranger, struct packet_header *header);
void merge_take_refusal(struct agent *agent, uint64_t link);

/* claims.c */
void claims_receive(struct agent *agent, struct member *sender, const struct event *event);
void claims_take_update(struct agent *agent, const struct packet *packet);
/* Sends an UPDATE for each owner that has a better claim than the header's. Returns whether there is one. */
bool claims_correct(struct agent *agent, const struct packet_header *header, uint64_t link);
void become_primary(struct agent *agent, struct member *member);
void take_new_epoch(struct agent *agent);

/* failure.c */
void failure_suspect(struct agent *agent, struct member *member);
void failure_note_opinion(struct agent *agent, struct member *member, const struct member *by, bool is_failing);
void failure_note_answer(struct agent *agent, struct member *member);
void failure_take_verdict(struct agent *agent, const struct packet *packet);
void failure_broadcast(struct agent *agent, const struct member *member);
void failure_review(struct agent *agent);

/* quorum.c */
bool quorum_vouches_for(const struct agent *agent, const struct member *member);
void quorum_start(struct agent *agent);
bool quorum_is_reached(const struct agent *agent);
void quorum_settle_pledge(struct agent *agent, struct member *member, const struct packet_header *pong);

/* ledger.c */
void ledger_send_roll(struct agent *agent, const struct member *of, uint64_t round, uint64_t link);
void ledger_send_ballot(struct agent *agent, uint64_t link);
void ledger_receive(struct agent *agent, struct member *sender, const struct event *event);

/* in_sync.c */
void in_sync_begin(struct agent *agent, enum tenure tenure);
void in_sync_concede(struct agent *agent, uint64_t epoch);
void in_sync_start(struct agent *agent);
void in_sync_forget(struct agent *agent, struct member *member);
void in_sync_review(struct agent *agent);

/* election.c */
void election_take_vote(struct agent *agent, struct member *voter, const struct packet_header *header);
void election_abandon(struct agent *agent);
void election_review(struct agent *agent);

/* voter.c */
void voter_consider(struct agent *agent, struct member *candidate, const struct event *event);

/* handover.c */
void handover_ask(struct agent *agent, bool is_forced);
void handover_begin(struct agent *agent, struct member *successor);
void handover_end(struct agent *agent);
void handover_note(struct agent *agent, const struct member *sender, const struct packet_header *header);
bool handover_is_ready(const struct agent *agent);
void handover_review(struct agent *agent);
