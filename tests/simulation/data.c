/* Writes, their replication and their acknowledgement, as a server does them on its agent's word; and the checks. */
#include "tests/simulation/world.h"

struct reign {
    uint64_t epoch;
    const struct process *owner;
};

static uint32_t depth_of(const struct world *world, uint32_t write) { return world->writes[write].depth; }

static uint32_t ancestor_at(const struct world *world, uint32_t write, uint32_t depth)
{
    while (depth_of(world, write) > depth) write = world->writes[write].parent;
    return write;
}

bool data_contains(const struct world *world, uint32_t tip, uint32_t write)
{
    return ancestor_at(world, tip, depth_of(world, write)) == write;
}

static struct process *process_of(struct world *world, const struct member *member)
{
    return &world->processes[member->address.port - FIRST_PORT];
}

static bool is_fed_by(const struct process *replica, const struct process *primary)
{
    return replica->store.source == primary && replica->store.source_term == primary->store.term;
}

void data_read(struct process *process, const struct world *world)
{
    struct agent *agent = &process->agent;
    bool is_unknown = process->store.forgets_offset && agent->tenure == TENURE_RESTARTED;

    agent->readings.offset = is_unknown ? 0 : depth_of(world, process->store.tip);
    agent->readings.is_paused = agent_wants_pause(agent);
}

static void acknowledge(struct world *world, struct process *primary)
{
    struct data_shard *shard = &world->shards[primary->shard];
    uint64_t depth = depth_of(world, primary->store.tip);

    if (!primary->store.is_primary || !agent_may_acknowledge(&primary->agent)) return;
    FOR_EACH_MEMBER(member, &primary->agent.topology) {
        if (!member_is_awaited(member) || world->ignores_replicas) continue;

        const struct process *replica = process_of(world, member);
        depth = MIN(depth, is_fed_by(replica, primary) ? replica->store.acknowledged : 0);
    }
    if (depth <= primary->store.answered_depth) return;

    uint32_t write = ancestor_at(world, primary->store.tip, (uint32_t)depth);
    primary->store.answered_depth = (uint32_t)depth;
    world->acknowledgements++;
    if (data_contains(world, shard->acknowledged, write)) return;
    if (!data_contains(world, write, shard->acknowledged))
        world_violate(world, "node %d acknowledged a write, but lacks an earlier acknowledged one", primary->index);
    shard->acknowledged = write;
    shard->acknowledged_epoch = own_entry(primary)->config_epoch;
}

static void serve_clients(struct world *world, struct process *primary)
{
    struct agent *agent = &primary->agent;
    struct store *store = &primary->store;

    if (world->is_writing && agent->is_up && !agent_wants_pause(agent) && world->write_count + 1 < WRITES_MAX &&
        draw(world, 4)) {
        world->writes[++world->write_count] = (struct write){store->tip, depth_of(world, store->tip) + 1};
        store->tip = world->write_count;
    }
    acknowledge(world, primary);
    FOR_EACH_MEMBER(member, &agent->topology) {
        if (member->primary != own_entry(primary) && !member->feed.is_online) continue;

        const struct process *replica = process_of(world, member);
        member->feed.is_online = is_fed_by(replica, primary) && !replica->store.is_loading;
        member->feed.acknowledged = member->feed.is_online ? replica->store.acknowledged : 0;
        member->feed.is_held_for = member_is_awaited(member);
    }
}

static void follow_primary(struct world *world, struct process *replica, struct process *primary)
{
    struct store *store = &replica->store;
    struct readings *readings = &replica->agent.readings;

    readings->is_linked = is_awake(world, primary) && primary->store.is_primary && agent_may_feed(&primary->agent) &&
                          network_blocked_until_ms(world, replica, primary) <= world->now_ms;
    if (!readings->is_linked || !draw(world, 5)) return;
    if (!is_fed_by(replica, primary)) {
        store->source = primary;
        store->source_term = primary->store.term;
        store->acknowledged = 0;
        store->is_loading = !data_contains(world, primary->store.tip, store->tip) || !draw(world, 3);
        if (store->is_loading) {
            store->tip = 0;
            readings->copy_of = (struct node_id){""};
            return;
        }
    }
    store->is_loading = false;
    store->tip = primary->store.tip;
    readings->copy_of = primary->id;
    if (draw(world, 5)) store->acknowledged = depth_of(world, store->tip);
    acknowledge(world, primary);
}

void data_work(struct world *world, struct process *process)
{
    if (process->store.is_primary)
        serve_clients(world, process);
    else if (own_entry(process)->primary)
        follow_primary(world, process, process_of(world, own_entry(process)->primary));
}

static void check_reign(struct world *world, const struct process *process)
{
    struct buffer *reigns = &world->shards[process->shard].reigns;
    struct reign reign = {own_entry(process)->config_epoch, process}, earlier;

    for (size_t at = 0; at < reigns->size; at += sizeof earlier) {
        memcpy(&earlier, reigns->data + at, sizeof earlier);
        if (earlier.epoch != reign.epoch) continue;
        if (earlier.owner != process)
            world_violate(world, "nodes %d and %d own the same slots in epoch %lu", earlier.owner->index,
                          process->index, reign.epoch);
        return;
    }
    buffer_append(reigns, (struct bytes){(const char *)&reign, sizeof reign});
}

void data_check(struct world *world, struct process *process)
{
    const struct member *me = own_entry(process);
    const struct data_shard *shard = &world->shards[process->shard];
    struct store *store = &process->store;
    bool is_primary = me->slot_count, was_elected = is_primary && store->followed;

    if (is_primary) check_reign(world, process);
    if (is_primary == store->is_primary && me->primary == store->followed) return;
    *store =
        (struct store){store->tip, depth_of(world, store->tip), store->term + 1, me->primary, .is_primary = is_primary};
    process->agent.readings.copy_of = (struct node_id){""};
    world->elections += was_elected;

    /* Late votes can elect a node in an epoch that is over. No majority will confirm it, and it steps down. */
    if (was_elected && me->config_epoch > shard->acknowledged_epoch &&
        !data_contains(world, store->tip, shard->acknowledged))
        world_violate(world, "node %d was elected, but lacks an acknowledged write", process->index);
}
