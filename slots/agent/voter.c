/* A primary's side of another's election. */
#include "slots/agent/parts.h"

/* Returns why the candidate gets no vote, or NULL. */
static const char *objection(struct agent *agent, const struct member *candidate, const struct event *event)
{
    const struct packet_header *request = &event->packet->header;
    const struct topology *topology = &agent->topology;
    const struct member *primary = candidate->primary;
    bool is_incumbent = !request->primary.text[0] && slot_set_overlaps(request->slots, &candidate->slots);

    if (request->current_epoch < topology->current_epoch) return "its epoch is over";
    if (topology->last_vote_epoch == topology->current_epoch) return "this epoch's vote has been given";
    if (!is_incumbent && !(primary && node_id_equal(&primary->id, &request->primary)))
        return "it is not known as that node's replica";
    if (slot_set_is_empty(request->slots)) return "its primary has no slots";
    if (claims_correct(agent, request, event->link)) return "its slots have a newer owner";
    if (is_incumbent) return NULL;
    if (!roll_admits(&primary->roll, &candidate->id)) return "it is out of sync";
    if (request->marks & MARK_FORCED) return NULL;
    if (!(primary == myself(agent) ? agent->yielded_ms : primary->flags & NODE_FAILED)) return "its primary is up";
    if (elapsed_ms(agent, primary->contact.voted_about_ms) < 2 * agent->options.node_timeout_ms)
        return "an election for its primary's slots has only just been held";
    return NULL;
}

void voter_consider(struct agent *agent, struct member *candidate, const struct event *event)
{
    const struct packet_header *request = &event->packet->header;

    if (!member_is_voter(myself(agent))) return;

    const char *reason = objection(agent, candidate, event);
    if (reason) {
        agent_log(agent, LOG_NOTICE, "No vote for %s in epoch %lu: %s", candidate->id.text, request->current_epoch,
                  reason);
        return;
    }
    agent->topology.last_vote_epoch = request->current_epoch;
    if (candidate->primary && !(request->marks & MARK_FORCED))
        candidate->primary->contact.voted_about_ms = agent->now_ms;
    must_save(agent);
    agent_log(agent, LOG_NOTICE, "Voting for %s in epoch %lu", candidate->id.text, request->current_epoch);

    /* A pledge to the candidate itself is no reason for it to doubt a voter. */
    candidate->pledge = (struct pledge){0};
    ledger_send_ballot(agent, event->link);
    candidate->pledge = (struct pledge){request->current_epoch, slot_set_next(request->slots, 0), agent->now_ms};

    struct draft vote = draft_packet(agent, PACKET_VOTE);
    send_on(agent, &vote, event->link);
}
