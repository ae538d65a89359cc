/* Time, and the life of processes. */
#include "tests/simulation/world.h"

#include <stdio.h>

#include "slots/nodes_text.h"

/* Above this, writing the disk at each save would take most of the time, so it is written as the process dies. */
enum { EAGER_DISKS_MAX = 9 };

void world_trace(const struct world *world, const char *format, ...)
{
    va_list arguments;

    if (!world->is_traced) return;
    va_start(arguments, format);
    fprintf(stderr, "%7ld ", world->now_ms - START_MS);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

void world_violate(struct world *world, const char *format, ...)
{
    va_list arguments;

    if (world->violation[0]) return;
    va_start(arguments, format);
    vsnprintf(world->violation, sizeof world->violation, format, arguments);
    va_end(arguments);
}

static struct appointment *calendar_of(const struct world *world, size_t *count)
{
    *count = world->calendar.size / sizeof(struct appointment);
    return (struct appointment *)(void *)world->calendar.data;
}

void world_schedule(struct world *world, struct appointment appointment)
{
    size_t at;

    buffer_reserve(&world->calendar, sizeof appointment);
    struct appointment *heap = calendar_of(world, &at);
    for (; at && heap[(at - 1) / 2].at_ms > appointment.at_ms; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = appointment;
    world->calendar.size += sizeof appointment;
}

static bool take_appointment(struct world *world, int64_t until_ms, struct appointment *first)
{
    size_t count, at = 0;
    struct appointment *heap = calendar_of(world, &count);

    if (!count || heap[0].at_ms > until_ms) return false;
    *first = heap[0];
    struct appointment last = heap[--count];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].at_ms < heap[child].at_ms;
        if (heap[child].at_ms >= last.at_ms) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    world->calendar.size -= sizeof last;
    return true;
}

static void write_disk(struct process *process)
{
    process->disk.size = 0;
    nodes_text_save(&process->agent.topology, &process->disk);
}

static void schedule_tick(struct world *world, struct process *process, int64_t at_ms)
{
    process->tick_ms = at_ms;
    world_schedule(world, (struct appointment){at_ms, TICK_DUE, process});
}

static void carry_out(struct world *world, struct process *process)
{
    struct agenda *agenda = &process->agent.agenda;

    if (agenda->must_save && world->process_count <= EAGER_DISKS_MAX) write_disk(process);
    if (agenda->must_save) data_check(world, process);
    for (size_t i = 0; i < agenda_count(agenda); i++) {
        const struct action *action = agenda_action(agenda, i);

        if (action->kind == ACTION_LOG)
            world_trace(world, "%3d %.*s", process->index, (int)action->size, agenda_bytes(agenda, action).data);
        else
            network_act(world, process, action);
    }
    agenda->must_save = agenda->must_reroute = false;
    agenda->actions.size = agenda->bytes.size = 0;
}

void process_step(struct world *world, struct process *process, const struct event *event)
{
    data_read(process, world);
    agent_step(&process->agent, event, world->now_ms);

    bool may_be_due_sooner =
        process->agent.agenda.must_reroute || event->kind == EVENT_TICK || process->agent.election.starts_ms;
    carry_out(world, process);
    if (may_be_due_sooner && agent_due_ms(&process->agent) < process->tick_ms)
        schedule_tick(world, process, MAX(agent_due_ms(&process->agent), world->now_ms + 1));
}

void process_tick(struct world *world, struct process *process)
{
    process->tick_ms = INT64_MAX;
    data_work(world, process);
    process_step(world, process, &(struct event){.kind = EVENT_TICK});
}

void process_start(struct world *world, struct process *process)
{
    uint16_t port = (uint16_t)(FIRST_PORT + process->index);

    world_trace(world, "%3d starts as %s", process->index, process->id.text);
    process->agent = (struct agent){.options = {.node_timeout_ms = world->node_timeout_ms,
                                                .awaits_replicas = true,
                                                .requires_full_coverage = true,
                                                .follows_when_emptied = true,
                                                .address = {.port = port, .bus_port = port},
                                                .hostname = "",
                                                .name = ""}};
    if (process->disk.size && nodes_text_load(&process->agent.topology, buffer_bytes(&process->disk)))
        world_violate(world, "node %d cannot read what it saved", process->index);
    process->is_running = process->is_powered = true;
    process->frozen_until_ms = 0;
    agent_start(&process->agent, random_next(&world->random_state), &process->id, world->now_ms);
    process->store.is_primary = own_entry(process)->slot_count;
    process->store.followed = own_entry(process)->primary;
    process->store.answered_depth = world->writes[process->store.tip].depth;
    carry_out(world, process);
    process_tick(world, process);
}

void process_kill(struct world *world, struct process *process, bool loses_power)
{
    if (world->process_count > EAGER_DISKS_MAX) write_disk(process);
    process->is_running = false;
    process->is_powered = !loses_power;
    process->store = (struct store){.tip = process->store.tip, .term = process->store.term + 1};
    network_disconnect(world, process);
    agent_free(&process->agent);
}

static void keep_tick(struct world *world, struct process *process)
{
    if (!process->is_running || process->tick_ms != world->now_ms) return;
    if (is_awake(world, process))
        process_tick(world, process);
    else
        schedule_tick(world, process, process->frozen_until_ms);
}

void world_run_for(struct world *world, int64_t duration_ms)
{
    int64_t until_ms = world->now_ms + duration_ms;

    for (struct appointment next; !world->violation[0] && take_appointment(world, until_ms, &next);) {
        world->now_ms = next.at_ms;
        switch (next.kind) {
        case TICK_DUE: keep_tick(world, next.subject); break;
        case DELIVERY_DUE: network_deliver(world, next.subject); break;
        case RESTART_DUE: process_start(world, next.subject); break;
        }
    }
    world->now_ms = until_ms;
}

void world_free(struct world *world)
{
    FOR_EACH_PROCESS(process, world) {
        if (process->is_running) agent_free(&process->agent);
        buffer_free(&process->disk);
        buffer_free(&process->ends[0]);
        buffer_free(&process->ends[1]);
    }
    for (int i = 0; i < world->shard_count; i++) buffer_free(&world->shards[i].reigns);
    network_free(world);
    buffer_free(&world->calendar);
}
