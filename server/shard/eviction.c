#include "server/shard/eviction.h"

#include <math.h>
#include <stdlib.h>

#include "net/clock.h"
#include "net/memory.h"
#include "server/node.h"
#include "server/persist/capture.h"
#include "server/replication/replication.h"
#include "server/shard/execute.h"
#include "server/shard/expiry.h"
#include "server/shard/janitor.h"
#include "server/shard/shard.h"
#include "server/shard/spool.h"
#include "server/worker.h"

enum {
    HOLD_US = 500, /* Once a shard has been held for this long, a slice is a single round. */
    KEYS_PER_ROUND = 16,
    BID_LIFE_MS = 1000,
    RECHECK_MS = 1,
    SLACK_BYTES = 256 * 1024, /* How far writes may run ahead of eviction. */
    PAUSE_MAX_US = 10000,     /* Bounded, since the shard that has to evict may be parked on a job behind this one. */
};

/* Bids this close count as equal, so that evenly loaded shards evict for themselves and wake nobody. */
static const double BID_TOLERANCE = 0.33;

static int64_t changes_under_way(const struct node *node)
{
    return spool_memory() + replication_excess_memory(node->replication);
}

int64_t eviction_uncounted_memory(const struct node *node) { return capture_memory() + changes_under_way(node); }

/* Bytes over the limit, not counting those that are about to be freed or sent. */
static int64_t excess_of(const struct node *node)
{
    int64_t limit = node->settings->maxmemory, exempt = janitor_pending_bytes() + eviction_uncounted_memory(node);
    return limit ? MAX((int64_t)mem_used() - exempt, 0) - limit : 0;
}

static int64_t urgent_excess(const struct node *node) { return SLACK_BYTES + node->settings->maxmemory / 10; }

/* A shard in a long script is waited for until the node is a tenth over its limit. */
static uint64_t able_shards(const struct node *node, int64_t excess)
{
    bool is_urgent = excess > urgent_excess(node);
    return node_all_shards(node) & ~(is_urgent ? node->stalled_shards : 0);
}

static bool has_victims(const struct node *node, int64_t excess)
{
    FOR_EACH_BIT(i, able_shards(node, excess))
        if (victims_count(node->shards[i])) return true;
    return false;
}

bool eviction_has_failed(const struct node *node)
{
    int64_t excess = excess_of(node);
    return excess > 0 && !has_victims(node, excess);
}

bool eviction_is_outrun(const struct node *node)
{
    return eviction_has_failed(node) || excess_of(node) > urgent_excess(node);
}

/* Among keys that look alike, those of a much fuller shard go first, as they would in a single keyspace. */
static double bid_for(double coldness, int64_t key_count) { return coldness + log2((double)key_count) / 4; }

struct rival {
    struct shard *shard; /* NULL if no other shard has a key to evict. */
    double bid;
};

/* A bid that is out of date beats all others, so that its shard is asked for a new one. */
static struct rival best_rival(const struct call *call, int64_t excess)
{
    struct rival best = {.bid = -INFINITY};

    FOR_EACH_BIT(i, able_shards(call->node, excess) & ~(1ULL << call->shard->index)) {
        struct shard *shard = call->node->shards[i];
        int64_t key_count = victims_count(shard);

        if (!key_count) continue;
        bool is_fresh = llabs(call->now_unix_ms - shard->eviction.looked_unix_ms) < BID_LIFE_MS;
        double bid = is_fresh ? bid_for(shard->eviction.coldness, key_count) : INFINITY;
        if (bid > best.bid) best = (struct rival){shard, bid};
    }
    return best;
}

/* Returns false, so that a round can end with it. */
static bool leave_to(struct shard *shard)
{
    if (!shard) return false;
    shard->eviction.is_asked = true;
    worker_ask_visits(shard->node->workers[shard->index], 1ULL << shard->index);
    return false;
}

/* Returns whether there is more for this shard to do. */
static bool run_round(struct call *call)
{
    struct eviction *eviction = &call->shard->eviction;
    struct rival rival = best_rival(call, excess_of(call->node));

    for (int step = 0; step < KEYS_PER_ROUND; step++) {
        int64_t key_count = victims_count(call->shard);

        if (excess_of(call->node) <= 0) return false;
        if (!key_count) return leave_to(rival.shard);

        struct victim victim = victims_choose(&eviction->victims, call);
        /* A shard that finds only keys in transit must not keep the others waiting for its bid. */
        if (!victim.entry && !call->node->cluster.hides_keys && !(call->node->write_bars & BAR_SLOTS_PAUSED)) continue;
        if (!victim.entry) victim.coldness = -INFINITY;
        atomic_store_explicit(&eviction->coldness, victim.coldness, memory_order_relaxed);
        atomic_store_explicit(&eviction->looked_unix_ms, call->now_unix_ms, memory_order_release);
        if (!victim.entry || bid_for(victim.coldness, key_count) + BID_TOLERANCE < rival.bid)
            return leave_to(rival.shard);
        expiry_evict(call, victim.entry);
        call_finish_unit(call);
    }
    return true;
}

void eviction_run_slice(const struct call *base)
{
    struct shard *shard = base->shard;
    struct eviction *eviction = &shard->eviction;
    const struct node *node = shard->node;

    if (eviction->is_asked) eviction->is_asked = false;
    eviction->due_unix_ms = NO_DEADLINE;
    if (!node->settings->maxmemory || mem_used() <= (size_t)node->settings->maxmemory) return;
    if (node->is_passive || !has_victims(node, excess_of(node))) return;

    struct call call = call_on_shard(shard, base->worker);
    bool has_more = excess_of(node) > 0;
    while (has_more && (has_more = run_round(&call)) && clock_steady_us() - shard->held_since_us < HOLD_US) continue;
    worker_finish_batch(call.worker);

    /* The shard that was asked may miss it, and the janitor may free less than was expected. */
    if ((int64_t)mem_used() - changes_under_way(node) > node->settings->maxmemory)
        eviction->due_unix_ms = call.now_unix_ms + (has_more ? 0 : RECHECK_MS);
}

/* Only growth is held back: after one large write, or with a lower limit, batches run while the excess shrinks. */
bool eviction_holds_back(const struct call *base)
{
    struct eviction *eviction = &base->shard->eviction;

    eviction_run_slice(base);
    int64_t excess = eviction->due_unix_ms == NO_DEADLINE ? 0 : MAX(excess_of(base->node), 0);
    if (excess > MAX(eviction->tolerated_excess, SLACK_BYTES)) {
        if (!eviction->paused_since_us) eviction->paused_since_us = clock_steady_us();
        if (clock_steady_us() - eviction->paused_since_us < PAUSE_MAX_US) return true;
        eviction->tolerated_excess = INT64_MAX;
    }
    eviction->tolerated_excess = MIN(eviction->tolerated_excess, excess + SLACK_BYTES);
    eviction->paused_since_us = 0;
    return false;
}
