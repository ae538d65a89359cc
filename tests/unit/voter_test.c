/* What a voter promises. A candidate holds itself to the roll too, so the simulation would not miss these rules. */
#include <criterion/criterion.h>

#include "slots/agent/agent.h"
#include "slots/nodes_text.h"

#define VOTER "1111111111111111111111111111111111111111"
#define PRIMARY "2222222222222222222222222222222222222222"
#define IN_SYNC "3333333333333333333333333333333333333333"
#define DROPPED "4444444444444444444444444444444444444444"

static struct agent agent;

static void start_from(struct bytes file)
{
    agent = (struct agent){.options = {1000, .awaits_replicas = true, .hostname = "", .name = ""}};
    cr_assert_eq(nodes_text_load(&agent.topology, file), 0);
    agent_start(&agent, 1, NULL, 1000000);
}

static void start(void)
{
    // clang-format off
    start_from(BYTES(VOTER " :1@1 myself,master - 0 0 1 connected 0-99\n"
                     PRIMARY " :2@2 master - 0 0 2 connected 100-16383\n"
                     IN_SYNC " :3@3 slave " PRIMARY " 0 0 2 connected\n"
                     DROPPED " :4@4 slave " PRIMARY " 0 0 2 connected\n"
                     "vars roll " PRIMARY ",7,0," IN_SYNC "\n"));
    // clang-format on
}

static void restart(void)
{
    struct buffer file = {0};

    nodes_text_save(&agent.topology, &file);
    agent_free(&agent);
    start_from(buffer_bytes(&file));
    buffer_free(&file);
}

static void stop(void) { agent_free(&agent); }

TestSuite(voter, .init = start, .fini = stop);

/* Asks as a manual failover does, for which nobody need have failed. */
static bool gets_vote(struct node_id candidate, uint64_t epoch, uint64_t config_epoch)
{
    struct slot_set slots = {0};
    struct packet request = {.header = {PACKET_VOTE_REQUEST,
                                        candidate,
                                        {PRIMARY},
                                        .current_epoch = epoch,
                                        .config_epoch = config_epoch,
                                        .slots = &slots,
                                        .marks = MARK_FORCED}};

    slot_set_add_range(&slots, 100, SLOT_COUNT - 1);
    agenda_free(&agent.agenda);
    agent.agenda.must_save = false;
    agent_step(&agent, &(struct event){EVENT_PACKET, 1, &request, "::1", "::1"}, agent.now_ms);
    for (size_t i = 0; i < agenda_count(&agent.agenda); i++) {
        const struct action *action = agenda_action(&agent.agenda, i);

        if (action->kind != ACTION_SEND || packet_type_of(agenda_bytes(&agent.agenda, action).data) != PACKET_VOTE)
            continue;
        cr_assert(agent.agenda.must_save);
        return true;
    }
    return false;
}

Test(voter, refuses_a_replica_that_is_off_the_roll_even_after_a_restart)
{
    cr_assert_not(gets_vote((struct node_id){DROPPED}, 3, 2));
    restart();
    cr_assert_not(gets_vote((struct node_id){DROPPED}, 4, 2));
    cr_assert(gets_vote((struct node_id){IN_SYNC}, 4, 2));
}

Test(voter, gives_one_vote_an_epoch_even_across_a_restart)
{
    cr_assert(gets_vote((struct node_id){IN_SYNC}, 3, 2));
    restart();
    cr_assert_not(gets_vote((struct node_id){IN_SYNC}, 3, 2));
    cr_assert(gets_vote((struct node_id){IN_SYNC}, 4, 2));
}

Test(voter, refuses_a_claim_that_is_older_than_the_owners)
{
    cr_assert_not(gets_vote((struct node_id){IN_SYNC}, 3, 1));
}

static void hear_pong(struct member *sender, struct node_id primary, uint64_t link)
{
    struct packet pong = {.header = {PACKET_PONG, sender->id, primary, .slots = &no_slots, .address = sender->address}};

    agent_step(&agent, &(struct event){EVENT_PACKET, link, &pong, "::1", "::1"}, agent.now_ms);
}

Test(voter, soon_asks_a_replica_again_whose_heartbeats_may_have_overtaken_each_other)
{
    struct member *replica = topology_find(&agent.topology, &(struct node_id){IN_SYNC});

    agent.options.node_timeout_ms = 100000;
    agent_step(&agent, &(struct event){.kind = EVENT_TICK}, agent.now_ms);
    hear_pong(replica, (struct node_id){PRIMARY}, 1);
    hear_pong(replica, (struct node_id){""}, replica->contact.link);
    cr_assert_eq(replica->contact.ping_ms, 0);
    agent_step(&agent, &(struct event){.kind = EVENT_TICK}, agent_due_ms(&agent));
    cr_assert_neq(replica->contact.ping_ms, 0);
}
