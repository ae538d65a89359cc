/* Failure detection. A node suspects a peer that is silent for the node timeout, or that refuses a connection. A peer
 * that a majority of the voters suspects has failed. */
#include "net/memory.h"
#include "slots/agent/parts.h"

void failure_suspect(struct agent *agent, struct member *member)
{
    if (!member_is_peer(member) || member_is_failing(member)) return;
    member->flags |= NODE_SUSPECTED;
    agent->must_accuse |= member_is_voter(myself(agent));
    agent->must_review = true;
    agent_log(agent, LOG_VERBOSE, "Node %s does not answer", member->id.text);
}

void failure_note_opinion(struct agent *agent, struct member *member, const struct member *by, bool is_failing)
{
    struct contact *contact = &member->contact;
    size_t at = 0;

    while (at < contact->suspicion_count && contact->suspicions[at].by != by) at++;
    if (!is_failing || !member_is_voter(by)) {
        if (at < contact->suspicion_count) contact->suspicions[at] = contact->suspicions[--contact->suspicion_count];
        return;
    }
    if (at == contact->suspicion_count) {
        contact->suspicions = mem_realloc(contact->suspicions, ++contact->suspicion_count * sizeof(struct suspicion));
        agent->must_review |= member->flags & NODE_SUSPECTED;
    }
    contact->suspicions[at] = (struct suspicion){by, agent->now_ms};
}

size_t agent_suspicion_count(struct agent *agent, struct member *member)
{
    struct contact *contact = &member->contact;

    for (size_t i = contact->suspicion_count; i--;) {
        const struct suspicion *suspicion = &contact->suspicions[i];
        if (!member_is_voter(suspicion->by) || elapsed_ms(agent, suspicion->at_ms) > 2 * agent->options.node_timeout_ms)
            contact->suspicions[i] = contact->suspicions[--contact->suspicion_count];
    }
    return contact->suspicion_count;
}

void failure_note_answer(struct agent *agent, struct member *member)
{
    struct contact *contact = &member->contact;

    agent->must_review |= member_is_failing(member) || !contact->pong_ms;
    contact->pong_ms = contact->heard_ms = agent->now_ms;
    contact->ping_ms = 0;
    contact->is_connected = true;
    member->flags &= ~NODE_SUSPECTED;
    if (!(member->flags & NODE_FAILED)) return;

    /* A replica that can succeed it gets time to finish an election. */
    bool has_heir =
        roll_is_binding(&member->roll) ? member->roll.count : topology_replica_count(&agent->topology, member);
    if (member->slot_count && has_heir && elapsed_ms(agent, contact->failed_ms) < 2 * agent->options.node_timeout_ms)
        return;
    member->flags &= ~NODE_FAILED;
    agent_log(agent, LOG_NOTICE, "Node %s is back", member->id.text);
}

static void mark_failed(struct agent *agent, struct member *member)
{
    if (member->flags & NODE_FAILED) return;
    member->flags = (member->flags & ~NODE_SUSPECTED) | NODE_FAILED;
    member->contact.failed_ms = agent->now_ms;
    agent->must_review = true;
    agent_log(agent, LOG_WARNING, "Node %s at %s:%u has failed", member->id.text, member->address.ip,
              member->address.port);
}

void failure_take_verdict(struct agent *agent, const struct packet *packet)
{
    struct member *member = topology_find(&agent->topology, &packet->subject);

    if (!member || !member_is_peer(member)) return;
    mark_failed(agent, member);
    member->contact.failed_ms = agent->now_ms;
}

void failure_broadcast(struct agent *agent, const struct member *member)
{
    struct draft verdict = draft_packet(agent, PACKET_FAIL);

    buffer_append(&agent->agenda.bytes, node_id_bytes(&member->id));
    send_to_peers(agent, &verdict);
}

/* The timeout counts from the last sign of life, and not from the ping that found it missing. */
static bool is_silent(const struct agent *agent, const struct contact *contact)
{
    int64_t timeout_ms = agent->options.node_timeout_ms;

    return contact->ping_ms && elapsed_ms(agent, contact->ping_ms) > timeout_ms / 2 &&
           elapsed_ms(agent, MAX(contact->heard_ms, contact->added_ms)) > timeout_ms;
}

void failure_review(struct agent *agent)
{
    size_t needed = majority(agent) - member_is_voter(myself(agent));

    FOR_EACH_MEMBER(member, &agent->topology) {
        if (is_silent(agent, &member->contact)) failure_suspect(agent, member);
        if (!(member->flags & NODE_SUSPECTED) || agent_suspicion_count(agent, member) < needed) continue;
        mark_failed(agent, member);
        failure_broadcast(agent, member);
    }
}
