#include "server/cluster/roles.h"

#include "server/cluster/control.h"
#include "server/front/pause.h"
#include "server/persist/journal.h"

/* With no stray bytes, so that lists of peers can be compared whole. */
static struct peer peer_of(const struct control *control, const struct member *member)
{
    struct peer peer;

    memset(&peer, 0, sizeof peer);
    if (!member) return peer;
    bytes_copy(peer.node_id, node_id_bytes(&member->id));
    bytes_copy(peer.host, bytes_of(member->address.ip));
    peer.port = member_port(&control->agent.topology, member, control->node->settings->tls_replication);
    return peer;
}

static bool peer_equal(const struct peer *one, const struct peer *other)
{
    return one->port == other->port && strcmp(one->host, other->host) == 0 && strcmp(one->node_id, other->node_id) == 0;
}

static void note_news(void *context)
{
    struct control *control = context;

    control->roles.has_news = true;
    control_wake(control);
}

void roles_start(struct control *control)
{
    if (control->agent.topology.count > 1 && roles_is_plain_replica(control))
        log_fatal("replicaof is not allowed on a node that has peers. Use CLUSTER REPLICATE");
    replication_observe(control->node->replication, note_news, control);
    roles_apply_with_routes(control);
}

bool roles_is_plain_replica(const struct control *control)
{
    return !control->roles.is_following && replication_status(control->node->replication).is_replica;
}

void roles_read(struct control *control)
{
    struct replication *replication = control->node->replication;
    struct agent *agent = &control->agent;
    const struct member *me = agent->topology.myself;

    /* The offset must be read last: after the waiting has begun, and after the pause has settled. */
    agent->readings.is_paused = control->roles.is_pausing && pause_is_settled(control->node);
    FOR_EACH_MEMBER(member, &agent->topology) {
        if (member->primary != me && !member->feed.is_online) continue;

        struct peer peer = peer_of(control, member);
        int64_t acknowledged;
        member->feed.is_online = replication_acknowledged(replication, &peer, &acknowledged);
        member->feed.acknowledged = (uint64_t)acknowledged;
        member->feed.is_held_for = member_is_awaited(member);
    }
    struct replication_status status = replication_status(replication);
    agent->readings.offset = (uint64_t)status.offset;
    agent->readings.is_linked = status.is_linked;
    if (!node_id_parse(bytes_of(status.copy_of), &agent->readings.copy_of))
        agent->readings.copy_of = (struct node_id){""};
}

static void await_replicas(struct control *control, bool holds_all)
{
    struct roles *roles = &control->roles;
    struct buffer awaited = {0};

    FOR_EACH_MEMBER(member, &control->agent.topology) {
        if (!member_is_awaited(member)) continue;

        struct peer peer = peer_of(control, member);
        buffer_append(&awaited, BYTES_OF_OBJECT(peer));
    }
    if (holds_all != roles->holds_all || !bytes_equal(buffer_bytes(&awaited), buffer_bytes(&roles->awaited)))
        replication_await(control->node->replication, (const void *)awaited.data, awaited.size / sizeof(struct peer),
                          holds_all);
    roles->holds_all = holds_all;
    SWAP(awaited, roles->awaited);
    buffer_free(&awaited);
}

/* Without slots, the agent drops replicas unasked. But one of them may have been elected without the last writes, and
 * have passed the slots on. */
static bool is_emptied(const struct control *control)
{
    const struct member *me = control->agent.topology.myself;
    return control->roles.has_slots && !me->slot_count && !member_is_replica(me);
}

void roles_apply(struct control *control)
{
    struct replication *replication = control->node->replication;
    const struct agent *agent = &control->agent;
    const struct member *me = agent->topology.myself;
    struct roles *roles = &control->roles;
    bool is_member = agent->topology.count > 1, is_deposed = member_is_replica(me) && !roles->is_following;

    if (is_member != roles->is_member) replication_set_node_id(replication, is_member ? me->id.text : NULL);
    roles->is_member = is_member;
    replication_set_feeding(replication, agent_may_feed(agent) && !is_deposed);
    if (!is_emptied(control)) await_replicas(control, !agent_may_acknowledge(agent) || is_deposed);
    if (roles->is_following && !member_is_replica(me)) {
        replication_promote(replication);
        roles->is_following = false;
    }
    if (agent_wants_pause(agent) && !atomic_exchange(&roles->is_pausing, true))
        pause_begin(control->node, PAUSE_FOR_FAILOVER, (struct pause_terms){.until_us = PAUSE_ENDLESS}, NULL);
}

void roles_apply_with_routes(struct control *control)
{
    const struct member *me = control->agent.topology.myself;
    struct roles *roles = &control->roles;
    struct peer primary = peer_of(control, me->primary);

    if (is_emptied(control)) journal_disown_unreplicated(control->node->journal);
    roles->has_slots = me->slot_count;
    roles_apply(control);
    if (member_is_replica(me) && (!roles->is_following || !peer_equal(&primary, &roles->primary))) {
        replication_follow(control->node->replication, &primary);
        roles->is_following = true;
        roles->primary = primary;
        roles_apply(control);
    }
    if (!agent_wants_pause(&control->agent) && atomic_exchange(&roles->is_pausing, false))
        pause_end(control->node, PAUSE_FOR_FAILOVER);
}
