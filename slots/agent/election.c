/* A candidate's side of an election: whether it stands, when, and what it does on winning.
 *
 * A primary stands too, for its own slots, if they were voted to a replica that has not been heard of since. That one
 * may have won, so only a later election can shut it out. */
#include "slots/agent/parts.h"

enum { JITTER_MS = 30, OTHER_SHARD_MS = 100, SIBLING_MS = 500, OFFSET_EXCHANGE_MS = 200, BACKOFFS_MAX = 4 };

/* A replica on a roll is never too old: its primary has acknowledged nothing without it. */
static bool is_too_old(const struct agent *agent)
{
    const struct agent_options *options = &agent->options;

    return options->validity_factor && !roll_is_binding(&myself(agent)->primary->roll) &&
           elapsed_ms(agent, agent->linked_ms) > (options->validity_factor + 1) * options->node_timeout_ms;
}

bool agent_is_electable(const struct agent *agent)
{
    const struct roll *roll = &myself(agent)->primary->roll;
    return roll_admits(roll, &myself(agent)->id) && (has_copy(agent) || !roll_is_binding(roll));
}

/* Its own vote is in doubt, so the others must be a majority without it. */
static bool should_stand_again(const struct agent *agent)
{
    return agent->disputed_ms && elapsed_ms(agent, agent->disputed_ms) > agent->options.node_timeout_ms &&
           member_is_voter(myself(agent)) && topology_voter_count(&agent->topology) > majority(agent);
}

static bool should_stand(const struct agent *agent)
{
    const struct member *primary = myself(agent)->primary;

    if (!primary) return should_stand_again(agent);
    if (!primary->slot_count || !agent_is_electable(agent)) return false;
    if (!has_copy(agent) && !agent->handover.is_forced) return false;
    if (handover_is_ready(agent)) return true;
    return primary->flags & NODE_FAILED && !agent->options.never_fails_over && !is_too_old(agent);
}

static bool goes_first(const struct agent *agent, const struct member *sibling)
{
    const struct member *me = myself(agent);
    const struct roll *roll = &me->primary->roll;

    if (member_is_failing(sibling) || sibling->flags & NODE_NO_FAILOVER || !roll_admits(roll, &sibling->id))
        return false;
    /* All on a roll are good enough, and ids give an order on which they agree without talking. */
    if (!roll_is_binding(roll) && sibling->contact.offset != agent_offset(agent))
        return sibling->contact.offset > agent_offset(agent);
    return strcmp(sibling->id.text, me->id.text) < 0;
}

/* Candidates take turns, because two that ask in one epoch split the votes. */
static int64_t turn_ms(const struct agent *agent)
{
    const struct member *me = myself(agent);
    int64_t wait_ms = 0;

    FOR_EACH_MEMBER(member, &agent->topology) {
        if (member != me && member->primary == me->primary && goes_first(agent, member)) wait_ms += SIBLING_MS;
        if (member->slot_count && member_is_failing(member) && strcmp(member->id.text, me->primary->id.text) < 0)
            wait_ms += OTHER_SHARD_MS;
    }
    return wait_ms;
}

static void open_election(struct agent *agent)
{
    int attempts = agent->election.attempts;

    agent->election = (struct election){
        .attempts = attempts + 1,
        .epoch = topology_next_epoch(&agent->topology),
        .ends_ms = agent->now_ms + ELECTION_MS,
        .retry_ms = agent->now_ms + longest_election_ms(agent) +
                    (int64_t)agent_random(agent, SIBLING_MS << MIN(attempts, BACKOFFS_MAX)),
    };
    agent->roll_call.is_under_way = false;
    must_save(agent);
    quorum_start(agent);
    agent_log(agent, LOG_NOTICE, "Standing for election in epoch %lu", agent->election.epoch);
}

static struct draft vote_request(struct agent *agent, bool is_manual)
{
    struct packet_header header = own_header(agent, PACKET_VOTE_REQUEST);

    if (is_manual) header.marks |= MARK_FORCED;
    return draft_with(agent, &header);
}

static void ask_for_votes(struct agent *agent, bool is_manual)
{
    struct draft request = vote_request(agent, is_manual);
    send_to_peers(agent, &request);
}

/* A primary that has restarted and yields votes too, but the election may have begun before the link to it was back. */
static void ask_primary_once_linked(struct agent *agent)
{
    const struct member *primary = myself(agent)->primary;

    if (!primary->contact.is_connected || agent->topology.current_epoch != agent->election.epoch) return;
    agent->election.has_missed_primary = false;
    ledger_send_roll(agent, primary, 0, primary->contact.link);
    struct draft request = vote_request(agent, false);
    send_on(agent, &request, primary->contact.link);
}

