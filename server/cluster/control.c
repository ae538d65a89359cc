#include "server/cluster/control.h"

#include <errno.h>

#include "net/clock.h"
#include "net/memory.h"
#include "server/migration/mover.h"
#include "server/persist/files.h"
#include "server/shard/shard.h"
#include "server/worker.h"
#include "slots/nodes_text.h"

enum { MEETINGS_WEIGHED_MAX = 64 };

int64_t control_now_ms(const struct control *control) { return clock_steady_us() / 1000 + control->clock_offset_ms; }

bool control_write_file(struct control *control)
{
    struct buffer text = {0};

    errno = EBUSY;
    if (!control->may_save) return false;
    nodes_text_save(&control->agent.topology, &text);
    bool is_saved = file_replace(control->node->settings->cluster_config_file, buffer_bytes(&text));
    int error = errno;
    buffer_free(&text);
    control->has_file |= is_saved;
    errno = error;
    return is_saved;
}

void control_save(struct control *control)
{
    const struct settings *settings = control->node->settings;
    bool is_alone = control->agent.topology.count == 1;

    if (!control->agent.agenda.must_save) return;
    control->agent.agenda.must_save = false;
    /* A default node that keeps no log leaves no file either, until it has a peer to remember. */
    if (is_alone && settings->cluster_enabled == CLUSTER_AUTO && !settings->appendonly && !control->has_file) return;
    if (!control->may_save || control_write_file(control)) return;
    if (!is_alone) log_fatal("Cannot save %s: %m. Going on could break a vote", settings->cluster_config_file);
    log_line(LOG_WARNING, "Cannot save %s: %m", settings->cluster_config_file);
}

struct agent *control_lock(struct node *node)
{
    pthread_mutex_lock(&node->cluster.control->lock);
    return &node->cluster.control->agent;
}

void control_unlock(struct node *node)
{
    struct control *control = node->cluster.control;
    size_t peer_count = control->agent.topology.count - 1;

    control_save(control);
    if (node->cluster.peer_count != peer_count) node->cluster.peer_count = peer_count;
    pthread_mutex_unlock(&control->lock);
}

/* The count of keys is exact only with every shard in hand. */
static void take_readings(struct control *control)
{
    const struct node *node = control->node;
    struct readings *readings = &control->agent.readings;

    roles_read(control);
    readings->holds_keys = node->is_loading;
    for (unsigned i = 0; i < node->map.shard_count; i++)
        readings->holds_keys |= counter_get(&node->shards[i]->databases->keyspace.key_count) > 0;
}

static void step(struct control *control, const struct event *event)
{
    agent_step(&control->agent, event, control_now_ms(control));
}

static void tick(struct control *control) { step(control, &(struct event){.kind = EVENT_TICK}); }

struct agent *control_begin_orders(const struct call *call)
{
    struct agent *agent = control_lock(call->node);

    take_readings(call->node->cluster.control);
    tick(call->node->cluster.control);
    return agent;
}

void control_end_orders(const struct call *call)
{
    tick(call->node->cluster.control);
    reroute_now(call);
    control_unlock(call->node);
    control_wake(call->node->cluster.control);
}

/* A packet that makes an empty node give its slots up is read with every shard in hand, so no write slips in between.
 */
struct meeting {
    struct job job;
    uint64_t link;
    char peer_ip[IP_TEXT_SIZE], local_ip[IP_TEXT_SIZE];
    size_t size;
    char bytes[];
};

static void weigh_meeting(struct job *job, struct call *call)
{
    struct meeting *meeting = CONTAINER_OF(job, struct meeting, job);
    struct control *control = call->node->cluster.control;
    struct packet packet;

    packet_decode((struct bytes){meeting->bytes, meeting->size}, &packet);
    control_begin_orders(call);
    control->meetings_weighed--;
    step(control, &(struct event){EVENT_PACKET, meeting->link, &packet, meeting->peer_ip, meeting->local_ip});
    control_end_orders(call);
    mem_free(meeting);
}

