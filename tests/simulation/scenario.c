/* One run: a cluster forms, suffers faults that overlap, and must then settle with every acknowledged write. */
#include "net/memory.h"
#include "tests/simulation/world.h"

enum { SETTLING_MS = 120000, CHECK_INTERVAL_MS = 250 };

static bool owns_its_shard(const struct world *world, const struct process *process)
{
    return process->is_running && slot_set_has(&own_entry(process)->slots, world->shards[process->shard].first_slot);
}

static bool knows_everyone(const struct world *world, const struct process *process)
{
    size_t known = 1;

    FOR_EACH_MEMBER(member, &process->agent.topology) known += member_is_peer(member) && member->contact.pong_ms;
    return known == (size_t)world->process_count;
}

static bool sees_rightly(const struct world *world, const struct member *seen)
{
    const struct process *process = &world->processes[seen->address.port - FIRST_PORT];
    const struct member *real = own_entry(process);

    return member_is_peer(seen) && !member_is_failing(seen) && slot_set_equal(&seen->slots, &real->slots) &&
           node_id_equal(&member_leader(seen)->id, &member_leader(real)->id) &&
           member_leader(seen)->config_epoch == member_leader(real)->config_epoch &&
           seen->roll.serial == real->roll.serial;
}

/* Everybody agrees with everybody, each shard has a confirmed owner, and all the others are on its roll. */
static bool is_settled(const struct world *world, const struct process *process)
{
    const struct member *me = own_entry(process);

    if (!process->agent.is_up || !agent_may_acknowledge(&process->agent) || !knows_everyone(world, process))
        return false;
    if (!owns_its_shard(world, process) && !(me->primary && roll_admits(&me->primary->roll, &me->id))) return false;
    FOR_EACH_MEMBER(member, &process->agent.topology) {
        if (member != me && !sees_rightly(world, member)) return false;
        if (member != me && me->slot_count && member->slot_count && member->config_epoch == me->config_epoch)
            return false;
        if (member->feed.standing == STANDING_LEAVING) return false;
    }
    return true;
}

static bool holds_for_all(struct world *world, bool (*condition)(const struct world *, const struct process *))
{
    FOR_EACH_PROCESS(process, world)
        if (!is_awake(world, process)) return false;
    FOR_EACH_PROCESS(process, world)
        if (!condition(world, process)) return false;
    return true;
}

static void await(struct world *world, bool (*condition)(const struct world *, const struct process *),
                  const char *what)
{
    for (int64_t since_ms = world->now_ms; !world->violation[0] && !holds_for_all(world, condition);) {
        if (world->now_ms - since_ms > SETTLING_MS) world_violate(world, "%s never happened", what);
        world_run_for(world, CHECK_INTERVAL_MS);
    }
}

static void found_shard(struct world *world, struct process *process, bool sets_epoch)
{
    struct slot_set slots = {0};
    int first = SLOT_COUNT * process->shard / world->shard_count;

    world->shards[process->shard].first_slot = first;
    slot_set_add_range(&slots, first, SLOT_COUNT * (process->shard + 1) / world->shard_count - 1);
    agent_assign(&process->agent, &slots, own_entry(process));
    if (sets_epoch) agent_set_epoch(&process->agent, (uint64_t)process->shard + 1);
}

static void form_cluster(struct world *world)
{
    bool sets_epochs = world->process_count > 20 || draw(world, 2);

    FOR_EACH_PROCESS(process, world) {
        process->index = (int)(process - world->processes);
        process->shard = process->index % world->shard_count;
        process->id = node_id_draw(&world->random_state);
        process_start(world, process);
        if (process->index < world->shard_count) found_shard(world, process, sets_epochs);
        if (process->index) {
            uint16_t port = (uint16_t)(FIRST_PORT + draw(world, MIN(process->index, 3)));
            agent_meet(&process->agent, &(struct node_address){"127.0.0.1", port, port, 0});
        }
        process_tick(world, process);
    }
    await(world, knows_everyone, "the meeting of all nodes");
    FOR_EACH_PROCESS(process, world) {
        if (process->index < world->shard_count || world->violation[0]) continue;
        process_tick(world, process);
        agent_replicate(&process->agent, topology_find(&process->agent.topology, &world->processes[process->shard].id));
        process_tick(world, process);
    }
    await(world, is_settled, "the forming of the cluster");
}

/* Whether the process is its shard's latest primary, and has a replica that could take over. */
static bool has_spare_copy(struct world *world, const struct process *primary)
{
    const struct member *me = own_entry(primary);

    if (!me->slot_count || !agent_may_acknowledge(&primary->agent) ||
        me->config_epoch < world->shards[primary->shard].acknowledged_epoch)
        return false;
    FOR_EACH_PROCESS(replica, world)
        if (replica->is_running && roll_admits(&me->roll, &replica->id) &&
            node_id_equal(&replica->agent.readings.copy_of, &me->id))
            return true;
    return false;
}

