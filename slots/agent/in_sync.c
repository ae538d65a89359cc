/* A primary's roll: which replicas it waits for, and so which may succeed it.
 *
 * Invariant: this node acknowledges a write without a replica only if a majority of the voters has stored a roll
 * without that replica, and no later roll names it. So waiting starts before a replica goes on the roll, and ends after
 * it has come off. */
#include "slots/agent/parts.h"

enum { WAITING_COMPLAINT_MS = 10000, REDIS_ACK_PERIOD_MS = 1000 };

static void start_round(struct agent *agent)
{
    agent->roll_call = (struct roll_call){true, .round = agent->roll_call.round + 1, .since_ms = agent->now_ms};
    quorum_start(agent);
    FOR_EACH_MEMBER(member, &agent->topology) member->contact.roll_sent_ms = 0;
}

static bool needs_majority(const struct agent *agent)
{
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member->feed.standing == STANDING_LEAVING) return true;
    return agent->tenure == TENURE_NEW || agent->tenure == TENURE_RESUMING;
}

static void publish_roll(struct agent *agent)
{
    struct roll *roll = &myself(agent)->roll;

    /* With the time in it, the serial rises even for a node that has come back from an old file. */
    roll->serial = MAX(roll->serial + 1, (uint64_t)agent->now_ms);
    roll->is_open = !agent->options.awaits_replicas;
    roll->count = 0;
    FOR_EACH_MEMBER(member, &agent->topology) {
        if (member->feed.standing == STANDING_IN_SYNC && !roll->is_open) roll->ids[roll->count++] = member->id;
        member->contact.roll_sent_ms = 0;
    }
    agent->roll_call.is_under_way = false;
    must_save(agent);
}

static void set_tenure(struct agent *agent, enum tenure tenure)
{
    agent->tenure = tenure;
    agent->roll_call.is_under_way = false;
    agent->yielded_ms = agent->disputed_ms = 0;
}

void in_sync_begin(struct agent *agent, enum tenure tenure)
{
    FOR_EACH_MEMBER(member, &agent->topology) member->feed = (struct feed){0};
    set_tenure(agent, agent->options.awaits_replicas ? tenure : TENURE_CONFIRMED);
    publish_roll(agent);
}

void in_sync_concede(struct agent *agent, uint64_t epoch)
{
    myself(agent)->roll.conceded_epoch = epoch;
    publish_roll(agent);
}

void in_sync_start(struct agent *agent)
{
    const struct member *me = myself(agent);

    agent->roll_call.round = 1;
    agent->complained_ms = agent->now_ms;
    if (!me->slot_count || agent->topology.count == 1) {
        in_sync_begin(agent, TENURE_CONFIRMED);
        return;
    }
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member != me && roll_is_binding(&me->roll) && roll_admits(&me->roll, &member->id))
            member->feed.standing = STANDING_IN_SYNC;
    set_tenure(agent, TENURE_RESTARTED);
    publish_roll(agent);
}

void in_sync_forget(struct agent *agent, struct member *member)
{
    if (member->feed.standing < STANDING_IN_SYNC) return;
    member->feed.standing = STANDING_OUT;
    if (agent->tenure == TENURE_CONFIRMED) set_tenure(agent, TENURE_NEW);
    publish_roll(agent);
}

/* Declaring itself failed starts an election that any kind of replica and voter understands. */
static void yield_to(struct agent *agent, const struct member *replica)
{
    if (!agent->yielded_ms)
        agent_log(agent, LOG_WARNING, "Replica %s may have writes that this node lost in its restart; yielding to it",
                  replica->id.text);
    if (elapsed_ms(agent, agent->yielded_ms) < agent->options.node_timeout_ms / 4) return;
    agent->yielded_ms = agent->now_ms;
    failure_broadcast(agent, myself(agent));
}

/* A replica on the roll has every acknowledged write, unless it has restarted too, and then it gives offset 0. */
static void compare_with_replicas(struct agent *agent)
{
    const struct member *missing = NULL;
    bool has_witness = false;

    FOR_EACH_MEMBER(member, &agent->topology) {
        if (member->feed.standing != STANDING_IN_SYNC) continue;

        uint64_t offset = member->primary == myself(agent) ? member->contact.answered_offset : 0;
        if (!member->contact.pong_ms) {
            missing = member;
        } else if (offset > agent->readings.offset) {
            yield_to(agent, member);
            return;
        } else {
            has_witness |= offset > 0;
        }
    }
    if (has_witness || !missing) {
        set_tenure(agent, TENURE_RESUMING);
    } else if (elapsed_ms(agent, agent->complained_ms) > WAITING_COMPLAINT_MS) {
        agent->complained_ms = agent->now_ms;
        agent_log(agent, LOG_WARNING,
                  "Serving nothing until replica %s says whether it has writes that this node lacks. If it is gone "
                  "for good, use CLUSTER FORGET",
                  missing->id.text);
    }
}

