#include "server/cluster/redirect.h"

#include <stdio.h>

#include "server/cluster/routes.h"
#include "server/node.h"
#include "server/shard/gate.h"
#include "server/shard/shard.h"

#define ERR_TRYAGAIN "TRYAGAIN Multiple keys request during rehashing of slot"

/* What some work asks of its slot. */
struct demand {
    int slot;
    unsigned call_flags, command_flags;
    bool has_keys, has_channels, has_several_keys, finds_key, misses_key;
    struct bytes first_key;
};

static const char *send_away(const struct routes *routes, const char *code, const struct demand *demand)
{
    static _Thread_local char text[sizeof "MOVED 16383 :65535" + NAME_SIZE];
    const struct destination *destination = &routes->destinations[routes->destination_of[demand->slot]];
    uint16_t port = demand->call_flags & CALL_OVER_TLS ? destination->tls_port : destination->port;

    snprintf(text, sizeof text, "%s %d %s:%u", code, demand->slot, destination->host, port);
    return text;
}

static const char *judge_outage(const struct node *node, const struct demand *demand)
{
    const struct settings *settings = node->settings;

    if (!demand->has_keys && settings->cluster_allow_pubsubshard_when_down) return NULL;
    if (!demand->has_keys || !settings->cluster_allow_reads_when_down || node->cluster.routes->is_stale)
        return "CLUSTERDOWN The cluster is down";
    return demand->command_flags & CMD_WRITE ? "CLUSTERDOWN The cluster is down and only accepts read commands" : NULL;
}

static const char *judge(const struct node *node, const struct demand *demand)
{
    const struct routes *routes = node->cluster.routes;
    enum slot_state state = routes->states[demand->slot];

    if (state == SLOT_UNASSIGNED || slot_set_has(&node->cluster.fenced, demand->slot))
        return "CLUSTERDOWN Hash slot not served";

    const char *outage = routes->is_up ? NULL : judge_outage(node, demand);
    if (outage) return outage;
    switch (state) {
    case SLOT_OWNED: return NULL;
    case SLOT_MIGRATING:
        if (!demand->misses_key || demand->command_flags & CMD_MIGRATES) return NULL;
        return demand->finds_key ? ERR_TRYAGAIN : send_away(routes, "ASK", demand);
    case SLOT_IMPORTING:
        if (demand->command_flags & CMD_MIGRATES) return NULL;
        if (!(demand->call_flags & CALL_ASKING || demand->command_flags & CMD_ASKING)) break;
        return demand->has_several_keys && demand->misses_key ? ERR_TRYAGAIN : NULL;
    case SLOT_REPLICATED:
        if ((demand->call_flags & CALL_READS_REPLICA || !demand->has_keys) && !(demand->command_flags & CMD_WRITE))
            return NULL;
        break;
    default: break;
    }
    return send_away(routes, "MOVED", demand);
}

static void add_key(struct demand *demand, const struct call *call, struct bytes key)
{
    enum slot_state state = call->node->cluster.routes->states[call->slot];

    if (!demand->has_keys) demand->first_key = key;
    demand->has_keys = true;
    if (state != SLOT_MIGRATING && state != SLOT_IMPORTING) return;

    const struct entry *entry = keyspace_find(&call->database->keyspace, call->slot, key);
    *(entry && !call_is_past(call, entry_deadline(entry)) ? &demand->finds_key : &demand->misses_key) = true;
    demand->has_several_keys |= !bytes_equal(key, demand->first_key);
}

struct survey {
    struct demand *demand;
    const struct call *call;
};

static void survey_key(void *context, struct bytes key, const struct key_spec *spec)
{
    const struct survey *survey = context;

    if (spec->use & KEY_UNROUTED) return;
    if (spec->use & KEY_NOT_KEY)
        survey->demand->has_channels = true;
    else
        add_key(survey->demand, survey->call, key);
}

const char *redirect_work(const struct call *call, const struct queued *first)
{
    struct demand demand = {.slot = call->slot, .call_flags = call->flags};

    for (const struct queued *queued = first; queued; queued = queued->next) {
        demand.command_flags |= queued->request.command->flags;
        request_visit_keys(&queued->request, survey_key, &(struct survey){&demand, call});
    }
    return (demand.has_keys || demand.has_channels) && !(call->flags & CALL_REPLAYED) ? judge(call->node, &demand)
                                                                                      : NULL;
}

/* A client must not take the error for a redirection, and run the script again from its start. */
const char *redirect_script_call(const struct call *call)
{
    const char *error = redirect_work(call, &(struct queued){.request = {call->command, call->argv, call->argc}});

    if (!error) return NULL;
    return bytes_start_with(bytes_of(error), BYTES("CLUSTERDOWN"))
               ? "ERR Script attempted to access a key while the cluster is down"
               : "ERR Script attempted to access a non local key in a cluster node";
}

const char *redirect_early(struct node *node, const struct command *command, unsigned call_flags, int slot)
{
    struct demand demand = {slot, call_flags, command->flags, .has_keys = !(command->keys.use & KEY_NOT_KEY)};

    pthread_mutex_lock(&node->cluster.routes_lock);
    const char *error = judge(node, &demand);
    pthread_mutex_unlock(&node->cluster.routes_lock);
    return error;
}
