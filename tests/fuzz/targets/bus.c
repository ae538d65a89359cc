/* What a cluster node reads: nodes.conf, and packets from its peers. */
#include "slots/agent/agent.h"
#include "slots/nodes_text.h"
#include "slots/transfer.h"
#include "tests/fuzz/fuzz.h"

enum { START_MS = 1000000000, NODE_TIMEOUT_MS = 1000, TICK_MS = 100, SLOTS_OFFSET = 80, BANDS = 16 };

#define ID(digit) TEN(digit) TEN(digit) TEN(digit) TEN(digit)
#define TEN(text) text text text text text text text text text text

static void check_topology(const struct topology *topology)
{
    struct topology reloaded = {.bus_has_tls = topology->bus_has_tls};
    struct buffer saved = {0};
    struct slot_set owned = {0};

    FOR_EACH_MEMBER(member, topology) {
        ASSERT(topology_find(topology, &member->id) == member && member->primary != member);
        if (!member->slot_count && slot_set_is_empty(&member->slots)) continue;
        ASSERT(member->slot_count == slot_set_count(&member->slots) && !member_is_replica(member));
        ASSERT(!slot_set_overlaps(&owned, &member->slots));
        slot_set_unite(&owned, &member->slots);
    }
    /* A node that cannot read what it has saved does not start again. */
    nodes_text_save(topology, &saved);
    if (nodes_text_load(&reloaded, buffer_bytes(&saved))) ASSERT_SAME(buffer_bytes(&saved), BYTES("a text that loads"));
    ASSERT(node_id_equal(&reloaded.myself->id, &topology->myself->id));
    topology_free(&reloaded);
    buffer_free(&saved);
}

static void carry_out(struct agent *agent)
{
    struct agenda *agenda = &agent->agenda;

    for (size_t i = 0; i < agenda_count(agenda); i++) {
        const struct action *action = agenda_action(agenda, i);
        ASSERT(action->kind != ACTION_SEND || packet_decode(agenda_bytes(agenda, action), &(struct packet){0}));
    }
    agenda->actions.size = agenda->bytes.size = 0;
    agent->lost = no_slots;
}

static void step(struct agent *agent, struct event event, int64_t duration_ms)
{
    agent_step(agent, &event, agent->now_ms + duration_ms);
    carry_out(agent);
}

static void start(struct agent *agent, uint8_t choices)
{
    struct node_id id;

    node_id_parse(BYTES(ID("a")), &id);
    agent->options = (struct agent_options){.node_timeout_ms = NODE_TIMEOUT_MS,
                                            .validity_factor = 10,
                                            .is_auto = choices & 1,
                                            .awaits_replicas = choices & 2,
                                            .follows_when_emptied = choices & 4,
                                            .address = {.port = 7000, .bus_port = 17000},
                                            .hostname = "",
                                            .name = ""};
    agent->readings = (struct readings){.holds_keys = choices & 8, .is_linked = true, .is_paused = choices & 16};
    agent_start(agent, 1, &id, START_MS);
    if (agent->topology.myself->primary) agent->readings.copy_of = agent->topology.myself->primary->id;
    step(agent, (struct event){.kind = EVENT_TICK}, TICK_MS);
}

static void run_nodes_conf(struct bytes text)
{
    struct agent agent = {.topology.bus_has_tls = text.size % 2};

    if (nodes_text_load(&agent.topology, text)) {
        ASSERT(!agent.topology.count);
        return;
    }
    check_topology(&agent.topology);
    start(&agent, (uint8_t)(text.size / 2));
    for (int i = 0; i < 4; i++) step(&agent, (struct event){.kind = EVENT_TICK}, NODE_TIMEOUT_MS / 2);
    check_topology(&agent.topology);
    agent_free(&agent);
}

FUZZ_TARGET(nodes_conf, .size_max = 2048, .run = run_nodes_conf);

