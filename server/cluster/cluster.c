/* How a node takes up its place: the settings, nodes.conf and the bus port. */
#include "server/cluster/cluster.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "net/clock.h"
#include "net/memory.h"
#include "net/random.h"
#include "net/thread.h"
#include "server/cluster/control.h"
#include "server/migration/mover.h"
#include "server/persist/files.h"
#include "server/persist/notes.h"
#include "slots/nodes_text.h"

void cluster_init(struct cluster *cluster)
{
    for (int i = 0; i < SLOT_WORDS; i++) cluster->served[i] = UINT64_MAX;
    pthread_mutex_init(&cluster->routes_lock, NULL);
}

static void read_settings(struct control *control)
{
    const struct settings *settings = control->node->settings;
    struct agent_options *options = &control->agent.options;
    int64_t port = settings->cluster_announce_port ? settings->cluster_announce_port : settings->port;
    int64_t tls_port = settings->cluster_announce_tls_port ? settings->cluster_announce_tls_port : settings->tls_port;

    *options = (struct agent_options){
        .node_timeout_ms = settings->cluster_node_timeout_ms,
        .validity_factor = settings->cluster_replica_validity_factor,
        .is_auto = settings->cluster_enabled == CLUSTER_AUTO,
        .awaits_replicas = settings->replica_ack,
        .follows_when_emptied = settings->cluster_allow_replica_migration,
        .requires_full_coverage = settings->cluster_require_full_coverage,
        .never_fails_over = settings->cluster_replica_no_failover,
        .address.port = (uint16_t)(settings->tls_cluster ? tls_port : port),
        .address.other_port = (uint16_t)(settings->tls_cluster ? port : tls_port),
        .address.bus_port =
            (uint16_t)(settings->cluster_announce_bus_port ? settings->cluster_announce_bus_port : control->bus_port),
        .hostname = control->hostname,
        .name = control->name,
    };
    ip_parse(bytes_of(settings->cluster_announce_ip), options->address.ip);
    name_parse(bytes_of(settings->cluster_announce_hostname), control->hostname);
    name_parse(bytes_of(settings->cluster_announce_nodename), control->name);
    control->bus.output_limit = (size_t)settings->cluster_link_sendbuf_limit;
    control->bus.allowed.size = 0;
    buffer_append(&control->bus.allowed, bytes_of(settings->cluster_bus_allow));
}

void cluster_follow_settings(struct call *call)
{
    if (!call->node->cluster.control) return;
    control_begin_orders(call);
    read_settings(call->node->cluster.control);
    control_end_orders(call);
}

/* A lone default node serves without what only a cluster needs. Any other stops. */
PRINTF_LIKE(2) static void do_without(struct control *control, const char *format, ...)
{
    const struct settings *settings = control->node->settings;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(control->isolation, sizeof control->isolation, format, arguments);
    va_end(arguments);
    if (control->agent.topology.count > 1 || settings->cluster_enabled == CLUSTER_YES || settings->cluster_port)
        log_fatal("Cannot be part of a cluster: %s", control->isolation);
    log_line(settings->port ? LOG_WARNING : LOG_VERBOSE, "This node cannot meet others: %s", control->isolation);
}

static void read_file(struct control *control)
{
    const char *path = control->node->settings->cluster_config_file;
    struct bytes text;

    if (!file_map(path, &text)) {
        if (errno != ENOENT) log_fatal("Cannot read %s: %m", path);
        return;
    }
    size_t bad_line = text.size ? nodes_text_load(&control->agent.topology, text) : 0;
    if (bad_line) log_fatal("%s is damaged at line %zu. Mend it, or remove it to start as a new node", path, bad_line);
    file_unmap(text);
    control->has_file = true;
}

static void open_file(struct control *control)
{
    const char *path = control->node->settings->cluster_config_file;
    bool is_claimed = file_claim(path);
    int error = errno;

    read_file(control);
    if (!is_claimed) {
        do_without(control, "%s is %s. Give each node a dir or a cluster-config-file of its own", path,
                   error == EBUSY ? "in use by another server" : strerror(error));
        topology_free(&control->agent.topology);
    } else if (!strchr(path, '/') && access(".", W_OK)) {
        do_without(control, "it cannot write %s: %m", path);
    } else {
        control->may_save = true;
    }
}

static void open_bus(struct control *control)
{
    const struct settings *settings = control->node->settings;
    int64_t client_port = settings->tls_cluster ? settings->tls_port : settings->port;
    int port = (int)(settings->cluster_port ? settings->cluster_port : client_port + BUS_PORT_OFFSET);

    if (port <= UINT16_MAX) control->bus_port = port;
    if (control->isolation[0]) return;
    if (!client_port)
        do_without(control, "it has no TCP port%s",
                   settings->tls_port ? " for plain text, and tls-cluster is off" : "");
    else if (settings->tls_replication ? !settings->tls_port : !settings->port)
        do_without(control, "it has no port for replicas. Set %s",
                   settings->tls_replication ? "tls-port" : "tls-replication, or port");
    else if (port > UINT16_MAX)
        do_without(control, "its bus port would be %d. Use a port up to 55535, or set cluster-port", port);
    else if (!bus_listen(&control->bus, settings->bind, port))
        do_without(control, "it cannot listen on its bus port %d: %m. Set cluster-port to a free one", port);
}

void cluster_open(struct node *node)
{
    if (!node->is_clustered) return;

    struct control *control = mem_zalloc(sizeof *control + node->map.shard_count * sizeof *control->sweeps);
    struct node_id id_if_new;

    node->cluster.control = control;
    node->cluster.mover = mover_create(node);
    node->cluster.notes = notes_create();
    control->node = node;
    control->clock_offset_ms = clock_unix_ms() - clock_steady_us() / 1000;
    pthread_mutex_init(&control->lock, NULL);
    broadcasts_init(&control->broadcasts);
    bus_init(&control->bus);
    control->bus.has_tls = control->agent.topology.bus_has_tls = node->settings->tls_cluster;
    open_file(control);
    open_bus(control);
    read_settings(control);
    random_hex(id_if_new.text, NODE_ID_SIZE);
    agent_start(&control->agent, random_u64(), &id_if_new, control_now_ms(control));
    reroute_at_start(node);
    node->cluster.peer_count = control->agent.topology.count - 1;
}

void cluster_start(struct node *node)
{
    struct control *control = node->cluster.control;

    if (!control) return;
    control_lock(node);
    control_save(control);
    if (node->settings->cluster_enabled == CLUSTER_YES && !control->has_file)
        log_fatal("A cluster node needs a cluster-config-file that it can write");
    roles_start(control);
    control_unlock(node);
    thread_start("cluster", control_run, control);
}

void cluster_stop(struct node *node)
{
    if (!node->cluster.control) return;
    control_lock(node);
    node->cluster.control->is_stopped = true;
    broadcasts_close(&node->cluster.control->broadcasts);
    control_unlock(node);
}
