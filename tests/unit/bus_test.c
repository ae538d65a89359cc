/* The bus's packets, nodes.conf, and the list of allowed networks. */
#include <criterion/criterion.h>

#include "net/memory.h"
#include "net/random.h"
#include "server/cluster/networks.h"
#include "slots/agent/agent.h"
#include "slots/nodes_text.h"

#define ID_A "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define ID_B "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
#define ID_C "cccccccccccccccccccccccccccccccccccccccc"

static const char saved[] =
    ID_C " ::1:7002@17002,,shard-id=" ID_C " master,nofailover - 0 0 9 disconnected 101-16383\n" //
    ID_B " 10.0.0.2:7001@17001,,shard-id=" ID_A " slave " ID_A " 0 0 7 disconnected\n"           //
    ID_A " 10.0.0.1:7000@17000,a.example,nodename=ana,shard-id=" ID_A " myself,master - 0 0 7 connected 0-63 65 67-100"
         " [65->-" ID_C "] [200-<-" ID_C "]\n"
         "vars roll " ID_C ",3,0,any\n"
         "vars roll " ID_B ",4,8\n"
         "vars pledge " ID_B ",8,67\n"
         "vars roll " ID_A ",5,0," ID_B "\n"
         "vars currentEpoch 11 lastVoteEpoch 8\n";

Test(bus, nodes_conf_is_written_as_it_was_read)
{
    struct topology topology = {0};
    struct buffer text = {0};

    cr_assert_eq(nodes_text_load(&topology, BYTES("")), 1);
    cr_assert_eq(nodes_text_load(&topology, bytes_of(saved)), 0);
    cr_assert_eq(topology.myself->slot_count, 99);
    nodes_text_save(&topology, &text);
    buffer_append_char(&text, '\0');
    cr_assert_str_eq(text.data, saved);
    topology_free(&topology);
    buffer_free(&text);
}

Test(bus, a_damaged_nodes_conf_is_refused_by_its_line)
{
    static const char *const second_lines[] = {
        ID_A " :1@2 master - 0 0 0 connected",
        ID_B " :1@2 myself,master - 0 0 0 connected",
        ID_B " :1 master - 0 0 0 connected",
        ID_B " :65536@2 master - 0 0 0 connected",
        ID_B " :1@2 boss - 0 0 0 connected",
        ID_B " :1@2 slave " ID_C " 0 0 0 connected",
        ID_B " :1@2 slave " ID_A " 0 0 0 connected 5",
        ID_B " :1@2 master - 0 0 0",
        ID_B " :1@2 master - 0 0 0 connected 9-8",
        ID_B " :1@2 master - 0 0 0 connected 16384",
        ID_B " :1@2 master - 0 0 0 connected [1->-" ID_C "]",
        "vars pledge " ID_A ",1,16384",
        "vars currentEpoch -1",
    };
    struct topology topology = {0};
    struct buffer text = {0};

    for (size_t i = 0; i < COUNT_OF(second_lines); i++) {
        text.size = 0;
        buffer_printf(&text, ID_A " :1@2 myself,master - 0 0 0 connected\n%s\n", second_lines[i]);
        cr_assert_eq(nodes_text_load(&topology, buffer_bytes(&text)), 2, "%s", second_lines[i]);
    }
    buffer_free(&text);
}

Test(bus, no_epoch_passes_the_last_that_peers_read)
{
    struct topology topology = {0};

    cr_assert_eq(nodes_text_load(&topology, BYTES(ID_A " :1@2 myself,master - 0 0 9223372036854775808 connected")), 1);
    cr_assert_eq(nodes_text_load(&topology, BYTES("vars currentEpoch 9223372036854775808")), 1);
    cr_assert_eq(nodes_text_load(&topology, BYTES(ID_A " :1@2 myself,master - 0 0 9223372036854775806 connected")), 0);
    cr_assert_eq(topology_next_epoch(&topology), INT64_MAX);
    cr_assert_eq(topology_next_epoch(&topology), INT64_MAX);
    topology_free(&topology);
}

