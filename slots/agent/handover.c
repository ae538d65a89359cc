/* Manual failover. The replica asks; its primary pauses and says at which offset; the replica, once there, stands for
 * election although nobody has failed. The primary stays paused until it has lost its slots, or time is up. */
#include "slots/agent/parts.h"

/* The pause outlasts the replica's attempt, and the election that may have begun at the end of that. */
enum { ATTEMPT_MS = 5000, PAUSE_MS = ATTEMPT_MS + ELECTION_MS };

void handover_ask(struct agent *agent, bool is_forced)
{
    agent->handover = (struct handover){.ends_ms = agent->now_ms + ATTEMPT_MS, .is_forced = is_forced};
    if (is_forced) return;

    struct draft request = draft_packet(agent, PACKET_HANDOVER);
    send_on(agent, &request, myself(agent)->primary->contact.link);
}

void handover_begin(struct agent *agent, struct member *successor)
{
    if (successor->primary != myself(agent) || member_is_replica(myself(agent))) return;
    agent_log(agent, LOG_NOTICE, "Pausing, so that replica %s can take over", successor->id.text);
    agent->handover = (struct handover){.ends_ms = agent->now_ms + PAUSE_MS, .successor = successor};
    agent->agenda.must_reroute = agent->must_review = true;
}

void handover_end(struct agent *agent)
{
    agent->agenda.must_reroute |= agent_wants_pause(agent);
    agent->handover = (struct handover){0};
}

void handover_note(struct agent *agent, const struct member *sender, const struct packet_header *header)
{
    struct handover *handover = &agent->handover;

    if (!handover->ends_ms || handover->has_offset || sender != myself(agent)->primary ||
        !(header->marks & MARK_PAUSED))
        return;
    handover->has_offset = agent->must_review = true;
    handover->offset = header->offset;
}

bool handover_is_ready(const struct agent *agent)
{
    const struct handover *handover = &agent->handover;
    return handover->is_forced || (handover->has_offset && agent->readings.offset >= handover->offset);
}

void handover_review(struct agent *agent)
{
    struct handover *handover = &agent->handover;

    if (handover->ends_ms && agent->now_ms > handover->ends_ms) {
        agent_log(agent, LOG_WARNING, "The manual failover has timed out");
        handover_end(agent);
    } else if (handover->successor && !handover->has_offset && agent->readings.is_paused &&
               roll_admits(&myself(agent)->roll, &handover->successor->id)) {
        /* Any sooner, and a Redis replica would ask for votes that it cannot get yet. */
        handover->has_offset = true;
        heartbeat_tell(agent, handover->successor);
    }
}