static void stand_as_successor(struct agent *agent)
{
    const struct member *primary = myself(agent)->primary;
    bool is_manual = handover_is_ready(agent);
    bool is_out_of_reach = !primary->contact.is_connected ||
                           elapsed_ms(agent, primary->contact.heard_ms) > agent->options.node_timeout_ms / 2;

    open_election(agent);
    /* What the voters must know goes ahead on the same links, so there is no need to wait for it to spread. To
     * repeat a verdict about a primary that is back would keep that alive for ever. */
    if (!is_manual && is_out_of_reach) failure_broadcast(agent, primary);
    FOR_EACH_MEMBER(member, &agent->topology)
        if (member_is_voter(member) && member_is_slotd(primary))
            ledger_send_roll(agent, primary, 0, member->contact.link);
    ask_for_votes(agent, is_manual);
    agent->election.has_missed_primary = !is_manual && member_is_slotd(primary) && !primary->contact.is_connected;
}

static void schedule(struct agent *agent)
{
    const struct member *me = myself(agent);
    struct election *election = &agent->election;

    election->earliest_ms = agent->now_ms + (int64_t)agent_random(agent, JITTER_MS);
    if (roll_is_binding(&me->primary->roll)) return;
    FOR_EACH_MEMBER(member, &agent->topology) {
        if (member == me || member->primary != me->primary) continue;
        heartbeat_tell(agent, member);
        election->earliest_ms = agent->now_ms + OFFSET_EXCHANGE_MS;
    }
}

static void concede(struct agent *agent)
{
    if (agent->election.epoch) in_sync_concede(agent, agent->election.epoch);
    agent->election.epoch = 0;
}

void election_abandon(struct agent *agent)
{
    concede(agent);
    agent->election = (struct election){0};
}

void election_review(struct agent *agent)
{
    struct election *election = &agent->election;

    if (agent->readings.is_linked) agent->linked_ms = agent->now_ms;
    if (!should_stand(agent)) {
        concede(agent);
        *election = (struct election){.retry_ms = election->retry_ms};
        return;
    }
    if (agent->now_ms > election->ends_ms) concede(agent);
    if (election->epoch && election->has_missed_primary && myself(agent)->primary) ask_primary_once_linked(agent);
    if (agent->now_ms < election->retry_ms) return;
    if (!myself(agent)->primary) {
        open_election(agent);
        ask_for_votes(agent, false);
        return;
    }
    if (!election->earliest_ms) schedule(agent);
    election->starts_ms = election->earliest_ms + turn_ms(agent);
    if (agent->now_ms >= election->starts_ms || handover_is_ready(agent)) stand_as_successor(agent);
}

static void succeed_primary(struct agent *agent, uint64_t epoch, enum tenure tenure)
{
    struct member *me = myself(agent), *predecessor = me->primary;

    agent_log(agent, LOG_WARNING, "Taking over from %s in epoch %lu", predecessor->id.text, epoch);
    become_primary(agent, me);
    me->config_epoch = epoch;
    topology_assign(&agent->topology, &predecessor->slots, me);
    agent->election = (struct election){0};
    agent->must_announce = true;
    handover_end(agent);
    in_sync_begin(agent, tenure);
}

static void stay_primary(struct agent *agent, uint64_t epoch)
{
    agent_log(agent, LOG_WARNING, "Keeping this node's slots in epoch %lu", epoch);
    myself(agent)->config_epoch = MAX(myself(agent)->config_epoch, epoch);
    agent->election = (struct election){0};
    agent->disputed_ms = 0;
    agent->must_announce = true;
    must_save(agent);
}

void election_take_vote(struct agent *agent, struct member *voter, const struct packet_header *header)
{
    const struct election *election = &agent->election;

    if (!election->epoch || header->current_epoch < election->epoch || agent->now_ms > election->ends_ms) return;
    voter->contact.agrees = true;
    if (!should_stand(agent) || !quorum_is_reached(agent)) return;
    if (myself(agent)->primary)
        succeed_primary(agent, election->epoch, TENURE_NEW);
    else
        stay_primary(agent, election->epoch);
}

void agent_fail_over(struct agent *agent, enum failover_mode mode)
{
    if (mode == FAILOVER_TAKEOVER) {
        succeed_primary(agent, topology_next_epoch(&agent->topology), TENURE_CONFIRMED);
        return;
    }
    election_abandon(agent);
    handover_ask(agent, mode == FAILOVER_FORCED);
}