static void write_packet(struct buffer *out, enum packet_type type, const struct slot_set *slots)
{
    struct packet_header header = {type, {ID_C}, {""},         {"10.0.0.3", 7002, 17002, 0}, 12,  9,
                                   500,  slots,  NODE_PRIMARY, MARK_TAKES_EXTENSIONS,        true};
    size_t start = packet_begin(out, &header);

    if (packet_is_heartbeat(type)) {
        packet_add_gossip(out, start, &(struct gossip){{ID_B}, {"::1", 1, 2, 0}, NODE_REPLICA | 0x1c00, 3, 4});
        packet_add_extension(out, start, EXTENSION_HOSTNAME, BYTES("c.example\0"));
        packet_add_extension(out, start, EXTENSION_FORGOTTEN, BYTES(ID_B "\0\0\0\0\0\0\0\0"));
    }
    if (type == PACKET_UPDATE) field_put(out, 13, 8);
    if (type == PACKET_UPDATE || type == PACKET_FAIL) buffer_append(out, BYTES(ID_B));
    if (type == PACKET_UPDATE) buffer_append(out, (struct bytes){(const char *)slots, sizeof *slots});
    if (type == PACKET_PUBLISH || type == PACKET_PUBLISH_SHARD) packet_add_message(out, BYTES("news"), BYTES("text"));
    if (type == PACKET_MODULE) {
        packet_add_addition(out, ADDITION_BALLOT);
        buffer_append(out, BYTES("\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\1\0\1" ID_B "\0\0\0\0\0\0\0\1\0\1\0\0\0\0\0\0\0\7"
                                 "\0\0\0\0\0\0\0\0\0\1" ID_A));
    }
    packet_end(out, start);
}

Test(bus, a_packet_decodes_only_at_its_exact_size_and_without_valkeys_flags)
{
    struct buffer out = {0};
    struct packet packet;
    struct gossip gossip;

    for (enum packet_type type = 0; type < PACKET_TYPES; type++) {
        out.size = 0;
        write_packet(&out, type, &no_slots);
        cr_assert(packet_decode(buffer_bytes(&out), &packet), "type %d", type);
        cr_assert(packet.header.type == type && packet.header.offset == 500 && packet.header.address.bus_port == 17002);
        if (packet_is_heartbeat(type)) cr_assert(packet_gossip(&packet, 0, &gossip) && gossip.flags == NODE_REPLICA);

        buffer_append(&out, BYTES("\0\0\0\0\0\0\0\0"));
        packet_end(&out, 0);
        cr_assert_eq(packet_decode(buffer_bytes(&out), &packet), type == PACKET_MODULE, "type %d", type);
    }
    buffer_free(&out);
}

static void damage(struct buffer *packet, uint64_t *seed)
{
    /* Most of a packet is its slots, where any bit is as good as another. */
    enum { SLOTS_START = 80 };

    for (uint64_t left = random_next(seed) % 4; left; left--) {
        size_t at = random_next(seed) % (packet->size - sizeof no_slots);
        packet->data[at < SLOTS_START ? at : at + sizeof no_slots] = (char)random_next(seed);
    }
}

Test(bus, whatever_a_peer_sends_the_node_can_read_back_what_it_saves)
{
    uint64_t seed = 1;
    struct buffer out = {0};

    for (int run = 0; run < 150; run++) {
        struct agent agent = {.options = {1000, .follows_when_emptied = true, .hostname = "", .name = ""}};
        struct topology loaded = {0};

        nodes_text_load(&agent.topology, bytes_of(saved));
        agent_start(&agent, seed, NULL, 1000000);
        for (int i = 0; i < 20; i++) {
            struct slot_set slots = {0};
            struct packet packet;

            slot_set_add_range(&slots, (int)(random_next(&seed) % 3) * 70, SLOT_COUNT - 1);
            out.size = 0;
            write_packet(&out, random_next(&seed) % PACKET_TYPES, &slots);
            damage(&out, &seed);

            char *exact = mem_duplicate(out.data, out.size);
            struct event event = {EVENT_PACKET, 1 + random_next(&seed) % 4, &packet, "::1", "::1"};
            if (packet_decode((struct bytes){exact, out.size}, &packet)) agent_step(&agent, &event, agent.now_ms + 50);
            agent_step(&agent, &(struct event){.kind = EVENT_TICK}, agent.now_ms);
            mem_free(exact);
        }
        out.size = 0;
        nodes_text_save(&agent.topology, &out);
        cr_assert_eq(nodes_text_load(&loaded, buffer_bytes(&out)), 0, "%.*s", (int)out.size, out.data);
        topology_free(&loaded);
        agent_free(&agent);
    }
    buffer_free(&out);
}

Test(bus, only_loopback_and_listed_networks_are_allowed)
{
    struct bytes list = BYTES("10.1.0.0/17  192.0.2.7 fd00::/8");

    cr_assert_null(networks_check(list, NULL));
    cr_assert(networks_allow(BYTES(""), "127.9.9.9") && networks_allow(BYTES(""), "::1"));
    cr_assert(networks_allow(list, "10.1.127.255") && networks_allow(list, "192.0.2.7") &&
              networks_allow(list, "fdff::1"));
    cr_assert(!networks_allow(list, "10.1.128.0") && !networks_allow(list, "192.0.2.6") &&
              !networks_allow(list, "253.0.0.1"));
    cr_assert(!networks_allow(BYTES("0.0.0.0/0"), "::2") && !networks_allow(BYTES("0.0.0.0/0"), "localhost"));
    cr_assert(networks_check(BYTES("10.0.0.0/33"), NULL) && networks_check(BYTES("10.0.0/8"), NULL));
}
