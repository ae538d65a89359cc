/* orders.h: what an operator tells an agent. The caller has checked that the order makes sense, and gives it between
 * two ticks: the first tells the agent the time, and the second draws the consequences.
 *
 * Thread: whoever has the agent. */
#pragma once

#include "slots/agent/agent.h"

enum failover_mode {
    FAILOVER_AGREED,   /* The primary pauses until this replica has caught up. */
    FAILOVER_FORCED,   /* Only the voters are asked. */
    FAILOVER_TAKEOVER, /* Nobody is. */
};

void agent_meet(struct agent *agent, const struct node_address *address);

/* Gossip does not bring the member back for a minute. */
void agent_forget(struct agent *agent, struct member *member);
bool agent_has_banned(const struct agent *agent, const struct node_id *id);

/* Forgets all peers and slots. With a new id, the epochs start over too. */
void agent_reset(struct agent *agent, const struct node_id *new_id);

void agent_replicate(struct agent *agent, struct member *primary);

/* Whether a replica has every write that its primary has acknowledged, or has been promised nothing of the kind. */
bool agent_is_electable(const struct agent *agent);
void agent_fail_over(struct agent *agent, enum failover_mode mode);

/* Without an owner, leaves the slots unassigned. No keys are dropped. */
void agent_assign(struct agent *agent, const struct slot_set *slots, struct member *owner);
void agent_set_move(struct agent *agent, struct slot_move move);

/* Ends the moving of slots: they get their owner, and if that is this node, an epoch that makes the others agree. */
void agent_finish_move(struct agent *agent, const struct slot_set *slots, struct member *owner);

void agent_set_epoch(struct agent *agent, uint64_t epoch);

/* Takes a new config epoch without asking anyone, unless it has the highest already. Returns whether it did. */
bool agent_bump_epoch(struct agent *agent);

size_t agent_suspicion_count(struct agent *agent, struct member *member);
