/* Hands each event to the part that it concerns, and then lets every part draw its conclusions. */
#include "net/memory.h"
#include "slots/agent/parts.h"

/* Brings this node's own entry into line with the options. */
static void describe_myself(struct agent *agent)
{
    const struct agent_options *options = &agent->options;
    struct member *me = myself(agent);
    struct node_address address = options->address;
    unsigned flags = (me->flags & ~NODE_NO_FAILOVER) | (options->never_fails_over ? NODE_NO_FAILOVER : 0);

    if (!address.ip[0]) memcpy(address.ip, me->address.ip, sizeof address.ip);
    if (flags == me->flags && node_address_equal(&address, &me->address) &&
        strcmp(me->hostname, options->hostname) == 0 && strcmp(me->name, options->name) == 0)
        return;
    me->flags = flags;
    me->address = address;
    name_parse(bytes_of(options->hostname), me->hostname);
    name_parse(bytes_of(options->name), me->name);
    agent->must_announce = true;
    must_save_and_reroute(agent);
}

static void review_health(struct agent *agent)
{
    size_t reachable = 0;
    int covered = 0;

    FOR_EACH_MEMBER(member, &agent->topology) {
        reachable += member_is_voter(member) && !member_is_failing(member);
        covered += member->flags & NODE_FAILED ? 0 : member->slot_count;
    }
    bool is_up = reachable >= majority(agent) && agent_may_feed(agent) &&
                 (covered == SLOT_COUNT || !agent->options.requires_full_coverage);
    if (is_up == agent->is_up) return;
    agent->is_up = is_up;
    agent->agenda.must_reroute = true;
    if (agent->topology.count > 1)
        agent_log(agent, is_up ? LOG_NOTICE : LOG_WARNING, "The cluster is %s", is_up ? "up" : "down");
}

static void review(struct agent *agent)
{
    failure_review(agent);
    handover_review(agent);
    election_review(agent);
    /* Voters must hear of a new primary before they get its roll. */
    heartbeat_review(agent);
    in_sync_review(agent);
    review_health(agent);
    agent->must_review = false;
}

void agent_start(struct agent *agent, uint64_t seed, const struct node_id *id_if_new, int64_t now_ms)
{
    struct topology *topology = &agent->topology;

    agent->random_state = seed;
    agent->now_ms = agent->ticked_ms = now_ms;
    if (!topology->myself) {
        struct slot_set all = {0};

        topology->myself = topology_add(topology, id_if_new, NODE_MYSELF | NODE_PRIMARY);
        topology->myself->shard_id = node_id_draw(&agent->random_state);
        slot_set_add_range(&all, 0, SLOT_COUNT - 1);
        if (agent->options.is_auto) topology_assign(topology, &all, topology->myself);
    }
    FOR_EACH_MEMBER(member, topology) {
        member->flags &= ~(NODE_SUSPECTED | NODE_FAILED);
        member->contact.added_ms = member->pledge.since_ms = now_ms;
    }
    describe_myself(agent);
    in_sync_start(agent);
    must_save_and_reroute(agent);
    review(agent);
}

void agent_free(struct agent *agent)
{
    topology_free(&agent->topology);
    agenda_free(&agent->agenda);
    mem_free(agent->bans);
}

static void receive_from_peer(struct agent *agent, struct member *sender, const struct event *event)
{
    const struct packet *packet = event->packet;

    switch (packet->header.type) {
    case PACKET_FAIL: failure_take_verdict(agent, packet); break;
    case PACKET_UPDATE: claims_take_update(agent, packet); break;
    case PACKET_VOTE_REQUEST: voter_consider(agent, sender, event); break;
    case PACKET_VOTE: election_take_vote(agent, sender, &packet->header); break;
    case PACKET_HANDOVER: handover_begin(agent, sender); break;
    case PACKET_MODULE: ledger_receive(agent, sender, event); break;
    default: break; /* Messages for subscribers are the host's. */
    }
}

static void receive(struct agent *agent, const struct event *event)
{
    const struct packet_header *header = &event->packet->header;
    struct member *sender = topology_find(&agent->topology, &header->sender);

    if (sender && !member_is_peer(sender)) sender = NULL;
    if (sender) {
        sender->contact.heard_ms = agent->now_ms;
        sender->contact.offset = header->offset;
        if (header->current_epoch > agent->topology.current_epoch) {
            agent->topology.current_epoch = header->current_epoch;
            must_save(agent);
        }
        handover_note(agent, sender, header);
    }
    if (packet_is_heartbeat(header->type))
        membership_receive(agent, sender, event);
    else if (event->packet->addition == ADDITION_REFUSAL)
        merge_take_refusal(agent, event->link);
    else if (sender)
        receive_from_peer(agent, sender, event);
}

static void lose_link(struct agent *agent, const struct event *event)
{
    struct member *member = member_on_link(agent, event->link);
    if (!member) return;

    bool was_connected = member->contact.is_connected;
    link_close(agent, member);
    /* A node that has never answered may just be starting, along with this one. */
    if (event->kind == EVENT_LINK_REFUSED && member->contact.pong_ms) failure_suspect(agent, member);
    /* If its process has ended, dialling again shows that at once. */
    if (was_connected) heartbeat_ping(agent, member);
}

/* After this node has stood still, the silence of the others says nothing about them. */
static void excuse_others(struct agent *agent)
{
    FOR_EACH_MEMBER(member, &agent->topology) {
        if (member->contact.ping_ms) member->contact.ping_ms = agent->now_ms;
        member->feed.goal_ms = agent->now_ms;
    }
}

void agent_step(struct agent *agent, const struct event *event, int64_t now_ms)
{
    if (now_ms - agent->now_ms > TICK_MS + agent->options.node_timeout_ms / 2) {
        agent->now_ms = now_ms;
        excuse_others(agent);
    }
    agent->now_ms = now_ms;
    switch (event->kind) {
    case EVENT_PACKET: receive(agent, event); break;
    case EVENT_LINK_LOST:
    case EVENT_LINK_REFUSED: lose_link(agent, event); break;
    case EVENT_TICK:
        agent->ticked_ms = now_ms;
        agent->must_review = true;
        describe_myself(agent);
        membership_tick(agent);
        heartbeat_tick(agent);
        break;
    }
    if (agent->must_review) review(agent);
}

int64_t agent_due_ms(const struct agent *agent)
{
    bool is_hurried = agent->handover.ends_ms;

    if (agent->topology.count == 1) return INT64_MAX;
    FOR_EACH_MEMBER(member, &agent->topology) is_hurried |= member->feed.standing == STANDING_JOINING;

    int64_t due_ms = agent->ticked_ms + (is_hurried ? HURRIED_TICK_MS : TICK_MS);
    return agent->election.starts_ms ? MIN(due_ms, agent->election.starts_ms) : due_ms;
}
