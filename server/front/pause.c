#include "server/front/pause.h"

#include "net/clock.h"
#include "net/memory.h"
#include "server/front/connection.h"
#include "server/replication/replication.h"
#include "server/shard/expiry.h"
#include "server/worker.h"

struct pause {
    pthread_mutex_t lock;
    struct pause_terms terms[PAUSE_PURPOSES]; /* Zeroed for a purpose that has none. */
    struct slot_set slots;                    /* Of PAUSE_FOR_MIGRATION. */
    struct chain detained;
    _Atomic int64_t detained_count;
    int sweeps_under_way;
};

/* A job from each worker in turn, and so behind all that the worker had let through; then mail, behind the log. */
struct sweep {
    struct mail mail;
    struct job job;
    struct node *node;
    struct client *client;
};

struct pause *pause_create(void)
{
    struct pause *pause = mem_zalloc_isolated(sizeof *pause);

    pthread_mutex_init(&pause->lock, NULL);
    return pause;
}

static void finish_sweep(struct mail *mail)
{
    struct sweep *sweep = CONTAINER_OF(mail, struct sweep, mail);
    struct pause *pause = sweep->node->pause;

    pthread_mutex_lock(&pause->lock);
    pause->sweeps_under_way--;
    pthread_mutex_unlock(&pause->lock);
    replication_note_change(sweep->node->replication);
    if (sweep->client) {
        client_resume(sweep->client, BYTES("+OK\r\n"));
        client_release(sweep->client);
    }
    mem_free(sweep);
}

static void run_sweep(struct job *job, struct call *call)
{
    struct sweep *sweep = CONTAINER_OF(job, struct sweep, job);
    unsigned next = call->worker->index + 1;

    expiry_review(call);
    sweep->mail = (struct mail){.to = call->worker, .deliver = finish_sweep};
    worker_send(call->worker,
                next < call->node->worker_count ? job_mail(call->node->workers[next], job) : &sweep->mail);
}

static void start_sweep(struct node *node, struct client *client)
{
    struct sweep *sweep = mem_alloc(sizeof *sweep);

    *sweep = (struct sweep){.job.run = run_sweep, .node = node, .client = client ? client_retain(client) : NULL};
    node->pause->sweeps_under_way++;
    mail_post(job_mail(node->workers[0], &sweep->job));
}

/* Returns whether a bar has been lifted. */
static bool review_bars(struct node *node)
{
    const struct pause_terms *terms = node->pause->terms;
    unsigned old = node->write_bars & BARS_OF_PAUSES;
    bool is_on = false;

    for (int i = 0; i < PAUSE_PURPOSES; i++) is_on |= i != PAUSE_FOR_MIGRATION && terms[i].until_us;
    node_set_bar(node, BAR_PAUSED, is_on);
    node_set_bar(node, BAR_SLOTS_PAUSED, terms[PAUSE_FOR_MIGRATION].until_us);
    return old & ~node->write_bars;
}

void pause_begin(struct node *node, enum pause_purpose purpose, struct pause_terms terms, struct client *client)
{
    struct pause *pause = node->pause;
    struct pause_terms *current = &pause->terms[purpose];

    pthread_mutex_lock(&pause->lock);
    bool is_news = terms.until_us > current->until_us || terms.stops_reads > current->stops_reads;
    *current = (struct pause_terms){MAX(current->until_us, terms.until_us), current->stops_reads || terms.stops_reads};
    review_bars(node);
    if (pause_is_on(node)) node->is_passive = true; /* A transaction that pauses is answered before the sweep. */
    if (is_news || client) start_sweep(node, client);
    pthread_mutex_unlock(&pause->lock);
    if (terms.until_us != PAUSE_ENDLESS) replication_keep_time(node->replication);
}

void pause_begin_for_slots(struct node *node, const struct slot_set *slots)
{
    pthread_mutex_lock(&node->pause->lock);
    node->pause->slots = *slots;
    pthread_mutex_unlock(&node->pause->lock);
    pause_begin(node, PAUSE_FOR_MIGRATION, (struct pause_terms){.until_us = PAUSE_ENDLESS}, NULL);
}

bool pause_covers_key(const struct node *node, struct bytes key)
{
    return node->write_bars & BAR_SLOTS_PAUSED && slot_set_has(&node->pause->slots, key_slot(key));
}

static void let_go(struct pause *pause, struct connection *connection)
{
    chain_remove(&pause->detained, &connection->detained_link);
    pause->detained_count--;
    connection->is_detained = false;
    connection->client.is_waiting = false;
    client_resume(&connection->client, BYTES(""));
    client_release(&connection->client);
}