/* Nothing survives the loss of every copy, so a shard whose primary has lost its data is spared until it has two. */
static void crash(struct world *world, struct process *victim, int64_t duration_ms)
{
    struct data_shard *shard = &world->shards[victim->shard];

    FOR_EACH_PROCESS(process, world)
        if (process->shard == victim->shard && process->is_running && has_spare_copy(world, process))
            shard->has_lost_a_copy = false;
    if (shard->has_lost_a_copy) return;

    bool loses_data = has_spare_copy(world, victim) && draw(world, 2);
    world_trace(world, "%3d crashes%s", victim->index, loses_data ? " and loses data" : "");
    process_kill(world, victim, !draw(world, 3));
    for (int64_t lost = loses_data ? draw(world, 20) : 0; lost; lost--)
        victim->store.tip = world->writes[victim->store.tip].parent;
    victim->store.forgets_offset = draw(world, 2);
    shard->has_lost_a_copy = loses_data;
    world_schedule(world, (struct appointment){world->now_ms + duration_ms, RESTART_DUE, victim});
}

static void split(struct world *world, const struct process *victim, int64_t duration_ms)
{
    int64_t percent_with_victim = draw(world, 2) * draw(world, 50);

    world->split_until_ms = world->now_ms + duration_ms;
    FOR_EACH_PROCESS(process, world) {
        process->is_on_far_side = process == victim || draw(world, 100) < percent_with_victim;
        if (process->is_on_far_side) world_trace(world, "%3d is split off for %ld ms", process->index, duration_ms);
    }
}

static void cut_from_primary(struct world *world, const struct process *victim, int64_t duration_ms)
{
    if (!own_entry(victim)->primary) return;
    world_trace(world, "%3d is cut off from its primary for %ld ms", victim->index, duration_ms);
    world->cut[0] = victim;
    world->cut[1] = &world->processes[own_entry(victim)->primary->address.port - FIRST_PORT];
    world->cut_until_ms = world->now_ms + duration_ms;
}

static void order_failover(struct world *world, struct process *victim)
{
    process_tick(world, victim);
    if (!own_entry(victim)->primary) return;
    world_trace(world, "%3d is told to fail over", victim->index);
    agent_fail_over(&victim->agent, draw(world, 2) ? FAILOVER_AGREED : FAILOVER_FORCED);
    process_tick(world, victim);
}

/* Most faults strike the first few shards, so that they meet each other in a large cluster too. */
static struct process *draw_victim(struct world *world)
{
    int64_t shard = draw(world, draw(world, 4) ? MIN(world->shard_count, 2) : world->shard_count);
    return &world->processes[shard + world->shard_count *
                                         draw(world, howmany(world->process_count - shard, world->shard_count))];
}

static void strike(struct world *world)
{
    struct process *victim = draw_victim(world);
    int64_t duration_ms = draw(world, world->node_timeout_ms << draw(world, 4));

    if (!is_awake(world, victim)) return;
    switch (draw(world, 5)) {
    case 0: crash(world, victim, duration_ms); break;
    case 1: split(world, victim, duration_ms); break;
    case 2: cut_from_primary(world, victim, duration_ms); break;
    case 3: order_failover(world, victim); break;
    default:
        world_trace(world, "%3d freezes for %ld ms", victim->index, duration_ms);
        victim->frozen_until_ms = world->now_ms + duration_ms;
    }
}

static void suffer(struct world *world)
{
    world->is_writing = true;
    world->delay_ms = 1 << draw(world, 8);
    world->retransmit_chance = (int)(draw(world, 2) * draw(world, 100));
    world->reset_chance = (int)(draw(world, 2) * draw(world, 30));
    world_run_for(world, 500);
    for (int64_t left = 4 + draw(world, world->process_count > 20 ? 6 : 28); left && !world->violation[0]; left--) {
        strike(world);
        world_run_for(world, draw(world, 2 * world->node_timeout_ms >> draw(world, 6)));
    }
    world_trace(world, "    no more faults");
    world->delay_ms = MIN(world->delay_ms, 20);
    world->retransmit_chance = world->reset_chance = 0;
}

/* The cost of a run grows with the square of its size, so most are small. */
static int draw_size(struct world *world, int most)
{
    int64_t lot = draw(world, 500), limit = lot == 0 ? PROCESSES_MAX : lot < 10 ? 40 : lot < 100 ? 15 : 9;
    int size = lot == 0 && draw(world, 4) == 0 ? PROCESSES_MAX : 3 + (int)draw(world, limit - 2);

    return MIN(size, most);
}

struct outcome simulate(struct scenario scenario)
{
    struct world *world = mem_zalloc(sizeof *world);

    world->random_state = scenario.seed;
    world->now_ms = START_MS;
    world->is_traced = scenario.is_traced;
    world->ignores_replicas = scenario.ignores_replicas;
    world->node_timeout_ms = 1000 * (1 + draw(world, 3));
    world->delay_ms = 5;
    world->process_count = draw_size(world, scenario.most_processes);
    world->shard_count = world->process_count / (2 + (int)draw(world, 2));
    if (world->shard_count < 3 && draw(world, 4)) world->shard_count = 3;

    form_cluster(world);
    suffer(world);
    await(world, is_settled, "convergence");
    FOR_EACH_PROCESS(process, world)
        if (owns_its_shard(world, process) &&
            !data_contains(world, process->store.tip, world->shards[process->shard].acknowledged))
            world_violate(world, "node %d ends as an owner, but lacks an acknowledged write", process->index);

    struct outcome outcome = {"", world->process_count, world->elections, world->acknowledgements};
    memcpy(outcome.violation, world->violation, sizeof outcome.violation);
    world_free(world);
    mem_free(world);
    return outcome;
}
