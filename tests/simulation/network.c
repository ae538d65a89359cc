/* Links that behave as TCP's do. They keep order; a lost segment is a delay, and a reset loses all that is in flight.
 */
#include "net/memory.h"
#include "tests/simulation/world.h"

enum { RETRANSMIT_MS = 200 };

enum segment_kind { SEGMENT_OPEN, SEGMENT_PACKET, SEGMENT_RESET, SEGMENT_REFUSAL };

struct segment {
    struct segment *next;
    enum segment_kind kind;
    int64_t arrives_ms;
    size_t size;
    char data[];
};

struct end {
    struct process *process;
    struct end *other;
    uint64_t number;              /* 0 until it is accepted, and once it is closed. */
    struct segment *first, *last; /* On their way here. */
};

struct link {
    struct link *next;
    struct end ends[2];
};

int64_t network_blocked_until_ms(const struct world *world, const struct process *one, const struct process *other)
{
    bool is_cut = (one == world->cut[0] && other == world->cut[1]) || (one == world->cut[1] && other == world->cut[0]);
    return MAX(one->is_on_far_side != other->is_on_far_side ? world->split_until_ms : 0,
               is_cut ? world->cut_until_ms : 0);
}

static void transmit(struct world *world, struct end *to, enum segment_kind kind, struct bytes bytes)
{
    struct segment *segment = mem_alloc(sizeof *segment + bytes.size);

    *segment = (struct segment){
        .kind = kind, .arrives_ms = world->now_ms + draw(world, world->delay_ms + 1), .size = bytes.size};
    if (draw(world, 1000) < world->retransmit_chance) segment->arrives_ms += RETRANSMIT_MS << draw(world, 4);
    bytes_copy(segment->data, bytes);
    if (!to->first) world_schedule(world, (struct appointment){segment->arrives_ms, DELIVERY_DUE, to});
    *(to->first ? &to->last->next : &to->first) = segment;
    to->last = segment;
}

static struct end **ends_of(const struct process *process, uint64_t parity, size_t *count)
{
    *count = process->ends[parity].size / sizeof(struct end *);
    return (struct end **)(void *)process->ends[parity].data;
}

static void number_end(struct end *end, uint64_t parity)
{
    struct buffer *ends = &end->process->ends[parity];

    buffer_append(ends, (struct bytes){(const char *)&end, sizeof end});
    end->number = 2 * (ends->size / sizeof end) - parity;
}

static void dial(struct world *world, struct process *process, struct bytes to)
{
    struct link *link = mem_alloc(sizeof *link);
    struct node_address address;

    bytes_copy(&address, to);
    *link = (struct link){world->links,
                          {{.process = process, .other = &link->ends[1]},
                           {.process = &world->processes[address.bus_port - FIRST_PORT], .other = &link->ends[0]}}};
    world->links = link;
    number_end(&link->ends[0], 0);
    transmit(world, &link->ends[1], SEGMENT_OPEN, BYTES(""));
}

static void close_end(struct world *world, struct end *end)
{
    if (end->number && end->process->is_powered) transmit(world, end->other, SEGMENT_RESET, BYTES(""));
    end->number = 0;
}

void network_act(struct world *world, struct process *process, const struct action *action)
{
    struct bytes bytes = agenda_bytes(&process->agent.agenda, action);

    if (action->kind == ACTION_DIAL) {
        dial(world, process, bytes);
        return;
    }
    struct end *end = ends_of(process, action->link % 2, &(size_t){0})[(action->link - 1) / 2];
    if (action->kind == ACTION_CLOSE)
        close_end(world, end);
    else if (end->number)
        transmit(world, end->other, SEGMENT_PACKET, bytes);
}

void network_disconnect(struct world *world, struct process *process)
{
    for (uint64_t parity = 0; parity < 2; parity++) {
        size_t count;
        struct end **ends = ends_of(process, parity, &count);

        for (size_t i = 0; i < count; i++) close_end(world, ends[i]);
        process->ends[parity].size = 0;
    }
}

static void receive(struct world *world, struct end *end, const struct segment *segment)
{
    struct packet packet;
    struct event event = {EVENT_PACKET, end->number, &packet, "127.0.0.1", "127.0.0.1"};

    if (segment->kind != SEGMENT_PACKET || draw(world, 1000) < world->reset_chance) {
        event.kind = segment->kind == SEGMENT_REFUSAL ? EVENT_LINK_REFUSED : EVENT_LINK_LOST;
        close_end(world, end);
    } else if (!packet_decode((struct bytes){segment->data, segment->size}, &packet)) {
        world_violate(world, "node %d sent a malformed packet", end->other->process->index);
        return;
    }
    process_step(world, end->process, &event);
}

static void arrive(struct world *world, struct end *end, const struct segment *segment)
{
    if (segment->kind == SEGMENT_OPEN && end->process->is_running)
        number_end(end, 1);
    else if (end->number)
        receive(world, end, segment);
    else if (end->process->is_powered && end->other->number && segment->kind <= SEGMENT_PACKET)
        transmit(world, end->other, segment->kind == SEGMENT_OPEN ? SEGMENT_REFUSAL : SEGMENT_RESET, BYTES(""));
}

void network_deliver(struct world *world, void *subject)
{
    struct end *end = subject;
    struct segment *segment = end->first;
    int64_t blocked_until_ms = network_blocked_until_ms(world, end->process, end->other->process);

    if (end->process->is_running) blocked_until_ms = MAX(blocked_until_ms, end->process->frozen_until_ms);
    if (blocked_until_ms > world->now_ms) {
        world_schedule(world, (struct appointment){blocked_until_ms + draw(world, RETRANSMIT_MS), DELIVERY_DUE, end});
        return;
    }
    if ((end->first = segment->next))
        world_schedule(world, (struct appointment){MAX(end->first->arrives_ms, world->now_ms), DELIVERY_DUE, end});
    arrive(world, end, segment);
    mem_free(segment);
}

void network_free(struct world *world)
{
    for (struct link *link; (link = world->links); mem_free(link)) {
        for (struct end *end = link->ends; end < link->ends + 2; end++)
            for (struct segment *segment; (segment = end->first); mem_free(segment)) end->first = segment->next;
        world->links = link->next;
    }
}