static void set_goal(struct agent *agent, struct feed *feed)
{
    feed->has_goal = true;
    feed->goal = agent->readings.offset;
    feed->goal_ms = agent->now_ms;
}

static size_t awaited_count(const struct agent *agent)
{
    size_t count = 0;

    FOR_EACH_MEMBER(member, &agent->topology) count += member_is_awaited(member);
    return count;
}

static enum standing next_standing(struct agent *agent, struct member *member)
{
    struct feed *feed = &member->feed;
    bool is_fed = feed->is_online && member->primary == myself(agent) && !member_is_failing(member) &&
                  agent->options.awaits_replicas && myself(agent)->slot_count;
    bool has_arrived = feed->has_goal && feed->acknowledged >= feed->goal;
    int64_t taken_ms = elapsed_ms(agent, feed->goal_ms), timeout_ms = agent->options.node_timeout_ms;

    if (feed->standing == STANDING_LEAVING) return STANDING_LEAVING;
    if (!is_fed || (feed->standing != STANDING_OUT && feed->has_goal && !has_arrived && taken_ms > timeout_ms)) {
        feed->has_goal = false;
        return feed->standing == STANDING_IN_SYNC ? STANDING_LEAVING : STANDING_OUT;
    }
    if (has_arrived || !feed->has_goal) set_goal(agent, feed);
    if (feed->standing != STANDING_OUT) return has_arrived ? STANDING_IN_SYNC : feed->standing;

    /* Waiting for a replica that is far behind would stall every write, unless they are paused for it anyway. */
    bool is_near =
        has_arrived && taken_ms <= TICK_MS + timeout_ms / 4 + (member_is_slotd(member) ? 0 : REDIS_ACK_PERIOD_MS);
    if (!(is_near || member == agent->handover.successor) || awaited_count(agent) == ROLL_MAX) return STANDING_OUT;
    /* Its goal is an offset from after the host has begun to wait. */
    feed->has_goal = feed->is_held_for = false;
    return STANDING_JOINING;
}

static void review_standings(struct agent *agent)
{
    bool has_changed = myself(agent)->roll.is_open == agent->options.awaits_replicas;

    FOR_EACH_MEMBER(member, &agent->topology) {
        struct feed *feed = &member->feed;

        if (!member_is_awaited(member) && !feed->is_online && !feed->has_goal) continue;
        if (feed->standing == STANDING_JOINING && feed->is_online && !feed->is_held_for) continue;

        enum standing standing = next_standing(agent, member);
        if (standing == feed->standing) continue;
        feed->standing = standing;
        if (standing < STANDING_IN_SYNC) continue;
        has_changed = true;
        agent_log(agent, standing == STANDING_IN_SYNC ? LOG_NOTICE : LOG_WARNING, "Replica %s is %s", member->id.text,
                  standing == STANDING_IN_SYNC ? "in sync" : "out of sync");
    }
    if (has_changed) publish_roll(agent);
}

static void review_roll_call(struct agent *agent)
{
    struct roll_call *call = &agent->roll_call;

    /* There is one poll of the voters at a time. */
    if (!needs_majority(agent) || agent->election.epoch) return;
    if (!call->is_under_way ||
        (call->is_spoilt && elapsed_ms(agent, call->since_ms) > agent->options.node_timeout_ms / 4))
        start_round(agent);

    /* Other servers store no rolls. Waiting for them would stop the node for good, so being there has to do. */
    FOR_EACH_MEMBER(member, &agent->topology)
        if (!member_is_slotd(member)) member->contact.agrees = member->contact.pong_ms && !member_is_failing(member);
    myself(agent)->contact.agrees = true;
    if (myself(agent)->slot_count && !(quorum_vouches_for(agent, myself(agent)) && quorum_is_reached(agent))) return;

    FOR_EACH_MEMBER(member, &agent->topology)
        if (member->feed.standing == STANDING_LEAVING) member->feed.standing = STANDING_OUT;
    set_tenure(agent, TENURE_CONFIRMED);
}

/* Every peer gets the roll, since any may become a voter. */
static void spread_roll(struct agent *agent)
{
    const struct member *me = myself(agent);

    FOR_EACH_MEMBER(member, &agent->topology) {
        struct contact *contact = &member->contact;
        bool is_polled = agent->roll_call.is_under_way && member_is_voter(member) && !contact->agrees;
        int64_t interval_ms = member_is_slotd(member) && !contact->ping_ms ? TICK_MS : agent->options.node_timeout_ms;

        if (!contact->is_connected || (contact->stored_serial == me->roll.serial && !is_polled)) continue;
        if (elapsed_ms(agent, contact->roll_sent_ms) < interval_ms) continue;
        contact->roll_sent_ms = agent->now_ms;
        ledger_send_roll(agent, me, agent->roll_call.round, contact->link);
    }
}

void in_sync_review(struct agent *agent)
{
    if (agent->tenure == TENURE_RESTARTED) compare_with_replicas(agent);
    if (agent_may_feed(agent)) review_standings(agent);
    review_roll_call(agent);
    spread_roll(agent);
}
