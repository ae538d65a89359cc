/* Polls of the voters, for an election or for a roll. Both rest on any two majorities having a voter in common, but a
 * failover replaces a voter, and the old one may not know. So each answer names the voters that its sender vouches for,
 * and a voter counts only if all who answered vouch for it. Nobody vouches for a voter whose slots it has voted away,
 * until it knows that this election was lost. */
#include "slots/agent/parts.h"

bool quorum_vouches_for(const struct agent *agent, const struct member *member)
{
    if (!member_is_voter(member)) return false;
    FOR_EACH_MEMBER(candidate, &agent->topology) {
        const struct pledge *pledge = &candidate->pledge;

        if (pledge->epoch > member->config_epoch && pledge->epoch != candidate->roll.conceded_epoch &&
            slot_set_has(&member->slots, pledge->slot))
            return false;
    }
    return true;
}

void quorum_start(struct agent *agent)
{
    FOR_EACH_MEMBER(member, &agent->topology) member->contact.agrees = member->contact.is_doubted = false;
}

bool quorum_is_reached(const struct agent *agent)
{
    size_t count = 0;

    FOR_EACH_MEMBER(member, &agent->topology)
        count += member->contact.agrees && !member->contact.is_doubted && quorum_vouches_for(agent, member);
    return count >= majority(agent);
}

/* One that has not conceded, as Redis never does, has lost if, asked after it must have stopped counting, it shows
 * nothing of a victory. */
void quorum_settle_pledge(struct agent *agent, struct member *member, const struct packet_header *pong)
{
    struct pledge *pledge = &member->pledge;

    if (!pledge->epoch || member->contact.ping_ms <= pledge->since_ms + longest_election_ms(agent)) return;
    if (pong->config_epoch >= pledge->epoch && slot_set_has(pong->slots, pledge->slot)) return;
    *pledge = (struct pledge){0};
    must_save(agent);
}