static void postpone_meeting(struct control *control, const struct event *event, struct bytes bytes)
{
    if (control->meetings_weighed == MEETINGS_WEIGHED_MAX) return;
    control->meetings_weighed++;

    struct meeting *meeting = mem_alloc(sizeof *meeting + bytes.size);
    *meeting = (struct meeting){.job.run = weigh_meeting, .link = event->link, .size = bytes.size};
    bytes_copy(meeting->peer_ip, bytes_of(event->peer_ip));
    bytes_copy(meeting->local_ip, bytes_of(event->local_ip));
    bytes_copy(meeting->bytes, bytes);
    mail_post(job_mail(control->node->workers[0], &meeting->job));
}

/* What peers send for the server itself, and not for its agent. */
static void take_delivery(struct control *control, const struct packet *packet)
{
    const struct member *sender = topology_find(&control->agent.topology, &packet->header.sender);

    if (!sender || !member_is_peer(sender)) return;
    if (packet->header.type == PACKET_PUBLISH || packet->header.type == PACKET_PUBLISH_SHARD)
        broadcast_receive(control->node, packet);
    if (packet->addition == ADDITION_TRANSFER)
        mover_deliver(control->node->cluster.mover, &sender->id, packet->payload);
    if (packet->addition == ADDITION_LIBRARIES) libraries_receive(control, sender, packet->payload);
}

static void handle_event(struct bus *bus, const struct event *event, struct bytes bytes)
{
    struct control *control = CONTAINER_OF(bus, struct control, bus);

    if (event->packet && event->packet->header.type == PACKET_MEET && roles_is_plain_replica(control)) {
        log_line(LOG_WARNING, "Refusing to meet the node at %s: " PLAIN_REPLICA_REMEDY, event->peer_ip);
        return;
    }
    if (event->packet && agent_weighs_keys(&control->agent, event->packet) && !control->agent.readings.holds_keys) {
        postpone_meeting(control, event, bytes);
        return;
    }
    step(control, event);
    if (event->packet) take_delivery(control, event->packet);
}

/* Acting can break a link, which gives the agent more to do. */
static void carry_out_agenda(struct control *control)
{
    do {
        control_save(control);
        roles_apply(control);

        struct agenda agenda = control->agent.agenda;
        control->agent.agenda = (struct agenda){0};
        if (agenda.must_reroute) reroute_soon(control->node);
        bus_act(&control->bus, &agenda);
        agenda_free(&agenda);
    } while (agenda_count(&control->agent.agenda) || control->agent.agenda.must_reroute);
}

/* Returns how long the thread may sleep. */
static int64_t take_turn(struct control *control)
{
    struct agent *agent = &control->agent;
    bool has_news = atomic_exchange(&control->roles.has_news, false), has_own_data = node_has_own_data(control->node);

    agent->agenda.must_reroute |=
        has_own_data && !control->had_own_data && (agent->topology.count > 1 || control->rerouting.must_flush);
    control->had_own_data = has_own_data;
    take_readings(control);
    bus_receive(&control->bus);
    if (has_news || control_now_ms(control) >= agent_due_ms(agent)) tick(control);
    libraries_advertise(control);
    broadcasts_pass_on(&control->broadcasts, agent);
    carry_out_agenda(control);

    int64_t due_ms = agent_due_ms(agent), now_ms = control_now_ms(control);
    return due_ms == INT64_MAX ? -1 : MAX(due_ms - now_ms, 0);
}

void *control_run(void *argument)
{
    struct control *control = argument;
    bool is_stopped = false;

    control->bus.handle = handle_event;
    for (int64_t sleep_ms = 0; !is_stopped;) {
        bus_wait(&control->bus, sleep_ms);
        control_lock(control->node);
        if (!(is_stopped = control->is_stopped)) sleep_ms = take_turn(control);
        control_unlock(control->node);
    }
    return NULL;
}