/* Node a is alone, a primary, or a replica of b. */
static void load_cluster(struct topology *topology, uint8_t choice)
{
    static const char *const roles[] = {"master - 0 0 1 connected 0-4095", "slave " ID("b") " 0 0 2 connected"};
    struct buffer text = {0};

    if (choice >= COUNT_OF(roles)) return;
    buffer_printf(&text, ID("a") " 127.0.0.1:7000@17000 myself,%s\n", roles[choice]);
    buffer_printf(&text, ID("b") " 127.0.0.1:7001@17001 master - 0 0 2 connected %d-8191\n", choice ? 0 : 4096);
    buffer_printf(&text, ID("c") " 127.0.0.1:7002@17002 master - 0 0 3 connected 8192-12287\n");
    buffer_printf(&text, ID("d") " 127.0.0.1:7003@17003 master - 0 0 4 connected 12288-16383\n");
    buffer_printf(&text, ID("e") " 127.0.0.1:7004@17004 slave %s 0 0 1 connected\n", choice ? ID("b") : ID("a"));
    ASSERT(!nodes_text_load(topology, buffer_bytes(&text)));
    buffer_free(&text);
}

/* A header is mostly slots, which would draw most mutations. So an input has one bit for each band of them, and leaves
 * out the signature and the size. */
static void expand_packet(struct bytes brief, struct buffer *packet)
{
    struct field_reader reader = {.rest = brief};
    struct slot_set slots = {0};

    buffer_append(packet, BYTES("RCmb\0\0\0\0"));
    buffer_append(packet, field_take_bytes(&reader, SLOTS_OFFSET - PACKET_PREFIX_SIZE));
    FOR_EACH_BIT(band, field_take(&reader, BANDS / 8))
        memset((char *)&slots + band * sizeof slots / BANDS, 0xff, sizeof slots / BANDS);
    buffer_append(packet, (struct bytes){(const char *)&slots, sizeof slots});
    buffer_append(packet, reader.rest);
    packet_end(packet, 0);
}

static void receive(struct agent *agent, uint64_t link, struct bytes brief)
{
    struct buffer expanded = {0};
    struct packet packet;

    expand_packet(brief, &expanded);
    struct bytes bytes = exact_copy(buffer_bytes(&expanded));
    if (packet_decode(bytes, &packet)) {
        if (packet.addition == ADDITION_TRANSFER) transfer_decode(packet.payload, &(struct transfer_message){0});
        agent_weighs_keys(agent, &packet);
        step(agent, (struct event){EVENT_PACKET, link, &packet, "127.0.0.1", "127.0.0.1"}, 1);
    }
    exact_copy_free(bytes);
    buffer_free(&expanded);
}

/* After two bytes that choose the node's state come events, each up to the next "RCmb": a byte for the time and the
 * link, and a packet. Without a packet, the link is lost. */
static void run_bus(struct bytes input)
{
    struct agent agent = {0};

    load_cluster(&agent.topology, cut_byte(&input) % 3);
    start(&agent, cut_byte(&input));
    while (input.size) {
        uint8_t choices = cut_byte(&input);
        const char *end = memmem(input.data, input.size, "RCmb", 4);
        struct bytes brief = bytes_slice(input, 0, end ? (size_t)(end - input.data) : input.size);
        const struct member *member = agent.topology.members[choices % 8 % agent.topology.count];
        uint64_t link = choices & 8 && member->contact.link ? member->contact.link : 2 * (choices % 8) + 1;

        if (choices >> 4) step(&agent, (struct event){.kind = EVENT_TICK}, (choices >> 4) * NODE_TIMEOUT_MS / 20);
        if (brief.size > 1)
            receive(&agent, link, brief);
        else
            step(&agent, (struct event){.kind = brief.size ? EVENT_LINK_REFUSED : EVENT_LINK_LOST, .link = link}, 1);
        input = bytes_slice(input, brief.size + (end ? 4 : 0), input.size);
    }
    check_topology(&agent.topology);
    agent_free(&agent);
}

FUZZ_TARGET(bus, .size_max = 6000, .run = run_bus);
