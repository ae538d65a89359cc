#include "server/cluster/reroute.h"

#include "net/memory.h"
#include "server/cluster/control.h"
#include "server/cluster/redirect.h"
#include "server/cluster/routes.h"
#include "server/messaging/pubsub.h"
#include "server/migration/transit.h"
#include "server/scripts/editions.h"
#include "server/shard/execute.h"
#include "server/shard/shard.h"
#include "server/shard/watch.h"
#include "server/worker.h"

/* Returns the old routes. */
static struct routes *install_routes(struct node *node)
{
    struct cluster *cluster = &node->cluster;
    const struct topology *topology = &cluster->control->agent.topology;
    struct routes *old = cluster->routes, *routes = routes_build(&cluster->control->agent, node->settings);
    struct slot_set served = routes->is_up ? routes->owned : no_slots;

    for (size_t i = 0; i < topology->move_count; i++) slot_set_remove(&served, topology->moves[i].slot);
    pthread_mutex_lock(&cluster->routes_lock);
    cluster->routes = routes;
    pthread_mutex_unlock(&cluster->routes_lock);
    for (int i = 0; i < SLOT_WORDS; i++)
        atomic_store_explicit(&cluster->served[i], served.words[i], memory_order_relaxed);
    transit_review(node);
    return old;
}

void reroute_at_start(struct node *node)
{
    install_routes(node);
    node->cluster.control->agent.agenda.must_reroute = false;
}

static const char *judge_waiter(const struct call *call)
{
    if (cluster_serves(&call->node->cluster, call->slot)) return NULL;
    return redirect_early(call->node, call->command, call->flags, call->slot);
}

/* Nobody may go on watching, awaiting or listening to a slot whose news now happens elsewhere. */
static void turn_away_clients(const struct call *call, const struct routes *old, const struct routes *routes)
{
    struct slot_set disowned = old->owned, gone = old->present;
    struct call on_each = call_on_shard(call->shard, call->worker);

    slot_set_subtract(&gone, &routes->present);
    slot_set_subtract(&disowned, &routes->owned);
    slot_set_unite(&disowned, &gone);
    FOR_EACH_SLOT(slot, &gone) pubsub_drop_slot(call->node, slot);
    for (unsigned i = 0; i < call->node->map.shard_count; i++) {
        call_move_to_slot(&on_each, (int)i);
        if (!slot_set_is_empty(&disowned)) watch_touch_slots(&on_each, &disowned);
        /* From now on, a key that is not here would be created on the target. */
        if (!slot_set_is_empty(&routes->migrating)) watch_touch_absent(&on_each, &routes->migrating);
        waiters_refuse(&on_each, judge_waiter);
    }
}

static void flush_all(const struct call *call)
{
    struct bytes name = BYTES("FLUSHALL");
    struct call flush = call_child(call, (struct request){command_named(name), &name, 1});
    struct output reply = {0};

    flush.reply.output = &reply;
    call_run(&flush);
    if (!(call->flags & CALL_IN_TRANSACTION)) effects_end_unit(&call->worker->effects);
    output_free(&reply);
}

void reroute_drop_copy(const struct call *call)
{
    flush_all(call);
    call->node->cluster.control->rerouting.must_flush = true;
}

static void drop_foreign_keys(const struct call *call, const struct routes *routes)
{
    struct control *control = call->node->cluster.control;
    bool is_replica = member_is_replica(control->agent.topology.myself);
    struct slot_set *lost = &control->agent.lost;

    sweep_follow_routes(call, is_replica);
    if (is_replica) control->rerouting.has_swept = false;
    if (is_replica) transit_spoil(call->node, "the node has become a replica");
    if (is_replica || !node_has_own_data(call->node)) return;
    if (control->rerouting.must_flush && slot_set_is_empty(&routes->owned)) flush_all(call);
    control->rerouting.must_flush = false;

    /* A sweep may have been cut short by a restart, or by the failure of this node's primary. */
    if (routes->is_up && !control->rerouting.has_swept) slot_set_add_range(lost, 0, SLOT_COUNT - 1);
    control->rerouting.has_swept |= routes->is_up;
    FOR_EACH_SLOT(slot, lost)
        if (routes->states[slot] != SLOT_ELSEWHERE) slot_set_remove(lost, slot);
    slot_set_subtract(lost, &control->agent.kept);
    sweep_begin(call, lost);
    *lost = no_slots;
}

static void leave_libraries(const struct call *call)
{
    struct call own = call_child(call, (struct request){0});

    editions_forget(&own);
    if (!(call->flags & CALL_IN_TRANSACTION)) effects_end_unit(&call->worker->effects);
}

void reroute_now(const struct call *call)
{
    struct control *control = call->node->cluster.control;

    control_save(control);
    control->agent.agenda.must_reroute = false;

    struct routes *old = install_routes(call->node);
    turn_away_clients(call, old, call->node->cluster.routes);
    roles_apply_with_routes(control);
    drop_foreign_keys(call, call->node->cluster.routes);
    if (control->agent.topology.count == 1 && node_has_own_data(call->node)) leave_libraries(call);
    mem_free(old);
}

static void run_job(struct job *job, struct call *call)
{
    control_lock(call->node);
    CONTAINER_OF(job, struct rerouting, job)->is_asked = false;
    reroute_now(call);
    control_unlock(call->node);
}

void reroute_soon(struct node *node)
{
    struct rerouting *rerouting = &node->cluster.control->rerouting;

    if (atomic_exchange(&rerouting->is_asked, true)) return;
    rerouting->job.run = run_job;
    mail_post(job_mail(node->workers[0], &rerouting->job));
}