/* Clients that another purpose still stops come back here. */
static void end(struct node *node, enum pause_purpose purpose)
{
    struct pause *pause = node->pause;

    if (!pause->terms[purpose].until_us) return;
    pause->terms[purpose] = (struct pause_terms){0};
    if (review_bars(node)) start_sweep(node, NULL);
    CHAIN_FOR_EACH(link, &pause->detained) let_go(pause, CONTAINER_OF(link, struct connection, detained_link));
}

void pause_end(struct node *node, enum pause_purpose purpose)
{
    pthread_mutex_lock(&node->pause->lock);
    end(node, purpose);
    pthread_mutex_unlock(&node->pause->lock);
}

bool pause_is_settled(struct node *node)
{
    pthread_mutex_lock(&node->pause->lock);
    bool is_settled = node->write_bars & BARS_OF_PAUSES && !node->pause->sweeps_under_way;
    pthread_mutex_unlock(&node->pause->lock);
    return is_settled;
}

int64_t pause_keep_time(struct node *node)
{
    struct pause *pause = node->pause;
    int64_t due_us = PAUSE_ENDLESS;

    pthread_mutex_lock(&pause->lock);
    for (int i = 0; i < PAUSE_PURPOSES; i++) {
        if (pause->terms[i].until_us <= clock_steady_us())
            end(node, (enum pause_purpose)i);
        else
            due_us = MIN(due_us, pause->terms[i].until_us);
    }
    pthread_mutex_unlock(&pause->lock);
    return due_us;
}

enum danger { HARMLESS, HARMLESS_AS_DECLARED, MAY_CHANGE_STREAM };

static enum danger danger_of(struct node *node, const struct request *request)
{
    const struct command *command = request->command;
    struct route route;

    if (command->flags & CMD_READONLY && command->keys.use & KEY_RW && !(command->flags & CMD_RUNS_SCRIPT))
        return MAY_CHANGE_STREAM; /* PFCOUNT, as in Redis. */
    if (!(command->flags & (CMD_WRITE | CMD_MAY_PUBLISH)) || command->flags & CMD_READONLY) return HARMLESS;
    return request_route(node, request, &route) && route.declares_no_writes ? HARMLESS_AS_DECLARED : MAY_CHANGE_STREAM;
}

static enum danger danger_with_queued(const struct connection *connection, const struct request *request)
{
    struct node *node = node_of(connection);
    enum danger worst = danger_of(node, request);

    if (strcmp(request->command->name, "exec") != 0) return worst;
    for (const struct queued *queued = connection->transaction.first; queued; queued = queued->next) {
        enum danger danger = danger_of(node, &queued->request);
        worst = MAX(worst, danger);
    }
    return worst;
}

/* By the route that the request will take, which a function that is replaced meanwhile does not change. */
static bool reaches(const struct connection *connection, const struct request *request, struct route route,
                    const struct slot_set *slots)
{
    if (strcmp(request->command->name, "exec") == 0) {
        if (connection->transaction.is_node_wide) return true;
        route.slot = connection->transaction.slot;
    }
    return route.scope == SCOPE_NODE || (route.slot != NO_SLOT && slot_set_has(slots, route.slot));
}

/* A function may be replaced before its call runs, so a pause that guards a change of roles trusts no declaration. */
static bool bars(enum pause_purpose purpose, enum danger danger)
{
    return danger == MAY_CHANGE_STREAM || (danger == HARMLESS_AS_DECLARED && purpose != PAUSE_BY_CLIENT);
}

bool pause_detains(struct connection *connection, const struct request *request, struct route route)
{
    struct client *client = &connection->client;
    struct node *node = client->worker->node;
    struct pause *pause = node->pause;

    if (!(node->write_bars & BARS_OF_PAUSES) || client->link_class == CLIENT_REPLICA) return false;

    enum danger danger = danger_with_queued(connection, request);
    bool must_wait = false;
    pthread_mutex_lock(&pause->lock);
    for (int i = 0; i < PAUSE_PURPOSES; i++) {
        if (i == PAUSE_FOR_MIGRATION && !reaches(connection, request, route, &pause->slots)) continue;
        must_wait |= pause->terms[i].stops_reads || (bars((enum pause_purpose)i, danger) && pause->terms[i].until_us);
    }
    if (must_wait) {
        chain_append(&pause->detained, &connection->detained_link);
        connection->is_detained = true;
        client_retain(client)->is_waiting = true;
        pause->detained_count++;
        client_suspend(client);
    }
    pthread_mutex_unlock(&pause->lock);
    return must_wait;
}

void pause_forget(struct connection *connection)
{
    struct pause *pause = node_of(connection)->pause;

    pthread_mutex_lock(&pause->lock);
    if (connection->is_detained) let_go(pause, connection);
    pthread_mutex_unlock(&pause->lock);
}

int64_t pause_detained_count(const struct node *node) { return node->pause->detained_count; }
